//! Matrix products, against a plain loop in `f64`.

mod in_place;
mod short_sides;

use cuprum::ndarray::{Array2, Array3, ArrayD, Ix3};
use cuprum::{
    Array, Device, Element, ErrorKind, Gemm, Graph, Number, Precision, Result, bf16, f16, ops, s,
};
use fastrand::Rng;

use crate::support::{on_each_device, on_each_gpu, random_view};

const GUARD: u8 = 77;

/// A random stack of matrices. With `plain` it is row- or column-major, and mostly aligned.
fn operand<T: Number>(
    rng: &mut Rng,
    shape: [usize; 3],
    plain: Option<bool>,
) -> Result<(Array<T>, Array3<f64>)> {
    let is_integer = 0.5f64.cast::<T>() == T::ZERO;
    let value = |rng: &mut Rng| {
        if is_integer { rng.u8(..4).cast() } else { (rng.f64() * 2.0 - 1.0).cast::<T>() }
    };
    let (array, host) = match plain {
        None => random_view(rng, &shape, value)?,
        Some(transposed) => {
            let [batches, rows, columns] =
                if transposed { [shape[0], shape[2], shape[1]] } else { shape };
            let pitch = if rng.u8(..4) > 0 { columns.next_multiple_of(8) } else { columns };
            // The padding must never reach a result.
            let padded =
                |(_, _, column)| if column < columns { value(rng) } else { f64::NAN.cast() };
            let host = Array3::from_shape_fn([batches, rows, pitch], padded);
            let array = Array::from_slice(host.as_slice().unwrap())?
                .reshape(host.shape())?
                .slice(s![.., .., ..columns])?;
            let order = if transposed { [0, 2, 1] } else { [0, 1, 2] };
            (
                array.permute(order)?,
                host.slice_move(s![.., .., ..columns]).permuted_axes(order).into_dyn(),
            )
        }
    };
    Ok((array, host.mapv(T::cast).into_dimensionality::<Ix3>().unwrap()))
}

/// The error allowed for an element, relative to the sum of its terms' magnitudes.
fn tolerance<T: Number>(kernel: &str) -> f64 {
    match T::DTYPE {
        cuprum::DType::F64 => 1e-14,
        cuprum::DType::F32 if kernel.to_lowercase().contains("tf32") => 2e-3,
        cuprum::DType::F32 => 1e-6,
        cuprum::DType::F16 => 5e-4,
        cuprum::DType::BF16 => 4e-3,
        _ => 0.0,
    }
}

/// Multiplies random operands into the middle of a larger array, and checks all of that.
fn check<T: Number>(
    rng: &mut Rng,
    kernel: &str,
    gemm: Gemm<T::Wide>,
    [batches, m, n, k]: [usize; 4],
    layouts: [Option<bool>; 2],
) -> Result<()> {
    let shared = [rng.u8(..4) == 0, rng.u8(..4) == 0];
    let (a, host_a) = operand::<T>(rng, [if shared[0] { 1 } else { batches }, m, k], layouts[0])?;
    let (b, host_b) =
        operand::<T>(rng, [if shared[1] && !shared[0] { 1 } else { batches }, k, n], layouts[1])?;
    let (alpha, beta): (u8, u8) = [(1, 0), (1, 0), (2, 0), (2, 3)][rng.usize(..4)];
    let (margin, transposed) = ([8, 8, 1][rng.usize(..3)], rng.u8(..5) == 0);
    let (rows, columns) = if transposed { (n, m) } else { (m, n) };
    let frame = Array::<T>::full(
        [batches, rows + 2, columns.next_multiple_of(margin) + 2 * margin],
        GUARD.cast(),
    )?;
    let mut c = frame
        .slice(s![.., 1..=rows, margin..margin + columns])?
        .permute(if transposed { [0, 2, 1] } else { [0, 1, 2] })?;
    c.assign(if beta == 0 { f64::NAN.cast::<T>() } else { T::ONE })?;
    gemm.alpha(alpha.cast()).beta(beta.cast()).apply_into(&mut c, &a, &b)?;

    let case = format!(
        "{kernel}, {batches}x{m}x{n}x{k}, strides {:?} {:?} {:?}, alpha {alpha}, beta {beta}",
        a.strides(),
        b.strides(),
        c.strides()
    );
    let result: Vec<f64> = c.to_vec()?.into_iter().map(T::cast).collect();
    let wrap = if T::DTYPE == cuprum::DType::U8 { 256.0 } else { f64::INFINITY };
    compare(
        &result,
        &host_a,
        &host_b,
        [alpha.into(), beta.into(), tolerance::<T>(kernel), wrap],
        &case,
    );
    c.assign(GUARD.cast::<T>())?;
    assert!(frame.to_vec()?.iter().all(|&x| x == GUARD.cast()), "{case} wrote outside C");
    Ok(())
}

fn compare(
    result: &[f64],
    a: &Array3<f64>,
    b: &Array3<f64>,
    [alpha, beta, tolerance, wrap]: [f64; 4],
    case: &str,
) {
    let (a, b) = (a.as_standard_layout(), b.view().permuted_axes([0, 2, 1]));
    let (b, (m, k), n) = (b.as_standard_layout(), (a.dim().1, a.dim().2), b.dim().1);
    let line = |stack: &[f64], matrices: usize, lines: usize, batch: usize, line: usize| {
        (batch % matrices * lines + line) * k % stack.len().max(1)
    };
    let (a_all, b_all) = (a.as_slice().unwrap(), b.as_slice().unwrap());
    for (at, &actual) in result.iter().enumerate() {
        let (batch, row, column) = (at / (m * n), at / n % m, at % n);
        let terms = a_all[line(a_all, a.dim().0, m, batch, row)..][..k]
            .iter()
            .zip(&b_all[line(b_all, b.dim().0, n, batch, column)..]);
        let (sum, size) =
            terms.fold((0.0, 0.0), |(sum, size), (x, y)| (sum + x * y, size + (x * y).abs()));
        let (expected, allowed) =
            ((alpha * sum + beta) % wrap, tolerance * (alpha * size + beta + 1e-3));
        assert!(
            (actual - expected).abs() <= allowed,
            "{case}: [{batch}, {row}, {column}] is {actual}, not {expected}"
        );
    }
}

/// Every GPU kernel for `T`, in every layout, on ragged problems. The CPU device runs them too.
fn check_every_kernel<T: Number>(precision: Precision, most: [usize; 3], rounds: usize) {
    on_each_device(|| {
        let (device, mut rng) = (Device::current()?, Rng::with_seed(3));
        let (scale, rounds) =
            if device.is_cpu() || rounds == 1 { (1, rounds) } else { (2, 4 * rounds) };
        for round in 0..rounds {
            let splits = [1, 3, 1, 2, 1][round % 5];
            for (kernel, gemm) in
                Gemm::new().precision(precision).__with_each_kernel::<T>(&device, splits)
            {
                if precision == Precision::Tf32 && !kernel.to_lowercase().contains("tf32") {
                    continue;
                }
                let [m, n, k] = most.map(|most| rng.usize(most / 2..most * scale));
                let layouts = if round % 5 == 4 {
                    [None; 2]
                } else {
                    [Some((round % 5) & 1 == 1), Some((round % 5) & 2 == 2)]
                };
                check::<T>(&mut rng, kernel, gemm, [1 + round % 3 / 2, m, n, k], layouts)?;
            }
        }
        Ok(())
    });
}

/// Whatever the library picks, on shapes from empty and tiny to thin and deep.
fn check_random_shapes<T: Number>() {
    on_each_device(|| {
        let mut rng = Rng::with_seed(4);
        let most = if Device::current()?.is_cpu() { 500_000 } else { 30_000_000 };
        for _ in 0..60 {
            let mut room = most;
            let mut sides = [0; 3].map(|_| {
                let side = [1, 2, 7, 16, 33, 100, 256, 515, 3001][rng.usize(..9)].min(room);
                room /= side;
                side
            });
            rng.shuffle(&mut sides);
            let [m, n, k] = sides;
            let layouts = [0; 2].map(|_| (rng.u8(..4) > 0).then(|| rng.bool()));
            let (batches, k) = (rng.usize(1..=room.min(5)), if rng.u8(..20) == 0 { 0 } else { k });
            check::<T>(&mut rng, "the chosen kernel", Gemm::new(), [batches, m, n, k], layouts)?;
        }
        Ok(())
    });
}

macro_rules! for_types {
    ($($module:ident: $type:ty),*) => {$(
        mod $module {
            use super::*;

            #[test]
            fn every_kernel_matches_a_plain_loop() {
                check_every_kernel::<$type>(Precision::Full, [160, 290, 140], 5);
            }

            #[test]
            fn random_shapes_match_a_plain_loop() {
                check_random_shapes::<$type>();
            }
        }
    )*};
}

for_types!(doubles: f64, singles: f32, halves: f16, brain_halves: bf16, bytes: u8, words: i32, double_words: i64);

#[test]
fn every_tf32_kernel_matches_a_plain_loop() {
    check_every_kernel::<f32>(Precision::Tf32, [160, 290, 140], 5);
}

#[test]
fn every_kernel_takes_a_k_shorter_than_a_stage() {
    check_every_kernel::<f64>(Precision::Full, [70, 70, 10], 4);
    check_every_kernel::<f32>(Precision::Full, [70, 70, 14], 4);
    check_every_kernel::<bf16>(Precision::Full, [70, 70, 28], 4);
}

#[test]
fn each_family_of_kernel_runs_sanitize() {
    check_every_kernel::<f64>(Precision::Full, [40, 40, 200], 1);
    check_every_kernel::<f32>(Precision::Full, [40, 40, 200], 1);
    check_every_kernel::<bf16>(Precision::Full, [40, 40, 600], 1);
}

#[test]
fn resident_blocks_work_through_many_tiles() {
    on_each_device(|| {
        let (device, mut rng) = (Device::current()?, Rng::with_seed(5));
        let size = if device.is_cpu() { [1, 530, 270, 330] } else { [2, 2200, 2100, 70] };
        for (kernel, gemm) in Gemm::new().__with_each_kernel::<bf16>(&device, 1).into_iter().take(4)
        {
            check::<bf16>(&mut rng, kernel, gemm, size, [Some(false); 2])?;
        }
        Ok(())
    });
}

/// Nearly a wave of tiles is split, so that the few other blocks each take several short parts.
#[test]
fn idle_blocks_share_the_short_parts_of_k() {
    fn check_type<T: Number>() -> Result<()> {
        let (device, mut rng) = (Device::current()?, Rng::with_seed(6));
        let size = if device.is_cpu() { [1, 70, 600, 500] } else { [1, 760, 2170, 700] };
        let mut each = Gemm::new().__with_each_kernel::<T>(&device, 2).into_iter();
        each.try_for_each(|(kernel, gemm)| match kernel.contains("Tile_128_128") {
            true => check::<T>(&mut rng, kernel, gemm, size, [Some(false); 2]),
            false => Ok(()),
        })
    }
    on_each_device(|| check_type::<f64>().and(check_type::<bf16>()));
}

#[test]
fn vectors_and_batches_follow_numpy() {
    on_each_device(|| {
        let counting =
            |shape: &[usize]| Array::<i64>::arange(shape.iter().product())?.reshape(shape);
        let (vector, matrix) = (counting(&[3])?, counting(&[2, 3])?);
        assert_eq!((vector.matmul(&vector)?.ndim(), vector.dot(&vector)?.item()?), (0, 5));
        assert_eq!(matrix.matmul(&vector)?.to_vec()?, [5, 14]);
        assert_eq!(vector.matmul(&matrix.t())?.shape(), [2]);
        assert_eq!(vector.dot(&Array::full([], 2)?)?.to_vec()?, [0, 2, 4]);

        let (a, b) = (counting(&[2, 1, 2, 3])?, counting(&[4, 3, 5])?);
        let term = |i: usize, row: usize, j: usize, column: usize| {
            (0..3).map(|k| ((i * 6 + row * 3 + k) * (j * 15 + k * 5 + column)) as i64).sum::<i64>()
        };
        let (product, dotted) = (a.matmul(&b)?, a.dot(&b)?);
        assert_eq!((product.shape(), dotted.shape()), (&[2, 4, 2, 5][..], &[2, 1, 2, 4, 5][..]));
        let flat = |array: ArrayD<i64>| array.into_iter().collect::<Vec<_>>();
        assert_eq!(
            product.to_vec()?,
            flat(ArrayD::from_shape_fn(product.shape(), |at| term(at[0], at[2], at[1], at[3])))
        );
        assert_eq!(
            dotted.to_vec()?,
            flat(ArrayD::from_shape_fn(dotted.shape(), |at| term(at[0], at[2], at[3], at[4])))
        );
        Ok(())
    });
}

#[test]
fn bad_shapes_are_errors_that_show_them() {
    on_each_device(|| {
        let ones = |shape: &[usize]| Array::<f32>::ones(shape).unwrap();
        let message = |result: Result<Array<f32>>| {
            let error = result.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Shape);
            error.to_string()
        };
        assert_eq!(
            message(ones(&[2, 3]).matmul(&ones(&[4, 5]))),
            "cannot multiply [2, 3] by [4, 5]: inner sizes 3 and 4 differ"
        );
        assert!(
            message(ones(&[2, 1, 3]).matmul(&ones(&[4, 3, 1]))).contains("batches [2] and [4]")
        );
        assert!(message(ones(&[]).matmul(&ones(&[1]))).contains("[] by [1]"));
        let into = ops::matmul_into(&mut ones(&[2, 2]), &ones(&[2, 3]), &ones(&[3, 4]));
        assert!(
            into.unwrap_err().to_string().contains("gives [2, 4], and the output has shape [2, 2]")
        );
        Ok(())
    });
}

#[test]
fn awkward_cases_have_the_right_values() {
    on_each_device(|| {
        let mut sevens = Array::<f32>::full([2, 3], 7.0)?;
        ops::matmul_into(&mut sevens, &Array::ones([2, 0])?, &Array::ones([0, 3])?)?;
        assert_eq!(sevens.to_vec()?, [0.0; 6]);
        assert_eq!(Array::<f32>::ones([0, 4])?.matmul(&Array::ones([4, 3])?)?.shape(), [0, 3]);

        let (a, b) = (Array::<f64>::ones([65_537, 2, 2])?, Array::ones([65_537, 2, 1])?);
        assert!(a.matmul(&b)?.to_vec()? == [2.0; 2 * 65_537]);
        assert!(Gemm::new().alpha(3.0).apply(&a, &b)?.to_vec()? == [6.0; 2 * 65_537]);

        let square = Array::<f64>::ones([999, 999])?;
        ops::matmul_into(&mut square.clone(), &square, &square)?;
        assert!(square.to_vec()?.iter().all(|&x| x == 999.0));
        Ok(())
    });
}

/// The ways of multiplying `f32` at full precision, and a size at which to try them: on a GPU what
/// a user gets, and on the CPU the bf16x3 kernel.
fn full_precision(gpu_side: usize) -> Result<(Gemm<f32>, usize)> {
    let device = Device::current()?;
    let bf16x3 = Gemm::new()
        .__with_each_kernel::<f32>(&device, 1)
        .into_iter()
        .find(|(name, _)| name.contains("bf16x3"));
    Ok(if device.is_cpu() { (bf16x3.unwrap().1, 70) } else { (Gemm::new(), gpu_side) })
}

#[test]
fn multiplying_by_the_identity_changes_no_bit() {
    on_each_device(|| {
        let (gemm, side) = full_precision(4096)?;
        let a = Array::<f32>::random_normal([side, side], 6)?;
        assert!(gemm.apply(&a, &Array::eye(side)?)?.to_vec()? == a.to_vec()?);
        Ok(())
    });
}

#[test]
fn extreme_values_give_what_plain_arithmetic_gives() {
    on_each_device(|| {
        let (gemm, side) = full_precision(2048)?;
        // Row 0 of A starts with the first two, column 0 of B with the last two; the rest is 0.5.
        let cases = [
            [1e30, 1e-30, 1e-30, 1e30],
            [f32::INFINITY, 1.0, 1.0, 1.0],
            [1.0, f32::NAN, 1.0, 1.0],
            [f32::MAX, 0.0, 0.75, 0.0],
            [f32::MAX, f32::MAX, 1.0, 1.0],
            [1e-40, 3e-42, 1e10, 1e10],
        ];
        for [a0, a1, b0, b1] in cases {
            let (mut a, mut b) =
                (Array2::from_elem([side, side], 0.5f32), Array2::from_elem([side, side], 0.5f32));
            a.row_mut(0).fill(0.0);
            (a[[0, 0]], a[[0, 1]], b[[0, 0]], b[[1, 0]]) = (a0, a1, b0, b1);
            let upload = |host: &Array2<f32>| {
                Array::from_slice(host.as_slice().unwrap())?.reshape([side, side])
            };
            let c = gemm.apply(&upload(&a)?, &upload(&b)?)?;
            for (row, column) in [(0, 0), (0, 1), (1, 0), (side - 1, side - 1)] {
                let plain: f32 = a.row(row).iter().zip(b.column(column)).map(|(x, y)| x * y).sum();
                let actual = c.get([row, column])?;
                let close =
                    approx::relative_eq!(actual, plain, epsilon = 3e-45, max_relative = 1e-6);
                assert!(
                    close || (actual.is_nan() && plain.is_nan()),
                    "{:?} at [{row}, {column}]: {actual}, not {plain}",
                    [a0, a1, b0, b1]
                );
            }
        }
        Ok(())
    });
}

#[test]
fn every_path_can_be_captured_and_repeats_its_bits() {
    on_each_gpu(|| {
        for (m, n, k) in [(2049, 2047, 1025), (100, 100, 20_000), (1, 3000, 3000), (16, 3000, 3000)]
        {
            let (mut a, b) = (Array::<f32>::zeros([m, k])?, Array::<f32>::random([k, n], 2)?);
            let products = || {
                Ok((
                    a.matmul(&b)?,
                    a.cast::<bf16>()?.matmul(&b.cast()?)?,
                    a.cast::<f64>()?.matmul(&b.cast()?)?,
                ))
            };
            let (graph, captured) = Graph::capture(products)?;
            for seed in 0..2 {
                a.assign(Array::random([m, k], seed)?)?;
                graph.launch()?;
                assert!(captured.0.to_vec()? == a.matmul(&b)?.to_vec()?);
                assert!(captured.1.to_vec()? == a.cast::<bf16>()?.matmul(&b.cast()?)?.to_vec()?);
                assert!(captured.0.allclose(&captured.2.cast::<f32>()?, 1e-6, 0.0)?);
            }
        }
        Ok(())
    });
}

/// A stage that is refilled a moment too early spoils one fragment in billions, so this takes many
/// long products to show.
#[test]
fn long_products_repeat_their_bits_many_times() {
    fn repeat<T: cuprum::Float>(times: usize) -> Result<()> {
        let (a, b) = (Array::<T>::random([2048, 16_384], 1)?, Array::random([16_384, 2048], 2)?);
        let (first, mut same) = (a.matmul(&b)?, Array::<bool>::ones([])?);
        for _ in 0..times {
            same &= a.matmul(&b)?.eq(&first)?.all()?;
        }
        assert!(same.item()?, "a product of {} changed between runs", T::DTYPE);
        Ok(())
    }
    on_each_gpu(|| repeat::<f64>(1500).and(repeat::<f32>(500)).and(repeat::<bf16>(500)));
}

//! Every operation on complex arrays, against NumPy.

use cuprum::ndarray::array;
use cuprum::{
    Array, ArrayFile, Complex, Component, Element, ErrorKind, Graph, NamedArrays, Pad, Result,
    literal, ops, s,
};
use fastrand::Rng;

use super::everywhere;
use crate::numpy::{Cases, NumPy};
use crate::refusal::assert_fails;
use crate::support::{on_each_device, random_view};

fn random<T: Component>(rng: &mut Rng, shape: &[usize]) -> Result<Array<Complex<T>>> {
    let part = |rng: &mut Rng| (rng.f64() * 4.0 - 2.0).cast();
    Ok(random_view(rng, shape, |rng| Complex::new(part(rng), part(rng)))?.0)
}

fn tolerance<T: Component>() -> f64 {
    if size_of::<T>() == 8 { 1e-13 } else { 2e-5 }
}

/// Lists results that must be close to NumPy's.
macro_rules! close {
    ($cases:ident: $($found:expr => $expected:literal,)*) => {
        $($cases.close(&$found, $expected, tolerance::<T>())?;)*
    };
}

fn arithmetic<T: Component>(cases: &mut Cases) -> Result<()> {
    let rng = &mut Rng::with_seed(1);
    let (x, y) = (random::<T>(rng, &[7, 33])?, random::<T>(rng, &[33])?);
    let w = Complex::new(T::ONE, (-2).cast());
    cases.given("x", &x)?;
    cases.given("y", &y)?;
    close! { cases:
        (&x + &y) => "x + y", (&x - w) => "x - (1-2j)", (&x * &y) => "x * y", (&x / &y) => "x / y",
        (-&x) => "-x", (literal(3.0) / &x) => "3 / x", x.pow(&y)? => "x ** y",
        x.pow(literal(-3.0))? => "x ** -3", x.pow2()? => "x * x", x.recip()? => "1 / x",
        x.conj()? => "x.conj()", x.real() => "x.real", x.imag() => "x.imag", x.abs()? => "abs(x)",
        x.arg()? => "np.angle(x)", x.sign()? => "x / abs(x)", x.round_ties_even()? => "x.round()",
        x.scale(y.real())? => "x * y.real", x.unscale(w.im)? => "x / -2",
        Array::from_parts(x.imag(), y.real())? => "x.imag + 1j * y.real",
        x.eq(x.slice(s![0, ..])?)? => "x == x[0]", x.ne(x.slice(s![0, ..])?)? => "x != x[0]",
        x.cast::<Complex<f32>>()? => "x.astype('c8')", x.cast::<Complex<f64>>()? => "x.astype('c16')",
        x.real().cast::<i16>()?.cast::<Complex<T>>()? => "x.real.astype('i2').astype(x.dtype)",
        x.round_ties_even()?.count_nonzero()? => "np.count_nonzero(x.round())",
        x.sum()? => "x.sum()", x.sum_axis(0)? => "x.sum(0)", x.prod_axis(0)? => "x.prod(0)",
        x.mean_axis(1)? => "x.mean(1)", x.var_axis(1, 1)? => "x.var(1, ddof=1)", x.std(0)? => "x.std()",
        x.norm()? => "np.linalg.norm(x)", x.norm_axis(0)? => "np.linalg.norm(x, axis=0)",
        x.cumsum()? => "x.cumsum()", x.cumsum_axis(0)? => "x.cumsum(0)",
        x.cumprod_axis(0)? => "x.cumprod(0)", y.sign()?.cumprod()? => "(y / abs(y)).cumprod()",
        x.diff(2, 1)? => "np.diff(x, 2)",
    }
    Ok(())
}

fn rearranging<T: Component>(cases: &mut Cases) -> Result<()> {
    let x = random::<T>(&mut Rng::with_seed(2), &[40, 5])?;
    let (rows, w) = (Array::from_slice(&[3, -1, 3, 77])?, Complex::new(T::ONE, -T::ONE));
    let (put, added) = (x.copy()?, x.copy()?);
    put.at(&rows, 0)?.put(w)?;
    added.at(&rows, 0)?.scatter_add(x.slice(s![..4, ..])?)?;
    cases.given("x", &x)?;
    cases.run(
        "put, added = x.copy(), x.copy(); put[[3, -1]] = 1-1j; np.add.at(added, [3, -1, 3], x[:3])",
    );
    close! { cases:
        put => "put", added => "added", x.t().copy()? => "x.T",
        x.at(&rows, 0)?.take_or(w)? => "np.vstack([x[[3, -1, 3]], np.full_like(x[0], 1-1j)])",
        x.filter(&x.real().gt(T::ZERO)?)? => "x[x.real > 0]",
        x.imag().lt(T::ZERO)?.select(&x, w)? => "np.where(x.imag < 0, x, 1-1j)",
        Array::stack(&[&x; 12], 2)? => "np.stack([x] * 12, 2)",
        Array::concatenate(&[&x; 12], 1)? => "np.hstack([x] * 12)",
        x.pad([(1, 2)], Pad::Constant(w))? => "np.pad(x, (1, 2), constant_values=1-1j)",
        x.roll(3, 0)? => "np.roll(x, 3, 0)", x.tril(1)? => "np.tril(x, 1)",
        Array::<Complex<T>>::eye(3)? => "np.eye(3, dtype=x.dtype)",
    }
    Ok(())
}

fn products<T: Component>(cases: &mut Cases) -> Result<()> {
    let rng = &mut Rng::with_seed(3);
    let shapes: [[&[usize]; 2]; 9] = [
        [&[20, 9], &[9, 13]],
        [&[2, 17], &[17, 30]],
        [&[17], &[17, 30]],
        [&[30, 17], &[17]],
        [&[5], &[5]],
        [&[3, 1, 4, 6], &[2, 6, 5]],
        [&[20], &[3, 20, 9]],
        [&[4, 0], &[0, 3]],
        [&[4, 1], &[1, 3]],
    ];
    for [left, right] in shapes {
        let (x, y) = (random::<T>(rng, left)?, random::<T>(rng, right)?);
        cases.given("x", &x)?;
        cases.given("y", &y)?;
        let product = x.matmul(&y)?;
        let mut backwards = product.zeros_like()?.flip(..)?;
        ops::matmul_into(&mut backwards, &x, &y)?;
        close! { cases: product => "x @ y", backwards => "x @ y", x.dot(&y)? => "x.dot(y)", }
    }
    let (x, y) = (random::<T>(rng, &[6, 6])?, random::<T>(rng, &[6, 6])?);
    cases.given("x", &x)?;
    cases.given("y", &y)?;
    let own = x.copy()?;
    ops::matmul_into(&mut own.clone(), &own, &own)?;
    close! { cases:
        own => "x @ x", x.vecdot(&y, 0)? => "(x.conj() * y).sum(0)", x.outer(&y)? => "np.outer(x, y)",
        x.tensordot(&y, 0, 1)? => "np.tensordot(x, y, (0, 1))",
    }
    Ok(())
}

macro_rules! in_both_precisions {
    ($($test:ident: $cases:ident,)*) => {$(
        #[test]
        fn $test() {
            super::everywhere_against_numpy(|cases| $cases::<f32>(cases).and($cases::<f64>(cases)));
        }
    )*};
}

in_both_precisions! {
    arithmetic_and_reductions_match_numpy: arithmetic,
    indexing_and_joins_match_numpy: rearranging,
    products_match_numpy: products,
}

#[test]
fn the_parts_are_writable_views_sanitize() {
    everywhere(|| {
        let c = Complex::<f64>::new;
        let mut z = Array::from_slice(&[c(1.0, 2.0), c(3.0, 4.0), c(5.0, 6.0)])?;
        z *= c(0.0, 1.0);
        z.real().assign(z.imag().flip(0)?)?;
        z.imag().try_add_assign(10.0)?;
        z += c(0.5, 0.25);
        assert_eq!(z.to_vec()?, [c(5.5, 11.25), c(3.5, 13.25), c(1.5, 15.25)]);

        // These two views have equal layouts, in elements of different sizes.
        let z = Array::<f32>::arange(5000)?.cast::<Complex<f32>>()?;
        ops::cast_into(&mut z.slice(s![..;2])?, &z.real().slice(s![..2500])?)?;
        assert_eq!(z.real().slice(s![..;2])?.to_vec()?, Array::<f32>::arange(2500)?.to_vec()?);
        Ok(())
    });
}

#[test]
fn a_planned_launch_takes_each_new_scalar_whole() {
    everywhere(|| {
        let z = Array::<Complex<f64>>::ones([3])?;
        for turn in 0..6 {
            let w = Complex::new(f64::from(turn), f64::from(turn + 7));
            assert_eq!((&z * w).to_vec()?, [w; 3]);
            assert_eq!((w * &z + w).sum()?.item()?, w * 6.0);
        }
        Ok(())
    });
}

#[test]
fn a_chain_with_a_widened_function_is_one_kernel() {
    on_each_device(|| {
        let x = Array::from_slice(&[0.0f32, 1.0])?;
        let (graph, y) = Graph::capture(|| Array::from_parts(0.0, &x)?.sinh()?.scale(2.0)?.abs())?;
        graph.launch()?;
        assert_eq!((graph.kernel_count(), y.to_vec()?), (1, vec![0.0, 2.0 * 0.84147096]));
        Ok(())
    });
}

#[test]
fn they_print_compare_and_convert() {
    on_each_device(|| {
        let host = array![
            [Complex::new(1.0f32, -2.5), Complex::new(1e30, -0.0)],
            [Complex::I, Complex::ONE]
        ];
        let z = Array::from_ndarray(&host.t())?;
        assert_eq!(z.t().to_ndarray()?, host.into_dyn());
        assert_eq!(z.slice(s![.., 0])?.to_string(), "[ 1.0-2.5i, 1e30-0.0i]");
        assert_eq!(format!("{:.2}", z.slice(s![0, 1])?.cast::<Complex<f64>>()?), "0.00+1.00i");
        assert!(z.allclose(z.scale(1.00001)?, 1e-4, 0.0)? && !z.allclose(z.conj()?, 1e-4, 0.0)?);
        assert_fails(z.cast::<f32>(), ErrorKind::InvalidInput, &["Complex<f32> to f32", "real()"]);
        assert_fails(z.try_add(z.flatten()?), ErrorKind::Shape, &["`add`", "[2, 2]", "[4]"]);
        assert_fails(Array::<Complex<f64>>::zeros([1 << 59]), ErrorKind::Shape, &["too large"]);
        Ok(())
    });
}

#[test]
fn files_hold_them_in_either_byte_order() {
    let Some(numpy) = NumPy::new() else { return };
    numpy.run("z = np.array([[1+2j, 3-4j]] * 2); out.update(big=z.astype('>c8'), fortran=z.T)");
    on_each_device(|| {
        let (a, b) = (Complex::new(1.0, 2.0), Complex::new(3.0, -4.0));
        let (big, fortran) =
            (numpy.get::<Complex<f32>>("big")?, numpy.get::<Complex<f64>>("fortran")?);
        assert_eq!(
            (big.to_vec()?, fortran.t().cast()?.to_vec()?),
            (vec![a, b, a, b], vec![a, b, a, b])
        );

        let path = numpy.folder().join("z.safetensors");
        NamedArrays::new().with("z", &big).save_safetensors(&path)?;
        assert_eq!(ArrayFile::open(&path)?.read::<Complex<f32>>("z")?.to_vec()?, [a, b, a, b]);
        let saved = NamedArrays::new().with("z", &fortran).save_safetensors(&path);
        assert_fails(saved, ErrorKind::Format, &["safetensors has no Complex<f64>"]);
        Ok(())
    });
}

#[test]
fn fused_updates_tell_an_array_from_its_real_parts() {
    everywhere(|| {
        type Step = fn(&Array<Complex<f32>>) -> Result<()>;
        let turn: Step = |z| z.clone().assign(z.flip(0)? * Complex::I);
        let mirror: Step = |z| z.real().assign(z.imag() * 2.0);
        let orders = [
            ([turn, mirror], [(6.0, 3.0), (2.0, 1.0)]),
            ([mirror, turn], [(-4.0, 8.0), (-2.0, 4.0)]),
        ];
        for (steps, expected) in orders {
            let z = Array::from_slice(&[Complex::new(1.0, 2.0), Complex::new(3.0, 4.0)])?;
            Graph::capture(|| steps.iter().try_for_each(|step| step(&z)))?.0.launch()?;
            assert_eq!(z.to_vec()?, expected.map(|(re, im)| Complex::new(re, im)));
        }
        Ok(())
    });
}

//! Products with sides too short for a tile, and values at the edge of a format.

use cuprum::{Array, Device, Gemm, Number, Precision, Result, f16};
use fastrand::Rng;

use super::check;
use crate::support::on_each_device;

/// Batches, M, N and K: tall, small batches, vectors on either side, few rows, and no K at all.
const SHAPES: [[usize; 4]; 9] = [
    [1, 301, 3, 3],
    [1, 70, 16, 16],
    [19, 3, 3, 3],
    [5, 8, 8, 8],
    [3, 13, 10, 22],
    [1, 21, 1, 530],
    [2, 1, 37, 270],
    [1, 6, 130, 40],
    [2, 5, 6, 0],
];

/// The direct kernel in every layout, with and without sharers.
fn check_direct<T: Number>(shapes: &[[usize; 4]]) -> Result<()> {
    let (device, rng) = (Device::current()?, &mut Rng::with_seed(10));
    for (number, &shape) in shapes.iter().enumerate() {
        for layout in 0..5 {
            let kernels = Gemm::new().__with_each_kernel::<T>(&device, 1 + (number + layout) % 3);
            let (kernel, gemm) = kernels.into_iter().find(|it| it.0.contains("direct")).unwrap();
            let layouts = [1, 2].map(|bit| (layout < 4).then_some(layout & bit != 0));
            check::<T>(rng, kernel, gemm, shape, layouts)?;
        }
    }
    Ok(())
}

#[test]
fn the_direct_kernel_matches_a_plain_loop() {
    on_each_device(|| {
        check_direct::<f64>(&SHAPES)?;
        check_direct::<f32>(&SHAPES)?;
        check_direct::<f16>(&SHAPES)?;
        check_direct::<u8>(&SHAPES)
    });
}

#[test]
fn the_direct_kernel_runs_sanitize() {
    on_each_device(|| check_direct::<f32>(&SHAPES[2..5]));
}

/// The mock's interpreter runs the kernel's PTX.
#[cfg(target_os = "linux")]
#[test]
fn the_direct_kernel_matches_a_plain_loop_on_the_mock() {
    use crate::runtime::mock::{EXECUTE, with_mock};
    with_mock(&[EXECUTE, ("CUPRUM_ARCH", "sm_70")], || {
        check_direct::<f16>(&SHAPES[2..5]).and(check_direct::<f64>(&SHAPES[2..5]))
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_card_with_slow_f64_multiplies_f32_without_it() {
    use crate::runtime::mock::{launches, with_mock};
    for (slowdown, expected) in [("2", 1), ("64", 0)] {
        with_mock(&[("MOCK_F64_SLOWDOWN", slowdown)], || {
            let a = Array::<f32>::empty([1024, 128])?;
            let _product = a.matmul(&a.t())?;
            cuprum::Stream::current()?.synchronize()?;
            assert_eq!(launches("matmul_hopper_f64_"), expected);
            Ok(())
        });
    }
}

/// Such a NaN has no mantissa but for the bits that tf32 drops.
#[test]
fn tf32_keeps_a_nan_with_the_smallest_payload() {
    on_each_device(|| {
        let ones_but = |at: usize, bits: u32| {
            let value = |i| if i == at { f32::from_bits(bits) } else { 1.0 };
            Array::from_slice(&Vec::from_iter((0..16 * 16).map(value)))?.reshape([16, 16])
        };
        let (a, b) = (ones_but(2 * 16 + 5, 0x7f80_0001)?, ones_but(7 * 16 + 11, 0xff80_0001)?);
        let gemm = Gemm::new().precision(Precision::Tf32);
        let (device, mut failing) = (Device::current()?, Vec::new());
        for (kernel, gemm) in gemm.__with_each_kernel::<f32>(&device, 1) {
            // These leave the rounding to TMA, and the CPU's stand-in for that only copies.
            if device.is_cpu() && kernel.starts_with("matmul_tf32_") {
                continue;
            }
            let is_right = |(at, x): (usize, f32)| match at / 16 == 2 || at % 16 == 11 {
                true => x.is_nan(),
                false => x == 16.0,
            };
            if !gemm.apply(&a, &b)?.to_vec()?.into_iter().enumerate().all(is_right) {
                failing.push(kernel);
            }
        }
        assert!(failing.is_empty(), "{failing:?}");
        Ok(())
    });
}

/// Ragged tiles whose K is split, in each layout of the partial sums.
#[test]
fn every_kernel_adds_up_the_splits_of_ragged_tiles() {
    fn check_type<T: Number>() -> Result<()> {
        let rng = &mut Rng::with_seed(11);
        let mut kernels = Gemm::new().__with_each_kernel::<T>(&Device::current()?, 3).into_iter();
        kernels.try_for_each(|(kernel, gemm)| {
            check::<T>(rng, kernel, gemm, [1, 27, 77, 130], [Some(false); 2])
        })
    }
    on_each_device(|| check_type::<f16>().and(check_type::<f32>()));
}

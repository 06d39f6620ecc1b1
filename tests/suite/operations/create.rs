//! Sequences, identity matrices and random numbers.

use std::f64::consts::TAU;

use cuprum::{Array, Float, Number, Result, bf16, f16};

use crate::support::on_each_device;

fn counts<T: Number>() -> Result<()> {
    let expected: Vec<f64> = (0..128).map(f64::from).collect();
    assert_eq!(Array::<T>::arange(128)?.cast::<f64>()?.to_vec()?, expected);
    assert_eq!(Array::<T>::arange(0)?.shape(), [0]);
    Ok(())
}

#[test]
fn arange_counts_in_every_type() {
    on_each_device(|| {
        for_types!(integers, |T| counts::<T>());
        for_types!(floats, |T| counts::<T>());
        assert_eq!(Array::<u8>::arange(300)?.get([299])?, 43);
        Ok(())
    });
}

#[test]
fn linspace_includes_both_ends_sanitize() {
    on_each_device(|| {
        assert_eq!(Array::linspace(2.0f32, 0.0, 5)?.to_vec()?, [2.0, 1.5, 1.0, 0.5, 0.0]);
        // 49 steps of 1/49 fall short of 1.
        assert_eq!(Array::linspace(0.0f64, 1.0, 50)?.get([49])?, 1.0);
        assert_eq!(Array::linspace(f16::ONE, f16::MAX, 1)?.to_vec()?, [f16::ONE]);
        assert_eq!(Array::linspace(0.0f32, 1.0, 0)?.shape(), [0]);
        Ok(())
    });
}

#[test]
fn linspace_spans_more_than_the_greatest_float() {
    on_each_device(|| {
        let expected = [-1e308, -5e307, 0.0, 5e307, 1e308];
        let found = Array::linspace(-1e308f64, 1e308, 5)?.to_vec()?;
        approx::assert_relative_eq!(found[..], expected[..]);
        assert_eq!(Array::linspace(f64::MAX, f64::MIN, 2)?.to_vec()?, [f64::MAX, f64::MIN]);
        let many = Array::linspace(f64::MIN, f64::MAX, 1001)?.to_vec()?;
        assert!(many.iter().all(|x| x.is_finite()) && many.is_sorted());
        Ok(())
    });
}

#[test]
fn eye_has_ones_on_its_diagonal() {
    on_each_device(|| {
        for n in [0, 1, 2, 37] {
            let (got, expected) = (Array::<i32>::eye(n)?, ndarray::Array2::<i32>::eye(n));
            assert_eq!(
                (got.shape(), &got.to_vec()?[..]),
                (expected.shape(), expected.as_slice().unwrap())
            );
        }
        Ok(())
    });
}

pub fn philox(mut counter: [u32; 4], key: [u32; 2]) -> [u32; 4] {
    for round in 0..10u32 {
        let (low0, high0) = counter[0].carrying_mul(0xd251_1f53, 0);
        let (low1, high1) = counter[2].carrying_mul(0xcd9e_8d57, 0);
        let key0 = key[0].wrapping_add(round.wrapping_mul(0x9e37_79b9));
        let key1 = key[1].wrapping_add(round.wrapping_mul(0xbb67_ae85));
        counter = [high1 ^ counter[1] ^ key0, low1, high0 ^ counter[3] ^ key1, low0];
    }
    counter
}

/// The known answers that Philox's authors publish with Random123.
#[test]
fn the_reference_generator_is_philox4x32_10() {
    assert_eq!(philox([0; 4], [0; 2]), [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]);
    assert_eq!(philox([!0; 4], [!0; 2]), [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]);
    assert_eq!(
        philox([0x243f_6a88, 0x85a3_08d3, 0x1319_8a2e, 0x0370_7344], [0xa409_3822, 0x299f_31d0]),
        [0xd16c_fe09, 0x94fd_cceb, 0x5001_e420, 0x2412_6ea1]
    );
}

fn follows_philox<T: Float>(digits: u32) -> Result<()> {
    let (seed, key) = (0x0123_4567_89ab_cdef, [0x89ab_cdef, 0x0123_4567]);
    let fraction = |words: &[u32], digits: u32| {
        ((u64::from(words[0]) << 32 | u64::from(words[1])) >> (64 - digits)) as f64
            / (1u64 << digits) as f64
    };
    let uniform = Array::<T>::random([7, 301], seed)?.cast::<f64>()?.to_vec()?;
    let normal = Array::<T>::random_normal([7, 301], seed)?.cast::<f64>()?.to_vec()?;
    for i in 0..7 * 301 {
        assert_eq!(uniform[i], fraction(&philox([i as u32, 0, 0, 0], key), digits));
        let words = philox([i as u32, 0, 1, 0], key);
        let radius = (-2.0 * fraction(&words, 63).ln()).sqrt();
        let expected = radius * (TAU * fraction(&words[2..], 53)).cos();
        let rounding = 0.5f64.powi(digits as i32);
        // The angle's rounding error grows with the radius, and the logarithm's with its inverse.
        approx::assert_abs_diff_eq!(
            normal[i],
            expected,
            epsilon = 16.0 * rounding * (radius + radius.recip())
        );
    }
    Ok(())
}

#[test]
fn random_numbers_follow_philox_sanitize() {
    on_each_device(|| {
        follows_philox::<bf16>(8)?;
        follows_philox::<f16>(11)?;
        follows_philox::<f32>(24)?;
        follows_philox::<f64>(53)
    });
}

/// Hashes of the values that programs rely on. A change in a last bit of `math` must not reach them.
#[test]
fn random_numbers_keep_their_values() {
    fn hashes<T: Float>() -> Result<[u64; 2]> {
        let step =
            |hash: u64, x: f64| (hash ^ x.to_bits()).wrapping_mul(0x0100_0000_01b3).rotate_left(23);
        let hash =
            |x: Array<T>| -> Result<u64> { Ok(x.cast()?.to_vec()?.into_iter().fold(0, step)) };
        Ok([hash(Array::random([50_000], 7)?)?, hash(Array::random_normal([50_000], 7)?)?])
    }
    on_each_device(|| {
        assert_eq!(hashes::<f16>()?, [0xc961_9617_599b_ef0e, 0x6bd5_9b2f_9cc6_66bf]);
        assert_eq!(hashes::<bf16>()?, [0x1460_bffb_d933_abf4, 0x28ef_9d85_e9ef_8cfb]);
        assert_eq!(hashes::<f32>()?, [0x3a5e_1296_18da_9ab4, 0x4318_68c6_1cb1_062e]);
        assert_eq!(hashes::<f64>()?, [0x9df8_7a9d_6d01_3223, 0x29c4_870d_d9bf_3883]);
        Ok(())
    });
}

#[test]
fn random_numbers_have_their_distributions() {
    on_each_device(|| {
        let len = 1 << 20;
        let uniform = Array::<f32>::random([len], 3)?.to_vec()?;
        let normal = Array::<f32>::random_normal([len], 3)?.to_vec()?;
        assert!(uniform.iter().all(|x| (0.0..1.0).contains(x)));
        let assert_share = |count: usize, p: f64| {
            let deviation = (p * (1.0 - p) / len as f64).sqrt();
            approx::assert_abs_diff_eq!(count as f64 / len as f64, p, epsilon = 4.0 * deviation);
        };
        for limit in [0.001, 0.25, 0.5, 0.999] {
            assert_share(uniform.iter().filter(|&&x| x < limit).count(), limit.into());
        }
        for (limit, p) in [(-3.0, 0.001_350), (-1.0, 0.158_655), (0.0, 0.5), (2.0, 0.977_250)] {
            assert_share(normal.iter().filter(|&&x| x < limit).count(), p);
        }
        let both_small = uniform.iter().zip(&normal).filter(|(u, n)| **u < 0.5 && n.abs() < 1.0);
        assert_share(both_small.count(), 0.5 * 0.682_689);
        Ok(())
    });
}

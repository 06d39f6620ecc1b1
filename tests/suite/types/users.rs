//! The types in users' own functions and kernels.

use cuprum::{Array, Buffer, Complex, ErrorKind, Grid, interop, launch, map, reduce};

use super::everywhere;
use crate::kernels::types as kernels;
use crate::refusal::assert_fails;

#[test]
fn a_generic_function_wraps_and_divides_without_overflow_sanitize() {
    everywhere(|| {
        let (sums, quotients) =
            map(kernels::sum_and_quotient, (&Array::from_slice(&[i16::MIN, 9])?, -1))?;
        assert_eq!((sums.to_vec()?, quotients.to_vec()?), (vec![i16::MAX, 8], vec![i16::MIN, -9]));

        let huge = Complex::new(1e30f32, -1e30);
        let (sums, quotients) =
            map(kernels::sum_and_quotient, (&Array::full([5], huge)?, huge.conj()))?;
        assert_eq!(sums.to_vec()?, [Complex::new(2e30, 0.0); 5]);
        assert_eq!(quotients.to_vec()?, [-Complex::I; 5]);
        Ok(())
    });
}

#[test]
fn slices_reductions_and_kernels_take_complex_numbers_sanitize() {
    everywhere(|| {
        let table = [Complex::new(4.0, 4.0), Complex::new(6.0, -12.0)];
        let places = Array::from_slice(&[1u16, 0])?;
        let (z, lengths) = map(kernels::looked_up, (&places, &Buffer::from_slice(&table)?, -1))?;
        assert_eq!(
            (z.to_vec()?, lengths.to_vec()?),
            (vec![table[1] - 1.0, table[0] - 1.0], vec![13.0, 5.0])
        );

        let many = z.broadcast_to([3000, 2])?.copy()?;
        let total = reduce(kernels::mixed, (&many, Complex::new(1.0, 2.0)), ..)?;
        assert_eq!(total.item()?, Complex::new(72_000.0, 24_000.0));

        let (from, mut to) = (z.cast::<Complex<f32>>()?, Array::zeros([2])?);
        // SAFETY: both arrays have two elements.
        unsafe { launch(kernels::turn, Grid::new(1, 32), (&from, Complex::<f32>::I, &mut to)) }?;
        assert_eq!(to.to_vec()?, [Complex::new(12.0, 5.0), Complex::new(-4.0, 3.0)]);
        Ok(())
    });
}

#[test]
fn foreign_memory_must_be_aligned_to_a_whole_element() {
    let mut words = vec![0u64; 2];
    let halfway = words.as_mut_ptr().cast::<Complex<f32>>().wrapping_byte_add(4);
    // SAFETY: a valid element, which the vector keeps alive.
    let array = unsafe { interop::array_from_ptr(&cuprum::Device::cpu(), halfway, [1], words) };
    assert_fails(array, ErrorKind::InvalidInput, &["Complex<f32>", "multiple of 8"]);
}

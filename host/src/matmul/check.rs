//! The two checks of a product: all of it against the CPU library, and samples against no library.

use std::fmt::{self, Display};

use anyhow::Result;
use cuprum::{Array, Element, s};
use serde::Serialize;

use crate::data;
use crate::matmul_reference::{Samples, Tolerance};

/// The rows, and the columns, at which a product of integers is sampled.
const EXACT_SIDE: usize = 16;

/// How close a result must be.
#[derive(Clone, Copy)]
pub enum Rule {
    /// Integers wrap the same way everywhere.
    Exact,
    Within(Tolerance),
}

/// The GPU's product against the CPU's.
#[derive(Serialize)]
pub struct Comparison {
    /// As a Frobenius norm, over the finite entries.
    relative_difference: f64,
    /// The entries that are further apart than rounding explains.
    mismatches: usize,
}

#[derive(Serialize)]
pub struct Sampled {
    count: usize,
    /// The worst error, as a fraction of what rounding can cause.
    share_of_tolerance: f64,
}

impl Comparison {
    pub fn passed(&self) -> bool {
        self.mismatches == 0
    }
}

impl Sampled {
    pub fn passed(&self) -> bool {
        self.share_of_tolerance <= 1.0
    }
}

impl Rule {
    /// Compares two results of `a · b`. All four arrays are contiguous and on the CPU.
    pub fn compare<T: Element>(
        self,
        found: &Array<T>,
        expected: &Array<T>,
        a: &Array<T>,
        b: &Array<T>,
    ) -> Result<Comparison> {
        if found.is_empty() {
            return Ok(Comparison { relative_difference: 0.0, mismatches: 0 });
        }
        let (k, n, size) = (b.shape()[0], b.shape()[1], |x: &T| x.cast::<f64>().abs());
        // An entry of |A|·|B| is at most its row's sum times its column's peak.
        let (m, a) = (a.shape()[0], a.host()?);
        let sums: Vec<f64> = (0..m).map(|i| a[i * k..][..k].iter().map(size).sum()).collect();
        let mut peaks = vec![0f64; n];
        for row in b.host()?.chunks(n) {
            peaks.iter_mut().zip(row).for_each(|(peak, x)| *peak = peak.max(size(x)));
        }

        let (found, expected) = (found.host()?, expected.host()?);
        let magnitudes = sums.iter().flat_map(|sum| peaks.iter().map(move |peak| sum * peak));
        let (mut mismatches, mut difference, mut norm) = (0, 0.0, 0.0);
        for ((found, expected), magnitude) in found.iter().zip(&*expected).zip(magnitudes) {
            let (x, y): (f64, f64) = (found.cast(), expected.cast());
            mismatches += usize::from(match self {
                Self::Exact => found != expected,
                // Each side may be off by the whole tolerance.
                Self::Within(tolerance) => tolerance.share(x, y, magnitude) > 2.0,
            });
            if (x - y).is_finite() {
                (difference, norm) = (difference + (x - y).powi(2), norm + y * y);
            }
        }
        let relative_difference = (difference / norm.max(f64::MIN_POSITIVE)).sqrt();
        Ok(Comparison { relative_difference, mismatches })
    }

    /// Compares some entries of `c` with plain dot products.
    pub fn sample<T: Element>(self, c: &Array<T>, a: &Array<T>, b: &Array<T>) -> Result<Sampled> {
        if c.is_empty() {
            return Ok(Sampled { count: 0, share_of_tolerance: 0.0 });
        }
        let Self::Within(tolerance) = self else { return sample_integers(c, a, b) };
        let samples = Samples::of(a, b, 1)?;
        let share_of_tolerance = samples.worst(c, tolerance)?.map_or(0.0, |worst| worst.share);
        Ok(Sampled { count: samples.count(), share_of_tolerance })
    }
}

fn sample_integers<T: Element>(c: &Array<T>, a: &Array<T>, b: &Array<T>) -> Result<Sampled> {
    let [rows, columns] = [0, 1].map(|axis| data::positions(c.shape()[axis], EXACT_SIDE, 1));
    let mut equal = true;
    for &column in &columns {
        let right = b.slice(s![.., column])?.to_vec()?;
        for &row in &rows {
            let left = a.slice(s![row, ..])?.to_vec()?;
            // Every integer type wraps as the low bits of an `i64` do.
            let terms =
                left.iter().zip(&right).map(|(x, y)| x.cast::<i64>().wrapping_mul(y.cast()));
            equal &= c.get([row, column])? == terms.fold(0, i64::wrapping_add).cast();
        }
    }
    let share_of_tolerance = if equal { 0.0 } else { f64::INFINITY };
    Ok(Sampled { count: rows.len() * columns.len(), share_of_tolerance })
}

impl Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { relative_difference, mismatches } = self;
        write!(
            f,
            "Against the CPU library: relative difference {relative_difference:.1e}, {mismatches} entries beyond the tolerance"
        )
    }
}

impl Display for Sampled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, percent) = (self.count, self.share_of_tolerance * 100.0);
        write!(
            f,
            "Against {count} compensated dot products: the worst error is {percent:.1}% of the tolerance"
        )
    }
}

#[cfg(test)]
mod tests {
    use cuprum::Device;

    use super::*;
    use crate::matmul_reference::{Format, Values};

    fn verdicts<T: Element>(rule: Rule, last: f32) -> Result<[bool; 2]> {
        let matrix = |values: [f32; 4]| Array::from_slice(&values)?.reshape([2, 2])?.cast::<T>();
        let (a, b) = (matrix([1.0, 2.0, 3.0, 4.0])?, matrix([5.0, 6.0, 7.0, 8.0])?);
        let (right, found) = (matrix([19.0, 22.0, 43.0, 50.0])?, matrix([19.0, 22.0, 43.0, last])?);
        Ok([rule.compare(&found, &right, &a, &b)?.passed(), rule.sample(&found, &a, &b)?.passed()])
    }

    #[test]
    fn a_sum_of_no_terms_must_be_zero() -> Result<()> {
        Device::cpu().make_current();
        let rule = Rule::Within(Tolerance::new(Format::F32, 0, Values::Any));
        let (a, b) = (Array::<f32>::zeros([2, 0])?, Array::zeros([0, 3])?);
        let (zeros, ones) = (Array::zeros([2, 3])?, Array::ones([2, 3])?);
        assert!(rule.compare(&zeros, &zeros, &a, &b)?.passed());
        assert_eq!(rule.compare(&ones, &zeros, &a, &b)?.mismatches, 6);
        Ok(())
    }

    #[test]
    fn both_checks_catch_one_wrong_entry() -> Result<()> {
        Device::cpu().make_current();
        let close = Rule::Within(Tolerance::new(Format::F32, 2, Values::Any));
        assert_eq!(verdicts::<f32>(close, 50.00001)?, [true; 2]);
        assert_eq!(verdicts::<f32>(close, 50.001)?, [false; 2]);
        assert_eq!(verdicts::<f32>(close, f32::NAN)?, [false; 2]);
        assert_eq!(verdicts::<i32>(Rule::Exact, 50.0)?, [true; 2]);
        assert_eq!(verdicts::<i32>(Rule::Exact, 51.0)?, [false; 2]);
        Ok(())
    }
}

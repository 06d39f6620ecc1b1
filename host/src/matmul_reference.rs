//! The kinds of matrix product, how far each may stray, and a reference to hold them against.

use std::fmt::{self, Display};

use anyhow::Result;
use clap::ValueEnum;
use cuprum::{Array, Element, Gemm, Precision, s};

use crate::data;

/// About how many terms a sampled check adds up, which keeps it to a few milliseconds.
const SAMPLED_TERMS: usize = 1 << 22;

/// The float type and arithmetic of a product.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    F64,
    F32,
    Tf32,
    Bf16,
    F16,
}

/// Calls a function with the element type of a [`Format`] as its type parameter.
macro_rules! with_element {
    ($format:expr, $function:ident($($argument:expr),*)) => {
        match $format {
            Format::F64 => $function::<f64>($($argument),*),
            Format::F32 | Format::Tf32 => $function::<f32>($($argument),*),
            Format::Bf16 => $function::<cuprum::bf16>($($argument),*),
            Format::F16 => $function::<cuprum::f16>($($argument),*),
        }
    };
}
pub(crate) use with_element;

impl Format {
    pub fn precision(self) -> Precision {
        if self == Self::Tf32 { Precision::Tf32 } else { Precision::Full }
    }
}

impl Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.to_possible_value().expect("no format is hidden").get_name())
    }
}

/// `c = a · b`.
pub fn multiply<T: cuprum::Number>(
    precision: Precision,
    c: &mut Array<T>,
    a: &Array<T>,
    b: &Array<T>,
) -> Result<()> {
    Ok(Gemm::new().precision(precision).apply_into(c, a, b)?)
}

/// What is known about the operands.
#[derive(Clone, Copy, Debug)]
pub enum Values {
    /// Independent, of one scale and with a mean of zero, so partial sums grow as √k. That allows
    /// a bound tight enough to show a few missing terms.
    Centred,
    /// Nothing, so only the worst-case bound holds.
    Any,
}

/// The error that rounding can cause in one entry of a product.
#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    /// As a fraction of that entry of |A|·|B|.
    of_magnitude: f64,
    /// As a fraction of the entry itself.
    of_value: f64,
    /// From underflow.
    absolute: f64,
    /// Beyond this magnitude the entry or a partial sum may overflow.
    largest: f64,
}

impl Tolerance {
    pub fn new(format: Format, k: usize, values: Values) -> Self {
        let (k, single) = (k as f64, f64::from(f32::EPSILON));
        // A whole epsilon for each step, not half, because tensor cores truncate.
        let (sum_epsilon, smallest) = match format {
            Format::F64 => (f64::EPSILON, f64::MIN_POSITIVE),
            _ => (single, f32::MIN_POSITIVE.into()),
        };
        let (epsilon, largest, subnormal) = match format {
            Format::F64 => (f64::EPSILON, f64::MAX, 0.0),
            Format::F32 | Format::Tf32 => (single, f32::MAX.into(), 0.0),
            Format::Bf16 => (2f64.powi(-7), cuprum::bf16::MAX.into(), 0.0),
            Format::F16 => (2f64.powi(-10), cuprum::f16::MAX.into(), 2f64.powi(-24)),
        };
        let (steps, agreement) = match values {
            Values::Centred => (k.min(2.0 * k.sqrt()), (8.0 / k.sqrt()).min(1.0)),
            Values::Any => (k, 1.0),
        };
        // tf32 cuts both factors of each term to ten bits of fraction.
        let inputs = if format == Format::Tf32 { 2f64.powi(-9) * agreement } else { 0.0 };
        Self {
            of_magnitude: (steps + 4.0) * sum_epsilon + inputs,
            of_value: epsilon,
            absolute: (k + 1.0) * smallest + subnormal,
            largest,
        }
    }

    /// The error of `found` as a fraction of what is allowed: above 1 it is wrong. `magnitude` is
    /// at least that entry of |A|·|B|.
    pub fn share(&self, found: f64, expected: f64, magnitude: f64) -> f64 {
        let may_overflow = magnitude.is_nan() || magnitude >= self.largest / 2.0;
        match (found.is_finite(), expected.is_finite()) {
            (true, true) => {
                let allowed =
                    self.of_magnitude * magnitude + self.of_value * expected.abs() + self.absolute;
                // A bound that overflowed allows anything.
                ((found - expected).abs() / allowed).max(0.0)
            }
            (false, false) => 0.0,
            (false, true) if may_overflow => 0.0,
            (true, false) if may_overflow && !magnitude.is_nan() => 0.0,
            _ => f64::INFINITY,
        }
    }
}

/// One entry of a product, computed on the host with no library.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub row: usize,
    pub column: usize,
    pub value: f64,
    /// The same entry of |A|·|B|.
    pub magnitude: f64,
}

/// The entry that used most of its tolerance.
#[derive(Clone, Copy, Debug)]
pub struct Worst {
    pub entry: Entry,
    pub found: f64,
    pub share: f64,
}

/// Entries of `a · b` on a grid of rows and columns that includes the corners.
pub struct Samples(Vec<Entry>);

impl Samples {
    /// Fetches only those rows and columns. `products` is how many share the usual effort.
    pub fn of<T: Element>(a: &Array<T>, b: &Array<T>, products: usize) -> Result<Self> {
        let (m, k, n) = (a.shape()[0], a.shape()[1], b.shape()[1]);
        let side = ((SAMPLED_TERMS / k.max(1)).min(1024) / products).isqrt().max(3);
        let column = |j| Ok((j, data::to_f64(&b.slice(s![.., j])?)?));
        let columns = data::positions(n, side, 1).into_iter().map(column);
        let columns: Vec<(usize, Vec<f64>)> = columns.collect::<Result<_>>()?;
        let mut entries = Vec::new();
        for row in data::positions(m, side, 2) {
            let left = data::to_f64(&a.slice(s![row, ..])?)?;
            entries.extend(columns.iter().map(|(column, right)| {
                let (value, magnitude) = compensated_dot(&left, right);
                Entry { row, column: *column, value, magnitude }
            }));
        }
        Ok(Self(entries))
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Compares `c` with the samples. An empty product has no worst entry.
    pub fn worst<T: Element>(&self, c: &Array<T>, tolerance: Tolerance) -> Result<Option<Worst>> {
        let mut all = Vec::new();
        for entries in self.0.chunk_by(|a, b| a.row == b.row) {
            let row = c.slice(s![entries[0].row, ..])?.to_vec()?;
            all.extend(entries.iter().map(|&entry| {
                let found = row[entry.column].cast();
                Worst { entry, found, share: tolerance.share(found, entry.value, entry.magnitude) }
            }));
        }
        Ok(all.into_iter().max_by(|a, b| a.share.total_cmp(&b.share)))
    }
}

/// The dot product, as accurate as if it were computed in twice the precision, and the sum of its
/// terms' magnitudes. Each product's and each addition's rounding error is recovered exactly.
fn compensated_dot(a: &[f64], b: &[f64]) -> (f64, f64) {
    let (mut sum, mut lost, mut magnitude) = (0.0, 0.0, 0.0);
    for (x, y) in a.iter().zip(b) {
        let term = x * y;
        let next = sum + term;
        let added = next - sum;
        lost += x.mul_add(*y, -term) + ((sum - (next - added)) + (term - added));
        (sum, magnitude) = (next, magnitude + term.abs());
    }
    (if f64::is_finite(sum) { sum + lost } else { sum }, magnitude)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reference_keeps_what_plain_arithmetic_loses() {
        assert_eq!(compensated_dot(&[1e17, 1.0, -1e17], &[1.0; 3]), (1.0, 2e17));
        let near = 1.0 + 2f64.powi(-30);
        let (value, _) = compensated_dot(&[near, -1.0], &[near, 1.0 + 2f64.powi(-29)]);
        assert_eq!(value, 2f64.powi(-60));
    }

    #[test]
    fn a_few_missing_terms_exceed_every_tolerance() {
        for &format in Format::value_variants() {
            // Typical of values in [-1, 1): an entry of 21, and 16 terms that add up to 1.3.
            let tolerance = Tolerance::new(format, 4096, Values::Centred);
            assert!(tolerance.share(22.3, 21.0, 1024.0) > 1.0, "{format}");
            assert!(tolerance.share(f64::NAN, 21.0, 1024.0) > 1.0, "{format}");
        }
    }

    #[test]
    fn overflow_is_accepted_only_where_the_terms_explain_it() {
        let tolerance = Tolerance::new(Format::F16, 2, Values::Any);
        assert_eq!(tolerance.share(f64::INFINITY, 7e4, 7e4), 0.0);
        assert!(tolerance.share(f64::INFINITY, 7e3, 7e3) > 1.0);
        assert!(tolerance.share(1.0, f64::NAN, f64::NAN) > 1.0);
    }
}

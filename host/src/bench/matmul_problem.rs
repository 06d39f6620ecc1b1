//! Matrix products by name: `TYPE/[batchB/]MxNxK[/tn|nt|tt]`.

use std::fmt::{self, Display};

use clap::ValueEnum;

use crate::matmul_reference::Format;

/// A sweep's largest product takes a few milliseconds, and its operands a few hundred megabytes.
const SWEEP_FLOPS: f64 = 2e11;
const SWEEP_ELEMENTS: f64 = 1e8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Problem {
    pub format: Format,
    pub batch: Option<usize>,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    /// Whether A, and whether B, is a transposed view.
    pub transposed: [bool; 2],
}

impl Problem {
    pub fn square(format: Format, side: usize) -> Self {
        Self { format, batch: None, m: side, n: side, k: side, transposed: [false; 2] }
    }

    pub fn parse(name: &str) -> Option<Self> {
        let size = |text: &str| text.parse().ok().filter(|&size: &usize| size > 0);
        let mut parts = name.split('/').peekable();
        let format = Format::from_str(parts.next()?, false).ok()?;
        let batch = match parts.next_if(|part| part.starts_with("batch")) {
            Some(part) => Some(size(part.strip_prefix("batch")?)?),
            None => None,
        };
        let sizes: Vec<usize> = parts.next()?.split('x').map(size).collect::<Option<_>>()?;
        let [m, n, k] = sizes.try_into().ok()?;
        let transposed = match parts.next() {
            None => [false, false],
            Some("tn") => [true, false],
            Some("nt") => [false, true],
            Some("tt") => [true, true],
            Some(_) => return None,
        };
        parts.next().is_none().then_some(Self { format, batch, m, n, k, transposed })
    }

    pub fn flops(&self) -> f64 {
        2.0 * [self.batch.unwrap_or(1), self.m, self.n, self.k]
            .map(|x| x as f64)
            .iter()
            .product::<f64>()
    }

    /// The elements of A, B and C together.
    pub fn elements(&self) -> f64 {
        let [m, n, k] = [self.m, self.n, self.k].map(|size| size as f64);
        self.batch.unwrap_or(1) as f64 * (m * k + k * n + m * n)
    }

    /// A tall matrix times a tiny one, and batches of small ones, with about so many bytes in A.
    pub fn with_short_sides(bytes: usize) -> impl Iterator<Item = Self> {
        [(Format::F16, 2), (Format::F32, 4), (Format::F64, 8)].into_iter().flat_map(
            move |(format, size)| {
                let square = move |side| Self::square(format, side);
                let tall = [3, 8, 33].map(|side| Self { m: bytes / size / side, ..square(side) });
                let count = |side: usize| Some(bytes.div_ceil(size * side * side));
                let batches =
                    [3, 4, 8, 13, 16, 32].map(|side| Self { batch: count(side), ..square(side) });
                tall.into_iter().chain(batches)
            },
        )
    }

    /// The same `count` random problems every time, from thin to large.
    pub fn sweep(count: usize) -> Vec<Self> {
        let mut random = fastrand::Rng::with_seed(6);
        let mut draw = |format| {
            // Half are aligned, as most real sizes are: only there is cuBLAS at its best.
            let step = if random.bool() { 16 } else { 1 };
            let batch = (random.u8(..4) == 0).then(|| (1.0 + 8.0 * random.f64()).exp2() as usize);
            let [m, n, k] = [14.0, 14.0, 15.0].map(|most: f64| {
                let least = if random.u8(..4) == 0 { 0.0 } else { 7.0 };
                ((least + (most - least) * random.f64()).exp2() as usize).next_multiple_of(step)
            });
            Self { format, batch, m, n, k, transposed: [random.bool(), random.bool()] }
        };
        let formats = [Format::F64, Format::F32, Format::Bf16].into_iter().cycle().take(count);
        let fits = |it: &Self| it.flops() <= SWEEP_FLOPS && it.elements() <= SWEEP_ELEMENTS;
        formats.filter_map(|format| std::iter::repeat_with(|| draw(format)).find(fits)).collect()
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { format, m, n, k, .. } = self;
        let batch = self.batch.map(|batch| format!("batch{batch}/")).unwrap_or_default();
        let layout = match self.transposed {
            [false, false] => "",
            [true, false] => "/tn",
            [false, true] => "/nt",
            [true, true] => "/tt",
        };
        write!(f, "{format}/{batch}{m}x{n}x{k}{layout}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_as_m_n_k() {
        let (batch, transposed) = (Some(5), [true, false]);
        let expected = Problem { format: Format::Bf16, batch, m: 2, n: 3, k: 4, transposed };
        assert_eq!(Problem::parse("bf16/batch5/2x3x4/tn"), Some(expected));
        for bad in ["f32", "f8/1x1x1", "f32/1x1", "f32/0x1x1", "f32/batch/1x1x1", "f32/1x1x1/tx"] {
            assert_eq!(Problem::parse(bad), None, "{bad}");
        }
    }

    #[test]
    fn every_swept_problem_can_be_named_again() {
        let sweep = Problem::sweep(50);
        assert_eq!(sweep.len(), 50);
        for problem in sweep {
            assert_eq!(Problem::parse(&problem.to_string()), Some(problem));
        }
    }
}

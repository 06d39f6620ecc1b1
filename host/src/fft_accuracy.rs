//! `cuprum accuracy --fft`: the errors of Fourier transforms, beside cuFFT's.

use std::fmt::{self, Display};

use anyhow::{Result, anyhow};
use cuprum::{Array, Complex, Component, Device, fft};
use serde::Serialize;

use crate::baseline::Cufft;
use crate::data;
use crate::device::{self, Description};
use crate::output::{self, Progress, Validation};

/// One length for each route.
pub const LENGTHS: &str = "256,4096,1000,3904,4099,1048576,1000000,1000003,16777216";

/// Short lines are batched up to this many elements, which steadies the figures.
const ELEMENTS: usize = 1 << 14;

/// For each element: both types' arrays, and the scratch of Bluestein's algorithm.
const BYTES: f64 = 256.0;

/// Each is the norm of a difference over that of the exact result.
#[derive(Serialize)]
struct Errors {
    /// Of `Complex<f32>`, against the transform in `Complex<f64>`.
    c32: f64,
    /// Of `Complex<f64>`, which has no wider reference: there and back, against the input.
    c64_round_trip: f64,
}

#[derive(Serialize)]
struct Row {
    length: usize,
    cuprum: Errors,
    cufft: Option<Errors>,
}

#[derive(Serialize)]
struct Report {
    device: Description,
    no_cufft_reason: Option<String>,
    rows: Vec<Row>,
    validation: Validation,
}

/// The transform of each row, by cuFFT if it is given.
fn transform<T: Component>(
    z: &Array<Complex<T>>,
    cufft: Option<&Cufft>,
) -> Result<Array<Complex<T>>> {
    let Some(cufft) = cufft else { return Ok(fft::fft(z, 1)?) };
    let plan = cufft.plan(z, false)?;
    plan.run(1).map(|()| plan.output.clone())
}

impl Row {
    fn measure(length: usize, cufft: Option<&Cufft>) -> Result<Self> {
        let shape = [ELEMENTS.div_ceil(length), length];
        let (narrow, wide) = (data::complex::<f32>(&shape, 1)?, data::complex::<f64>(&shape, 1)?);
        let exact = transform::<f64>(&narrow.cast()?, None)?;
        let errors = |cufft| -> Result<Errors> {
            let back = transform(&transform(&wide, cufft)?.conj()?, cufft)?.conj()?;
            Ok(Errors {
                c32: data::relative_error(&transform(&narrow, cufft)?, &exact)?,
                c64_round_trip: data::relative_error(&back.unscale(length as f64)?, &wide)?,
            })
        };
        let theirs = cufft.map(|cufft| errors(Some(cufft))).transpose()?;
        Ok(Self { length, cuprum: errors(None)?, cufft: theirs })
    }

    /// Whether each transform keeps within ε·log₂n.
    fn is_sound(&self) -> bool {
        let stages = (self.length as f64).log2().max(2.0);
        self.cuprum.c32 <= f64::from(f32::EPSILON) * stages
            && self.cuprum.c64_round_trip <= 2.0 * f64::EPSILON * stages
    }
}

pub fn run(lengths: &[usize], options: &device::Options) -> Result<Validation> {
    let device = options.select()?;
    for &length in lengths {
        device::ensure_room(
            &format!("a transform of length {length}"),
            length as f64 * BYTES,
            0.0,
        )?;
    }
    let cufft = match Device::current()?.is_cpu() {
        true => Err(anyhow!("cuFFT needs a GPU")),
        false => Cufft::load(),
    };
    let progress = Progress::new(lengths.len());
    let row = |&length: &usize| {
        progress.step(&length.to_string(), || Row::measure(length, cufft.as_ref().ok()))
    };
    let rows = lengths.iter().map(row).collect::<Result<Vec<_>>>()?;
    drop(progress);

    let report = Report {
        device,
        no_cufft_reason: cufft.err().map(|cause| cause.to_string()),
        validation: Validation::of(rows.iter().all(Row::is_sound)),
        rows,
    };
    output::report(&report, options.json)?;
    Ok(report.validation)
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.device)?;
        writeln!(f, "Relative errors of transforms: c32 against c64 / c64 there and back")?;
        writeln!(f, "{:>10} {:>21} {:>21}", "length", "Cuprum", "cuFFT")?;
        let pair = |errors: &Errors| format!("{:.2e} / {:.2e}", errors.c32, errors.c64_round_trip);
        for Row { length, cuprum, cufft } in &self.rows {
            let theirs = cufft.as_ref().map_or("-".into(), pair);
            writeln!(f, "{length:>10} {:>21} {theirs:>21}", pair(cuprum))?;
        }
        self.no_cufft_reason
            .iter()
            .try_for_each(|reason| writeln!(f, "No comparison: {reason}"))?;
        write!(f, "{}", self.validation)
    }
}

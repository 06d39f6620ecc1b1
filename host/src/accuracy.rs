//! `cuprum accuracy`: the error of f32 products against an f64 product, beside cuBLAS's.

use std::fmt::{self, Display};

use anyhow::{Result, anyhow, ensure};
use cuprum::{Array, Device, Precision, s};
use serde::Serialize;

use crate::baseline::Cublas;
use crate::device::{self, Description};
use crate::matmul_reference::{self, Format, Samples, Tolerance, Values};
use crate::output::{self, Progress, Validation};
use crate::{data, fft_accuracy, linalg_accuracy, positive};

pub const EXAMPLES: &str = "\
Examples:
  cuprum accuracy
  cuprum accuracy -n 512 -k 512,100000 --json
  cuprum accuracy --fft
  cuprum accuracy --fft 1000,4099
  cuprum accuracy --linalg
  cuprum accuracy --linalg 2000";

/// For each element of the operands, and of the result: f32 and f64 copies, and temporaries.
const OPERAND_BYTES: f64 = 24.0;
const RESULT_BYTES: f64 = 48.0;

#[derive(clap::Args)]
pub struct Args {
    /// The side of the square result
    #[arg(short, long, alias = "n_size", value_name = "N", default_value_t = 2048, value_parser = positive)]
    n_size: usize,

    /// The inner sizes to try
    #[arg(short, long, value_name = "K,...", value_delimiter = ',', default_value = "2048,32768", value_parser = positive)]
    k_sizes: Vec<usize>,

    /// Measure Fourier transforms of these lengths instead
    #[arg(long, value_name = "N,...", value_delimiter = ',', num_args = 0..=1, default_missing_value = fft_accuracy::LENGTHS, value_parser = positive, conflicts_with_all = ["n_size", "k_sizes"])]
    fft: Option<Vec<usize>>,

    /// Measure factorisations of matrices of this side instead
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "300", value_parser = positive, conflicts_with_all = ["n_size", "k_sizes", "fft"])]
    linalg: Option<usize>,

    #[command(flatten)]
    options: device::Options,
}

/// Makes A and B of these shapes.
type Maker = fn([usize; 2], [usize; 2]) -> Result<[Array<f32>; 2]>;

const INPUTS: [(&str, Maker); 6] = [
    ("uniform", uniform),
    ("positive", |a, b| Ok([Array::random(a, 1)?, Array::random(b, 2)?])),
    ("normal", |a, b| Ok([Array::random_normal(a, 1)?, Array::random_normal(b, 2)?])),
    ("log-uniform", log_uniform),
    ("badly-scaled", badly_scaled),
    ("cancelling", cancelling),
];

fn uniform(a: [usize; 2], b: [usize; 2]) -> Result<[Array<f32>; 2]> {
    Ok([data::signed(&a, 1)?, data::signed(&b, 2)?])
}

/// Positive numbers whose logarithms are spread evenly over ±`octaves` powers of two.
fn scales(shape: &[usize], octaves: f32, seed: u64) -> Result<Array<f32>> {
    Ok(data::signed::<f32>(shape, seed)?.try_mul(octaves * std::f32::consts::LN_2)?.exp()?)
}

/// Either sign, and magnitudes from 2⁻²⁰ to 2²⁰.
fn log_uniform(a: [usize; 2], b: [usize; 2]) -> Result<[Array<f32>; 2]> {
    let make = |shape: [usize; 2], seed| -> Result<Array<f32>> {
        let bits = Array::<f32>::random(shape, seed)?.try_mul(2.0)?.floor()?;
        Ok(bits.try_mul(2.0)?.try_sub(1.0)?.try_mul(&scales(&shape, 20.0, seed + 2)?)?)
    };
    Ok([make(a, 1)?, make(b, 2)?])
}

/// Each column of A is scaled by up to 2^±40 and its row of B by the inverse, so every term counts.
fn badly_scaled(a: [usize; 2], b: [usize; 2]) -> Result<[Array<f32>; 2]> {
    let (scale, [a, b]) = (scales(&[b[0]], 40.0, 3)?, uniform(a, b)?);
    Ok([a.try_mul(&scale)?, b.try_div(&scale.insert_axis(1)?)?])
}

/// The second half of each sum undoes all but a thousandth of the first.
fn cancelling(a: [usize; 2], b: [usize; 2]) -> Result<[Array<f32>; 2]> {
    let (half, [a, b]) = (b[0] / 2, uniform(a, b)?);
    a.slice(s![.., half..2 * half])?.assign(&a.slice(s![.., ..half])?)?;
    let mut second = b.slice(s![half..2 * half, ..])?;
    second.try_mul_assign(1e-3)?;
    second.try_sub_assign(&b.slice(s![..half, ..])?)?;
    Ok([a, b])
}

#[derive(Serialize)]
struct Errors {
    /// ‖C − exact‖ / ‖exact‖, in the Frobenius norm.
    relative_error: f64,
    /// The largest |C − exact| / (|A|·|B|).
    worst_element: f64,
}

#[derive(Serialize)]
struct Row {
    inputs: &'static str,
    m: usize,
    n: usize,
    k: usize,
    full: Errors,
    plain: Errors,
    cublas: Option<Errors>,
}

#[derive(Serialize)]
struct Report {
    device: Description,
    cublas_version: Option<String>,
    no_cublas_reason: Option<String>,
    rows: Vec<Row>,
    validation: Validation,
}

impl Row {
    fn measure(
        inputs: &'static str,
        [a, b]: [Array<f32>; 2],
        cublas: Option<&Cublas>,
    ) -> Result<Self> {
        let (m, k, n) = (a.shape()[0], a.shape()[1], b.shape()[1]);
        let (wide_a, wide_b) = (a.cast::<f64>()?, b.cast::<f64>()?);
        let (exact, magnitude) = (wide_a.matmul(&wide_b)?, wide_a.abs()?.matmul(&wide_b.abs()?)?);
        let tolerance = Tolerance::new(Format::F64, k, Values::Any);
        let worst = Samples::of(&a, &b, 1)?.worst(&exact, tolerance)?;
        ensure!(worst.is_none_or(|it| it.share <= 1.0), "the f64 product is wrong: {worst:?}");

        let (norm, magnitude) = (exact.norm()?.item()?, magnitude.maximum(f64::MIN_POSITIVE)?);
        let errors = |multiply: &dyn Fn(&mut Array<f32>) -> Result<()>| -> Result<Errors> {
            let mut c = Array::full([m, n], f32::NAN)?;
            multiply(&mut c)?;
            let error = c.cast::<f64>()?.try_sub(&exact)?.abs()?;
            Ok(Errors {
                relative_error: error.norm()?.item()? / norm,
                worst_element: error.try_div(&magnitude)?.max()?.item()?,
            })
        };
        let ours = |precision| errors(&|c| matmul_reference::multiply(precision, c, &a, &b));
        let theirs =
            |cublas: &Cublas| errors(&|c| cublas.multiply(Precision::Full, [c, &a, &b], 1));
        let (full, plain) = (ours(Precision::Full)?, ours(Precision::Plain)?);
        Ok(Self { inputs, m, n, k, full, plain, cublas: cublas.map(theirs).transpose()? })
    }

    /// Whether both products keep to the classical bound of an f32 dot product.
    fn is_sound(&self) -> bool {
        let bound = (self.k + 4) as f64 * f64::from(f32::EPSILON);
        self.full.worst_element <= bound && self.plain.worst_element <= bound
    }
}

pub fn run(args: &Args) -> Result<Validation> {
    if let Some(lengths) = &args.fft {
        return fft_accuracy::run(lengths, &args.options);
    }
    if let Some(side) = args.linalg {
        return linalg_accuracy::run(side, &args.options);
    }
    let (device, n) = (args.options.select()?, args.n_size);
    for &k in &args.k_sizes {
        let bytes = n as f64 * (2.0 * k as f64 * OPERAND_BYTES + n as f64 * RESULT_BYTES);
        device::ensure_room(&format!("the product of [{n}, {k}] and [{k}, {n}]"), bytes, 0.0)?;
    }
    let cublas = match Device::current()?.is_cpu() {
        true => Err(anyhow!("cuBLAS needs a GPU")),
        false => Cublas::load(),
    };

    let (progress, mut rows) = (Progress::new(args.k_sizes.len() * INPUTS.len()), Vec::new());
    for &k in &args.k_sizes {
        for (name, make) in INPUTS {
            let measure = || Row::measure(name, make([n, k], [k, n])?, cublas.as_ref().ok());
            rows.push(progress.step(name, measure)?);
        }
    }
    drop(progress);

    let report = Report {
        device,
        cublas_version: cublas.as_ref().ok().map(|cublas| cublas.version.clone()),
        no_cublas_reason: cublas.err().map(|cause| cause.to_string()),
        validation: Validation::of(rows.iter().all(Row::is_sound)),
        rows,
    };
    output::report(&report, args.options.json)?;
    Ok(report.validation)
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.device)?;
        writeln!(
            f,
            "Errors of f32 products: relative Frobenius norm / worst element over |A|·|B|"
        )?;
        let mut line = |[inputs, size, full, plain, cublas, ratio]: [&str; 6]| {
            writeln!(f, "{inputs:12} {size:>16} {full:>19} {plain:>19} {cublas:>19} {ratio:>13}")
        };
        line(["inputs", "m x n x k", "full (default)", "plain", "cuBLAS", "full : cuBLAS"])?;
        for Row { inputs, m, n, k, full, plain, cublas } in &self.rows {
            let pair = |errors: &Errors| {
                format!("{:.2e} / {:.2e}", errors.relative_error, errors.worst_element)
            };
            let ratio = |theirs: &Errors| {
                let (norm, worst) = (
                    full.relative_error / theirs.relative_error,
                    full.worst_element / theirs.worst_element,
                );
                format!("{norm:.2} / {worst:.2}")
            };
            let (theirs, ratio) =
                cublas.as_ref().map_or(("-".into(), "-".into()), |it| (pair(it), ratio(it)));
            line([inputs, &format!("{m}x{n}x{k}"), &pair(full), &pair(plain), &theirs, &ratio])?;
        }
        self.no_cublas_reason
            .iter()
            .try_for_each(|reason| writeln!(f, "No comparison: {reason}"))?;
        write!(f, "{}", self.validation)
    }
}

//! `cuprum matmul`: a matrix product on the device, beside the CPU library's.

mod check;
mod source;

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use cuprum::{Array, DType, Device, Event, Number, Precision, s};
use serde::Serialize;

use self::check::{Comparison, Rule, Sampled};
use self::source::Source;
use crate::device::{self, Description};
use crate::matmul_reference::{self, Format, Tolerance, with_element};
use crate::output::{self, Progress, Validation};
use crate::{positive, timing};

pub const EXAMPLES: &str = "\
Examples:
  cuprum matmul
  cuprum matmul -n 8192 --dtype bf16
  cuprum matmul --a A.npy --b B.npy --out C.npy";

/// The side of the product that starts the CPU library's threads.
const WARM_UP_SIDE: usize = 512;

#[derive(clap::Args)]
pub struct Args {
    /// The side of the random square matrices
    #[arg(short, long, alias = "n_size", value_name = "N", default_value_t = 4096, value_parser = positive, conflicts_with_all = ["a", "b"])]
    n_size: usize,

    /// The type to multiply in [default: f64, or for files the type that NumPy would choose]
    #[arg(long, value_name = "TYPE")]
    dtype: Option<Format>,

    /// The left matrix, as a .npy file
    #[arg(long, value_name = "FILE", requires = "b")]
    a: Option<PathBuf>,

    /// The right matrix, as a .npy file
    #[arg(long, value_name = "FILE", requires = "a")]
    b: Option<PathBuf>,

    /// Save the product as a .npy file, if it passes the checks
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,

    #[command(flatten)]
    options: device::Options,
}

#[derive(Serialize)]
struct GpuTimes {
    upload_seconds: f64,
    product_seconds: f64,
    download_seconds: f64,
    total_seconds: f64,
    tflops: f64,
}

#[derive(Serialize)]
struct CpuTimes {
    product_seconds: f64,
    tflops: f64,
}

#[derive(Serialize)]
struct Report {
    device: Description,
    dtype: String,
    m: usize,
    n: usize,
    k: usize,
    cpu: CpuTimes,
    gpu: Option<GpuTimes>,
    comparison: Option<Comparison>,
    samples: Sampled,
    out: Option<String>,
    validation: Validation,
}

/// Everything about a run but its element type.
struct Job<'a> {
    device: Description,
    source: Source,
    /// `None` for integers.
    format: Option<Format>,
    /// Whether the operands are `bool`, and are multiplied as counts.
    logical: bool,
    out: Option<&'a Path>,
}

pub fn run(args: &Args) -> Result<Validation> {
    let device = args.options.select()?;
    let source = match (&args.a, &args.b) {
        (Some(a), Some(b)) => Source::files(a, b)?,
        _ => Source::random(args.n_size),
    };
    let dtype = source.dtype();
    let format = args.dtype.or(match dtype {
        DType::F64 => Some(Format::F64),
        DType::F32 => Some(Format::F32),
        DType::F16 => Some(Format::F16),
        _ => None,
    });
    let logical = dtype == DType::Bool && format.is_none();
    let job = Job { device, source, format, logical, out: args.out.as_deref() };
    let report = match (format, dtype) {
        (Some(format), _) => with_element!(format, multiply(job)),
        (None, DType::U8) => multiply::<u8>(job),
        (None, DType::I32) => multiply::<i32>(job),
        (None, DType::U32) => multiply::<u32>(job),
        (None, DType::I64 | DType::Bool) => multiply::<i64>(job),
        (None, DType::U64) => multiply::<u64>(job),
        (None, other) => bail!("cannot multiply {other}; choose a type with --dtype"),
    }?;
    output::report(&report, args.options.json)?;
    Ok(report.validation)
}

fn multiply<T: Number>(Job { device, source, format, logical, out }: Job<'_>) -> Result<Report> {
    let (gpu, [m, n, k]) = (Some(Device::current()?).filter(|it| !it.is_cpu()), source.sizes);
    source.ensure_room(size_of::<T>())?;
    out.map(output::ensure_writable).transpose()?;
    let precision = format.map_or(Precision::Full, Format::precision);
    let tolerance = |format| Rule::Within(Tolerance::new(format, k, source.values()));
    let (rule, shape) = (format.map_or(Rule::Exact, tolerance), source.result_shape.clone());
    let teraflop = 2e-12 * m as f64 * n as f64 * k as f64;

    let progress = Progress::new(if gpu.is_some() { 5 } else { 3 });
    let (a, b) = progress.step("getting the matrices", || source.load::<T>())?;
    let (of_cpu, seconds) =
        progress.step("multiplying on the CPU", || on_cpu(precision, &a, &b))?;
    let cpu = CpuTimes { product_seconds: seconds, tflops: teraflop / seconds };
    let (c, gpu, comparison) = match gpu {
        None => (of_cpu, None, None),
        Some(gpu) => {
            let (c, times) = progress.step("multiplying on the GPU", || {
                // The first pass compiles the kernels and fills the pools.
                on_gpu(gpu, precision, &a, &b, teraflop)?;
                on_gpu(gpu, precision, &a, &b, teraflop)
            })?;
            let comparison = progress.step("comparing", || rule.compare(&c, &of_cpu, &a, &b))?;
            (c, Some(times), Some(comparison))
        }
    };
    let samples = progress.step("checking samples", || rule.sample(&c, &a, &b))?;
    drop(progress);

    let passed = samples.passed() && comparison.as_ref().is_none_or(Comparison::passed);
    if let Some(path) = out.filter(|_| passed) {
        let c = c.reshape(shape)?;
        output::save(path, || match T::DTYPE {
            _ if logical => c.cast::<bool>()?.save_npy(path),
            // NumPy has no bf16, and f32 holds each one exactly.
            DType::BF16 => c.cast::<f32>()?.save_npy(path),
            _ => c.save_npy(path),
        })?;
    }
    let exact_type = if logical { DType::Bool } else { T::DTYPE };
    let dtype = format.map_or(exact_type.to_string(), |format| format.to_string());
    let out = out.filter(|_| passed).map(|path| path.display().to_string());
    let validation = Validation::of(passed);
    Ok(Report { device, dtype, m, n, k, cpu, gpu, comparison, samples, out, validation })
}

/// The product of two arrays on the CPU, and its time.
fn on_cpu<T: Number>(precision: Precision, a: &Array<T>, b: &Array<T>) -> Result<(Array<T>, f64)> {
    let corner = |array: &Array<T>| {
        let [rows, columns] = [0, 1].map(|axis| array.shape()[axis].min(WARM_UP_SIDE));
        array.slice(s![..rows, ..columns])
    };
    Device::cpu().scope(|| {
        corner(a)?.matmul(&corner(b)?)?;
        let mut c = Array::zeros([a.shape()[0], b.shape()[1]])?;
        let seconds = timing::wall(|| matmul_reference::multiply(precision, &mut c, a, b))?;
        Ok((c, seconds))
    })
}

/// Takes two arrays from the CPU to the GPU, and brings their product back.
fn on_gpu<T: Number>(
    gpu: Device,
    precision: Precision,
    a: &Array<T>,
    b: &Array<T>,
    teraflop: f64,
) -> Result<(Array<T>, GpuTimes)> {
    let mut c = Array::empty([a.shape()[0], b.shape()[1]])?;
    // The pool may hand back the result of an earlier pass.
    crate::data::poison(&c)?;
    let start = Event::record()?;
    let (a, b) = (a.to(&gpu)?, b.to(&gpu)?);
    let uploaded = Event::record()?;
    matmul_reference::multiply(precision, &mut c, &a, &b)?;
    let multiplied = Event::record()?;
    let c = c.to(&Device::cpu())?;
    let end = Event::record()?;

    let between = |from: &Event, to: &Event| to.elapsed_since(from).map(|it| it.as_secs_f64());
    let product_seconds = between(&uploaded, &multiplied)?;
    let times = GpuTimes {
        upload_seconds: between(&start, &uploaded)?,
        product_seconds,
        download_seconds: between(&multiplied, &end)?,
        total_seconds: between(&start, &end)?,
        tflops: teraflop / product_seconds,
    };
    Ok((c, times))
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { device, dtype, m, n, k, cpu, .. } = self;
        writeln!(f, "{device}\nC = A · B in {dtype}: [{m}, {k}] by [{k}, {n}]")?;
        let mut line = |name: &str, seconds: f64, tflops: Option<f64>| {
            let rate = tflops.map(|it| format!(" {:>7} TFLOP/s", output::rounded(it)));
            writeln!(f, "  {name:17} {:>9}{}", output::seconds(seconds), rate.unwrap_or_default())
        };
        line("CPU library", cpu.product_seconds, Some(cpu.tflops))?;
        if let Some(gpu) = &self.gpu {
            line("upload", gpu.upload_seconds, None)?;
            line("GPU product", gpu.product_seconds, Some(gpu.tflops))?;
            line("download", gpu.download_seconds, None)?;
            line("GPU with copies", gpu.total_seconds, None)?;
            let [alone, in_all] = [gpu.product_seconds, gpu.total_seconds]
                .map(|seconds| output::rounded(cpu.product_seconds / seconds));
            writeln!(f, "Speed-up over the CPU: {alone}x, and {in_all}x with the copies")?;
        }
        self.comparison.iter().try_for_each(|comparison| writeln!(f, "{comparison}"))?;
        writeln!(f, "{}", self.samples)?;
        self.out.iter().try_for_each(|path| writeln!(f, "Saved {path}"))?;
        write!(f, "{}", self.validation)
    }
}

//! `cuprum bench`: Cuprum against the driver, cuBLAS and other array libraries.

mod bandwidth;
mod choices;
mod cliffs;
mod fft;
mod functions;
mod indexing;
mod launch;
mod matmul;
mod matmul_problem;
mod peers;
mod plot;
mod programs;
mod random;
mod report;
mod rig;
mod rows;
mod rowwise;
mod solvers;
mod sorting;
mod spectral;
mod targets;
mod threads;
mod transfer;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cuprum::Device;

use self::peers::Peers;
use self::report::{Listing, Record, Report};
use self::rig::Rig;
use self::rows::Row;
use crate::device;
use crate::output::{self, Progress, Validation};

pub const EXAMPLES: &str = "\
Examples:
  cuprum bench                             every standard row
  cuprum bench sum/ matmul/bf16            the rows that contain either text
  cuprum bench matmul/f32/100x200x300/tn   any product, as TYPE/[batchB/]MxNxK[/tn|nt|tt]
  cuprum bench sweep/                      50 products of random shapes
  cuprum bench fft-sweep/                  60 Fourier transforms of random shapes
  cuprum bench cliffs/                     each kind of operation on awkward shapes and types
  cuprum bench sorts/ --peers peers.json   sorting and selection on many shapes and inputs
  cuprum bench program/ --peers peers.json against the output of scripts/peers.py --json
  cuprum bench --json --plot charts > results.json
  cuprum bench --from results.json --plot charts";

#[derive(clap::Args)]
pub struct Args {
    /// Run only the rows whose names contain one of these
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,

    /// Take each filter as a whole name
    #[arg(long, requires = "filters")]
    exact: bool,

    /// Print the rows' names, baselines and targets, and measure nothing
    #[arg(long)]
    list: bool,

    /// Time every kernel that could run the named products, to tune the choice among them
    #[arg(long, hide = true, requires = "filters")]
    choices: bool,

    /// Measure more sizes, and draw SVG charts into this folder
    #[arg(long, value_name = "DIR")]
    plot: Option<PathBuf>,

    /// Compare with other libraries' times, from the output of `scripts/peers.py --json`
    #[arg(long, value_name = "FILE")]
    peers: Option<PathBuf>,

    /// Read the saved output of `--json` instead of measuring; this needs no GPU
    #[arg(long, value_name = "FILE", conflicts_with_all = ["filters", "list", "device"])]
    from: Option<PathBuf>,

    #[command(flatten)]
    options: device::Options,
}

pub fn run(args: &Args) -> Result<Validation> {
    if args.choices {
        args.options.select()?;
        return choices::run(&args.filters).map(|()| Validation::Passed);
    }
    let rows = rows::select(&args.filters, args.exact, args.plot.is_some())?;
    if args.list {
        output::report(&Listing { rows: &rows }, args.options.json)?;
        return Ok(Validation::Passed);
    }
    let peers = args.peers.as_deref().map(Peers::read).transpose()?.unwrap_or_default();
    let report = match &args.from {
        Some(path) => {
            let report = read(path).with_context(|| format!("cannot read {}", path.display()))?;
            peers.warn_unless_from(&report.device);
            let report = report.with_peers(&peers);
            output::report(&report, args.options.json)?;
            report
        }
        None => measure(args, &rows, &peers)?,
    };
    if let Some(folder) = &args.plot {
        plot::draw(&report, folder)?;
    }
    Ok(report.validation)
}

fn read(path: &Path) -> Result<Report> {
    serde_json::from_slice(&fs::read(path)?).context("it is not the output of `bench --json`")
}

fn measure(args: &Args, rows: &[Row], peers: &Peers) -> Result<Report> {
    let device = args.options.select()?;
    ensure!(
        !Device::current()?.is_cpu(),
        "bench needs an NVIDIA GPU, and cannot run on the CPU; `cuprum doctor` says what is missing"
    );
    peers.warn_unless_from(&device);
    args.plot.iter().try_for_each(|folder| plot::prepare(folder))?;

    // Beside JSON the table goes to standard error, so that a long run still shows its rows.
    let show = |line: &str| match args.options.json {
        true => {
            output::remark(line);
            Ok(true)
        }
        false => output::print(line),
    };
    let (rig, progress) = (Rig::default(), Progress::new(rows.len()));
    let mut has_reader = progress.aside(|| show(&format!("{device}\n{}", report::heading())))?;
    let mut records = Vec::new();
    for row in rows {
        if !has_reader && args.plot.is_none() {
            break;
        }
        let record = Record::new(row, progress.step(&row.name, || rig.run(row))).with_peers(peers);
        has_reader = progress.aside(|| show(&record.to_string()))?;
        records.push(record);
    }
    drop(progress);

    let report = Report::new(device, rig.cublas_version(), records);
    show(&report.summary())?;
    if args.options.json {
        output::report(&report, true)?;
    }
    Ok(report)
}

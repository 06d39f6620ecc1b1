//! `cuprum collectives`: checks and times the calls between ranks.

mod checks;
mod timings;

use std::fmt::{self, Display};

use anyhow::{Context, Result};
use cuprum::{Array, Communicator, Device};
use serde::Serialize;

use self::timings::Timing;
use crate::device::{self, Description, dotted};
use crate::output::{self, Validation};
use crate::positive;

pub const EXAMPLES: &str = "\
Examples:
  cuprum collectives
  cuprum collectives --device cpu --ranks 3
  torchrun --nproc-per-node 8 --no-python cuprum collectives
  mpirun -n 2 cuprum collectives --elements 67108864 --json";

/// The threads that stand in for GPUs on the CPU, by default and at most.
const CPU_RANKS: (usize, usize) = (4, 256);

#[derive(clap::Args)]
pub struct Args {
    /// With no launcher, the ranks to run as threads [default: every GPU, or 4 on the CPU]
    #[arg(long, value_name = "N", value_parser = positive)]
    ranks: Option<usize>,

    /// The f32 elements of each timed call
    #[arg(long, value_name = "N", default_value_t = 1 << 20, value_parser = positive)]
    elements: usize,

    /// How often each call is timed
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = positive)]
    iters: usize,

    #[command(flatten)]
    options: device::Options,
}

/// What every rank finds.
#[derive(Serialize)]
struct Findings {
    ranks: usize,
    checks: usize,
    /// The checks that failed on any rank.
    failed: Vec<&'static str>,
    timings: Vec<Timing>,
}

#[derive(Serialize)]
struct Report {
    device: Description,
    /// Whether the ranks are processes, rather than threads.
    launched: bool,
    nccl_version: Option<String>,
    elements: usize,
    iterations: usize,
    #[serde(flatten)]
    findings: Findings,
    validation: Validation,
}

fn examine(world: &Communicator, args: &Args) -> cuprum::Result<Findings> {
    let mut wrong = Vec::new();
    for (name, check) in checks::ALL {
        let is_wrong = !check(world)?;
        if is_wrong {
            output::remark(format!("rank {}: wrong result of {name}", world.rank()));
        }
        wrong.push(is_wrong);
    }
    let mut anywhere = Array::from_slice(&wrong)?;
    world.all_max(&mut anywhere)?;
    let verdicts = checks::ALL.iter().zip(wrong).zip(anywhere.to_vec()?);
    let failed = verdicts.filter(|((_, here), elsewhere)| *here || *elsewhere);
    let timings = timings::measure(world, args.elements, args.iters)?;
    world.barrier()?;
    Ok(Findings {
        ranks: world.size(),
        checks: checks::ALL.len(),
        failed: failed.map(|(((name, _), _), _)| *name).collect(),
        timings,
    })
}

/// The devices of ranks that are threads, starting with the current one.
fn devices(args: &Args) -> Result<Vec<Device>> {
    let current = Device::current()?;
    if current.is_cpu() {
        let (ranks, most) = (args.ranks.unwrap_or(CPU_RANKS.0), CPU_RANKS.1);
        anyhow::ensure!(ranks <= most, "--ranks {ranks} is too many: the CPU runs at most {most}");
        return Ok(vec![current; ranks]);
    }
    let others = Device::all()?.into_iter().filter(|it| !it.is_cpu() && *it != current);
    let gpus = Vec::from_iter([current].into_iter().chain(others));
    let (ranks, count) = (args.ranks.unwrap_or(gpus.len()), gpus.len());
    gpus.get(..ranks).map(Vec::from).with_context(|| {
        format!(
            "--ranks {ranks} needs that many GPUs, and this machine has {count}; try --device cpu"
        )
    })
}

pub fn run(args: &Args) -> Result<Validation> {
    if args.options.names_device() {
        args.options.select()?;
    }
    let world = Communicator::from_env()?;
    let (device, launched) = (args.options.select()?, world.size() > 1);
    anyhow::ensure!(
        !launched || args.ranks.is_none(),
        "--ranks is for threads, and a launcher has started {} ranks; leave it out",
        world.size()
    );
    let devices = if launched { vec![world.device()] } else { devices(args)? };
    // On the CPU every rank gathers every rank's array.
    let copies = if world.device().is_cpu() { devices.len() * (devices.len() + 4) } else { 4 };
    let bytes = copies as f64 * args.elements as f64 * size_of::<f32>() as f64;
    device::ensure_room(&format!("a call on {} elements", args.elements), bytes, 0.0)?;

    let findings = match launched {
        true => examine(&world, args)?,
        false => Communicator::on_threads(&devices, |world| examine(world, args))?.swap_remove(0),
    };
    let uses_nccl = findings.ranks > 1 && !world.device().is_cpu();
    let report = Report {
        device,
        launched,
        nccl_version: uses_nccl.then(Communicator::nccl_version).transpose()?.map(dotted),
        elements: args.elements,
        iterations: args.iters,
        validation: Validation::of(findings.failed.is_empty()),
        findings,
    };
    if world.rank() == 0 {
        output::report(&report, args.options.json)?;
    }
    Ok(report.validation)
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Findings { ranks, checks, failed, timings } = &self.findings;
        writeln!(f, "{}", self.device)?;
        let kind = if self.launched { "processes" } else { "threads" };
        match (ranks, &self.nccl_version) {
            (1, _) => writeln!(f, "Ranks: 1, so nothing travels; see --help for more")?,
            (_, Some(version)) => writeln!(f, "Ranks: {ranks} {kind}, on NCCL {version}")?,
            (_, None) => writeln!(f, "Ranks: {ranks} {kind}")?,
        }
        writeln!(f, "Checks passed on every rank: {} of {checks}", checks - failed.len())?;
        failed.iter().try_for_each(|name| writeln!(f, "  wrong: {name}"))?;
        for Timing { name, bytes, seconds, bus_bytes_per_second } in timings {
            let (size, time) = (output::bytes(*bytes), output::seconds(*seconds));
            write!(f, "  {name:20} {size:>9} {time:>9}")?;
            match bus_bytes_per_second {
                Some(rate) => writeln!(f, " {:>7} GB/s on the bus", output::rounded(rate / 1e9))?,
                None => writeln!(f)?,
            }
        }
        write!(f, "{}", self.validation)
    }
}

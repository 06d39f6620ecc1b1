//! Choosing the device, describing it, and refusing work that it cannot hold.

use std::fmt::{self, Display};

use anyhow::{Context, Result, ensure};
use cuprum::Device;
use serde::{Deserialize, Serialize};

use crate::output;

/// The options of every command that computes.
#[derive(clap::Args)]
#[command(next_display_order = 100)]
pub struct Options {
    /// A GPU's number, or `cpu` [default: CUPRUM_DEVICE, else GPU 0, else the CPU]
    #[arg(long, value_name = "N|cpu")]
    device: Option<String>,

    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

impl Options {
    /// Makes the chosen device the current one.
    pub fn select(&self) -> Result<Description> {
        let device = match &self.device {
            Some(name) => name.parse()?,
            None => Device::current()?,
        };
        device.make_current();
        let cpu_reason = device.is_cpu().then(|| self.cpu_reason());
        Ok(Description { cpu_reason, ..Description::of(device) })
    }

    pub fn names_device(&self) -> bool {
        self.device.is_some()
    }

    fn cpu_reason(&self) -> String {
        if self.device.is_some() {
            "--device asks for it".into()
        } else if std::env::var_os("CUPRUM_DEVICE").is_some_and(|name| !name.is_empty()) {
            "CUPRUM_DEVICE asks for it".into()
        } else {
            Device::cuda(0).err().map(|cause| cause.to_string()).unwrap_or_default()
        }
    }
}

/// A device, as reports show it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Description {
    pub id: String,
    pub name: String,
    pub compute_capability: Option<String>,
    pub kernel_target: Option<String>,
    pub cuda_version: Option<String>,
    pub multiprocessors: usize,
    pub memory_bytes: Option<usize>,
    pub shared_memory_per_block_bytes: usize,
    /// Why a command ran on the CPU.
    pub cpu_reason: Option<String>,
}

impl Description {
    pub fn of(device: Device) -> Self {
        let properties = device.properties();
        Self {
            id: device.to_string(),
            name: properties.name,
            compute_capability: properties.compute_capability.map(dotted),
            kernel_target: properties.kernel_target.map(str::to_owned),
            cuda_version: properties.cuda_version.map(dotted),
            multiprocessors: properties.multiprocessors,
            memory_bytes: properties.total_memory,
            shared_memory_per_block_bytes: properties.shared_memory_per_block,
            cpu_reason: None,
        }
    }
}

impl Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { id, name, multiprocessors, .. } = self;
        match &self.compute_capability {
            Some(capability) => write!(f, "Device: {id}, {name}, compute capability {capability}")?,
            None => write!(f, "Device: {id}, threads: {multiprocessors}")?,
        }
        self.cpu_reason.iter().try_for_each(|reason| {
            write!(f, "\nOn the CPU because {reason}. These timings are not a GPU's.")
        })
    }
}

pub fn dotted((major, minor): (u32, u32)) -> String {
    format!("{major}.{minor}")
}

/// Fails unless `work` can have so many bytes on the current device, and so many on the host.
///
/// The sizes are floats so that no product of a user's numbers overflows on the way here.
pub fn ensure_room(work: &str, on_device: f64, on_host: f64) -> Result<()> {
    ensure!(
        on_device + on_host < isize::MAX as f64,
        "{work} is too large: its size in bytes overflows; choose a smaller size"
    );
    let device = Device::current()?;
    let needs = match device.is_cpu() {
        true => vec![(device, on_device + on_host)],
        false => vec![(device, on_device), (Device::cpu(), on_host)],
    };
    for (device, needed) in needs {
        let usage = device.memory_usage().context("cannot ask for the free memory")?;
        let free = usage.free.map_or(usize::MAX, |free| free + usage.cached);
        ensure!(
            needed as usize <= free,
            "{work} does not fit in memory: it needs {} on {device}, which has {} free; choose a smaller size",
            output::bytes(needed as usize),
            output::bytes(free)
        );
    }
    Ok(())
}

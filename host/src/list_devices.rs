//! `cuprum devices`: the GPUs, the CPU, and their properties.

use std::fmt::{self, Display};

use anyhow::Result;
use cuprum::Device;
use serde::Serialize;

use crate::device::Description;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// Show only this GPU, or `cpu`
    #[arg(long, value_name = "N|cpu")]
    device: Option<String>,

    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    gpu_count: usize,
    no_gpu_reason: Option<String>,
    devices: Vec<Description>,
}

pub fn run(args: &Args) -> Result<()> {
    let chosen: Option<Device> = args.device.as_deref().map(str::parse).transpose()?;
    let all = Device::all()?;
    let gpu_count = all.iter().filter(|device| !device.is_cpu()).count();
    let no_gpu_reason = Device::cuda(0).err().filter(|_| gpu_count == 0).map(|it| it.to_string());
    let devices = chosen.map_or(all, |device| vec![device]);
    let devices = devices.into_iter().map(Description::of).collect();
    output::report(&Report { gpu_count, no_gpu_reason, devices }, args.json)
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GPUs: {}", self.gpu_count)?;
        self.no_gpu_reason.iter().try_for_each(|reason| write!(f, ", because {reason}"))?;
        for device in &self.devices {
            write!(f, "\n\n{}: {}", device.id, device.name)?;
            let is_gpu = device.compute_capability.is_some();
            let units = if is_gpu { "multiprocessors" } else { "threads" };
            let properties = [
                ("compute capability", device.compute_capability.clone()),
                ("kernels", device.kernel_target.clone()),
                ("driver's CUDA version", device.cuda_version.clone()),
                (units, Some(device.multiprocessors.to_string())),
                ("memory", device.memory_bytes.map(output::bytes)),
                (
                    "shared memory a block",
                    Some(output::bytes(device.shared_memory_per_block_bytes)),
                ),
            ];
            for (name, value) in properties {
                value.iter().try_for_each(|value| write!(f, "\n  {name:22} {value}"))?;
            }
        }
        Ok(())
    }
}

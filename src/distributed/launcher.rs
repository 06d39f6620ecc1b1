//! Reading a launcher's environment variables: which rank this is, and where rank 0 listens.

use std::ops::Range;

use super::agreement::digest;
use crate::Result;
use crate::error::{ensure, error};

/// Gives a variable's value, unless it is unset or empty.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Below the ports that Linux hands out by itself, and apart from torchrun's usual ones.
const PORTS: Range<u64> = 10_000..20_000;

/// The names of a launcher's variables.
struct Launcher {
    rank: &'static str,
    size: &'static str,
    local_rank: &'static str,
    /// One that equals `size`, or is 1, if all ranks are on one machine.
    spread: Spread,
    /// The machines, with rank 0's first.
    hosts: Option<&'static str>,
    /// Those of them that are set tell this job from others.
    job: &'static [&'static str],
}

enum Spread {
    LocalSize(&'static str),
    Machines(&'static str),
}

/// An inner launcher comes before one that may have started it.
const LAUNCHERS: [Launcher; 4] = [
    Launcher {
        rank: "RANK",
        size: "WORLD_SIZE",
        local_rank: "LOCAL_RANK",
        spread: Spread::LocalSize("LOCAL_WORLD_SIZE"),
        hosts: None,
        job: &[],
    },
    Launcher {
        rank: "OMPI_COMM_WORLD_RANK",
        size: "OMPI_COMM_WORLD_SIZE",
        local_rank: "OMPI_COMM_WORLD_LOCAL_RANK",
        spread: Spread::LocalSize("OMPI_COMM_WORLD_LOCAL_SIZE"),
        hosts: None,
        job: &["PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"],
    },
    // The mpirun of MPICH and of Intel MPI.
    Launcher {
        rank: "PMI_RANK",
        size: "PMI_SIZE",
        local_rank: "MPI_LOCALRANKID",
        spread: Spread::LocalSize("MPI_LOCALNRANKS"),
        hosts: None,
        job: &[],
    },
    // A batch script has SLURM_NTASKS too, but only srun's tasks have a step.
    Launcher {
        rank: "SLURM_PROCID",
        size: "SLURM_STEP_NUM_TASKS",
        local_rank: "SLURM_LOCALID",
        spread: Spread::Machines("SLURM_STEP_NUM_NODES"),
        hosts: Some("SLURM_STEP_NODELIST"),
        job: &["SLURM_JOB_ID", "SLURM_STEP_ID"],
    },
];

/// This process's place in a job.
#[derive(Clone, Copy)]
pub struct Launch {
    pub rank: usize,
    pub size: usize,
    pub local_rank: usize,
    launcher: &'static Launcher,
}

fn number(variables: Variables<'_>, name: &str) -> Result<Option<usize>> {
    let parse = |text: String| match text.parse::<i32>() {
        Ok(number @ 0..) => Ok(number as usize),
        _ => Err(error!(InvalidInput, "{name} is {text:?}; it must be a whole number")),
    };
    variables(name).map(parse).transpose()
}

impl Launch {
    /// `None` without a launcher.
    pub fn read(variables: Variables<'_>) -> Result<Option<Self>> {
        let has = |name| variables(name).is_some();
        // srun can set PMI's rank and size too, but not its local rank.
        let is_inside_srun = |it: &Launcher| {
            it.rank == "PMI_RANK" && !has(it.local_rank) && has("SLURM_STEP_NUM_TASKS")
        };
        let is_present = |it: &&Launcher| has(it.rank) && has(it.size) && !is_inside_srun(it);
        let Some(launcher) = LAUNCHERS.iter().find(is_present) else { return Ok(None) };
        let rank = number(variables, launcher.rank)?.unwrap_or_default();
        let size = number(variables, launcher.size)?.unwrap_or_default();
        ensure!(
            rank < size,
            InvalidInput,
            "{} is {rank} and {} is {size}; the rank must be less than the size",
            launcher.rank,
            launcher.size
        );
        let local_rank = number(variables, launcher.local_rank)?.unwrap_or(rank);
        Ok(Some(Self { rank, size, local_rank, launcher }))
    }

    /// Where rank 0 listens, for a communicator that comes after `earlier` others.
    pub fn address(&self, variables: Variables<'_>, earlier: u64) -> Result<String> {
        if let Some(address) = variables("NCCL_COMM_ID") {
            return Ok(address);
        }
        let unknown = |what, name| {
            error!(
                InvalidInput,
                "rank {} of {} cannot tell {what}; set {name} for all ranks, or NCCL_COMM_ID to rank 0's host:port",
                self.rank,
                self.size
            )
        };
        let host = self.host(variables)?.ok_or_else(|| unknown("rank 0's host", "MASTER_ADDR"))?;
        let key = self.key(variables)?.ok_or_else(|| unknown("rank 0's port", "MASTER_PORT"))?;
        // A hash keeps apart jobs whose own numbers are close, or a round number apart.
        let port = |turn| {
            PORTS.start + digest(&format!("{turn} {earlier} {key}")) % (PORTS.end - PORTS.start)
        };
        let port =
            (0..).map(port).find(|port| port.to_string() != key).expect("MASTER_PORT is only one");
        let is_bare_ipv6 = host.contains(':') && !host.starts_with('[');
        Ok(if is_bare_ipv6 { format!("[{host}]:{port}") } else { format!("{host}:{port}") })
    }

    fn host(&self, variables: Variables<'_>) -> Result<Option<String>> {
        let is_one_machine = match self.launcher.spread {
            Spread::LocalSize(name) => number(variables, name)? == Some(self.size),
            Spread::Machines(name) => number(variables, name)? == Some(1),
        };
        if is_one_machine {
            return Ok(Some("127.0.0.1".into()));
        }
        let listed = || self.launcher.hosts.and_then(variables).map(|list| first_host(&list));
        Ok(variables("MASTER_ADDR").or_else(listed))
    }

    /// Text that the job's ranks share.
    fn key(&self, variables: Variables<'_>) -> Result<Option<String>> {
        let job = Vec::from_iter(self.launcher.job.iter().filter_map(|name| variables(name)));
        let port = number(variables, "MASTER_PORT")?.map(|port| port.to_string());
        Ok(port.or((!job.is_empty()).then(|| job.join(" "))))
    }
}

/// The first name in a list of Slurm's, such as `gpu[07-09,12],other`.
fn first_host(list: &str) -> String {
    let mut name = String::new();
    let mut rest = list;
    while let Some((before, inside)) =
        rest.split_once('[').filter(|(before, _)| !before.contains(','))
    {
        let (range, after) = inside.split_once(']').unwrap_or((inside, ""));
        name.extend([before, range.split([',', '-']).next().unwrap_or_default()]);
        rest = after;
    }
    name + rest.split(',').next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rank, size, local rank and first address under these `NAME=value` words.
    fn read(words: &str) -> Result<Option<(usize, usize, usize, String)>> {
        let variables = |name: &str| {
            let value =
                words.split(' ').find_map(|word| word.strip_prefix(name)?.strip_prefix('='));
            value.map(String::from)
        };
        let Some(launch) = Launch::read(&variables)? else { return Ok(None) };
        let [first, second] = [0, 1].map(|earlier| launch.address(&variables, earlier));
        let first = first?;
        assert_eq!(first == second?, words.contains("NCCL_COMM_ID"));
        Ok(Some((launch.rank, launch.size, launch.local_rank, first)))
    }

    const SRUN: &str = "SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=8 SLURM_LOCALID=1 SLURM_STEP_NUM_NODES=2 SLURM_STEP_NODELIST=gpu[07-08] SLURM_JOB_ID=31";
    const OPEN_MPI: &str = "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_LOCAL_RANK=1 PMIX_NAMESPACE=77";

    #[test]
    fn each_launcher_gives_the_place_and_the_address() {
        let torchrun = "RANK=3 WORLD_SIZE=4 LOCAL_RANK=1 MASTER_PORT=29500";
        for (words, place, address) in [
            (format!("{torchrun} MASTER_ADDR=head {SRUN}"), (3, 4, 1), "head:1"),
            (format!("{torchrun} MASTER_ADDR=fd00::1"), (3, 4, 1), "[fd00::1]:1"),
            (format!("{torchrun} MASTER_ADDR=head LOCAL_WORLD_SIZE=4"), (3, 4, 1), "127.0.0.1:1"),
            ("RANK=1 WORLD_SIZE=2 NCCL_COMM_ID=head:7".into(), (1, 2, 1), "head:7"),
            (format!("{OPEN_MPI} OMPI_COMM_WORLD_LOCAL_SIZE=2 {SRUN}"), (1, 2, 1), "127.0.0.1:1"),
            (format!("{OPEN_MPI} MASTER_ADDR=head MASTER_PORT=12355"), (1, 2, 1), "head:1"),
            (
                format!(
                    "PMI_RANK=2 PMI_SIZE=3 MPI_LOCALRANKID=2 MPI_LOCALNRANKS=3 MASTER_PORT=1 {SRUN}"
                ),
                (2, 3, 2),
                "127.0.0.1:1",
            ),
            (format!("{SRUN} PMI_RANK=5 PMI_SIZE=8"), (5, 8, 1), "gpu07:1"),
        ] {
            let (rank, size, local_rank, found) = read(&words).unwrap().unwrap();
            assert_eq!((rank, size, local_rank), place, "{words}");
            assert!(found.starts_with(address), "{found} under {words}");
        }
        let steps = [0, 1].map(|step| read(&format!("{SRUN} SLURM_STEP_ID={step}")).unwrap());
        assert_ne!(steps[0], steps[1]);
    }

    #[test]
    fn jobs_with_related_ports_meet_at_different_ones() {
        let mut addresses = std::collections::HashSet::new();
        for port in ["29500", "29501", "29600", "39500", "12355"] {
            let variables = |name: &str| match name {
                "RANK" | "MASTER_ADDR" => Some("0".into()),
                "WORLD_SIZE" => Some("2".into()),
                _ => (name == "MASTER_PORT").then(|| port.into()),
            };
            let launch = Launch::read(&variables).unwrap().unwrap();
            addresses.extend((0..3).map(|earlier| launch.address(&variables, earlier).unwrap()));
        }
        assert_eq!(addresses.len(), 15);
    }

    #[test]
    fn a_batch_script_is_no_launch() {
        for words in ["", "RANK=0", "SLURM_PROCID=0 SLURM_NTASKS=8"] {
            assert_eq!(read(words).unwrap(), None);
        }
    }

    #[test]
    fn what_is_missing_or_wrong_is_named() {
        for (words, named) in [
            (OPEN_MPI, "MASTER_ADDR"),
            ("RANK=0 WORLD_SIZE=2 MASTER_ADDR=head", "MASTER_PORT"),
            ("RANK=2 WORLD_SIZE=2", "RANK is 2 and WORLD_SIZE is 2"),
            ("RANK=-1 WORLD_SIZE=2", "RANK is \"-1\""),
            ("RANK=0 WORLD_SIZE=9999999999", "WORLD_SIZE is"),
        ] {
            let error = read(words).unwrap_err().to_string();
            assert!(error.contains(named), "{error}");
        }
    }

    #[test]
    fn the_first_of_slurms_hosts_is_found() {
        for (list, first) in [
            ("solo", "solo"),
            ("a-1,b[2-3]", "a-1"),
            ("gpu-[007,009-012],other", "gpu-007"),
            ("rack[1-2]n[05-08].lab,x[1]", "rack1n05.lab"),
        ] {
            assert_eq!(first_host(list), first);
        }
    }
}

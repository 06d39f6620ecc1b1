//! Recorded work that is launched as one.

use std::fmt::{self, Write};
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex};

use smallvec::SmallVec;

use super::capture::{self, Node, Touched};
use super::device::Card;
use super::ledger::Claim;
use super::timeline::Timeline;
use super::work::{self, Work};
use super::{Access, Device, Storage, Use, order};
use crate::Result;
use crate::backend::cuda::{Command, Executable};
use crate::backend::lock;

/// Work recorded once and launched many times, for far less than the cost of its launches.
///
/// A graph owns every array that its work touches. Each launch reads what the inputs hold at that
/// time, and writes into the same results. Temporaries that were dropped during the capture share
/// their memory with later ones.
///
/// ```
/// # use cuprum::{Array, Graph};
/// let mut a = Array::from_slice(&[1.0f32, 2.0])?;
/// let (graph, squares) = Graph::capture(|| Ok(&a * &a))?;
/// a.copy_from_slice(&[3.0, 4.0])?;
/// graph.launch()?;
/// assert_eq!(squares.to_vec()?, [9.0, 16.0]);
/// # Ok::<(), cuprum::Error>(())
/// ```
pub struct Graph {
    device: Device,
    // Before the nodes, which keep its kernels loaded.
    executable: Option<Executable>,
    nodes: Vec<Node>,
    recorded: usize,
    accesses: Vec<(Arc<Storage>, Range<usize>, Use)>,
    /// What only the graph can reach, such as temporaries, with the use that covers all of each.
    /// After one launch the first stands for them all, so a launch costs the same however many.
    private: Vec<(Arc<Storage>, Range<usize>, Use)>,
    /// Results in the memory of temporaries, which a launch that stops half way would leave there.
    recycled: Vec<Arc<Storage>>,
    launched: AtomicBool,
    /// The driver lets one thread at a time launch a graph.
    launching: Mutex<()>,
}

impl Graph {
    /// Records the work that `body` starts on this thread, on any streams of one device, without
    /// running it. Returns the graph and what `body` returned.
    ///
    /// Arrays that `body` makes hold nothing until the first [`launch`](Self::launch). Whatever
    /// needs a result on the host, such as `to_vec`, fails during the capture. Other threads'
    /// work runs as usual.
    ///
    /// The capture belongs to the thread. If `body` waits in `rayon::join` or the like, the thread
    /// may run other tasks meanwhile, and their work is recorded too.
    pub fn capture<R>(body: impl FnOnce() -> Result<R>) -> Result<(Self, R)> {
        let (recording, result) = capture::during(body)?;
        let device = recording.device.map_or_else(Device::current, Ok)?;
        let commands = recording.nodes.iter().filter_map(|node| match &node.work {
            Work::Gpu(command) => Some((command, &node.after[..])),
            Work::Cpu { .. } => None,
        });
        let stream = device.stream()?;
        let build = |(card, timeline): (&Card, &Arc<Timeline>)| {
            card.with_room(|| Executable::new(&timeline.queue, commands.clone()))
        };
        let executable = device.card().zip(stream.timeline()).map(build).transpose()?;
        let (mut accesses, mut private, mut recycled) = (Vec::new(), Vec::new(), Vec::new());
        for mut touched in recording.touched {
            if !touched.storage.is_shared() && Arc::get_mut(&mut touched.storage).is_some() {
                let how = if touched.replaced { Use::Overwrite } else { Use::Update };
                let bytes = 0..touched.storage.bytes;
                private.push((touched.storage, bytes, how));
            } else {
                recycled.extend(touched.recycled.then(|| touched.storage.clone()));
                accesses.extend(summarise(touched));
            }
        }
        let (nodes, recorded) = (recording.nodes, recording.recorded);
        let (launched, launching) = Default::default();
        let graph = Self {
            device,
            executable,
            nodes,
            recorded,
            accesses,
            private,
            recycled,
            launched,
            launching,
        };
        Ok((graph, result))
    }

    /// Runs the recorded work on the current stream of the graph's device.
    pub fn launch(&self) -> Result<()> {
        capture::forbid("launch a graph")?;
        let private =
            self.private.iter().take(if self.launched.load(Acquire) { 1 } else { usize::MAX });
        let accesses: SmallVec<[Access<'_>; 8]> = (self.accesses.iter().chain(private))
            .map(|(storage, bytes, how)| Access { storage, bytes: bytes.clone(), how: *how })
            .collect();
        let stream = self.device.stream()?;
        work::prepare(&stream, &accesses)?;
        match (&self.executable, stream.timeline()) {
            (Some(executable), Some(timeline)) => {
                order::enqueue(timeline, &accesses, |queue| {
                    let _alone = lock(&self.launching);
                    // SAFETY: `enqueue` gives the graph all that its nodes touch.
                    unsafe { executable.launch(queue) }
                })
            }
            _ => order::on_host(&accesses, || {
                let run = |node: &Node| match &node.work {
                    Work::Cpu { run, .. } => run(),
                    Work::Gpu(_) => Ok(()),
                };
                self.nodes.iter().try_for_each(run).inspect_err(|cause| {
                    self.recycled.iter().for_each(|storage| storage.spoil(cause.clone()));
                })
            }),
        }?;
        self.launched.store(true, Release);
        Ok(())
    }

    /// The device that the graph runs on.
    pub fn device(&self) -> Device {
        self.device
    }

    /// The number of kernels, copies and clearings that were recorded, before any were fused.
    pub fn node_count(&self) -> usize {
        self.recorded
    }

    /// The number of kernels that a launch runs.
    pub fn kernel_count(&self) -> usize {
        let is_kernel = |node: &&Node| match &node.work {
            Work::Gpu(command) => {
                matches!(command, Command::Launch { .. } | Command::Collective(_))
            }
            Work::Cpu { name, .. } => *name != work::ZERO,
        };
        self.nodes.iter().filter(is_kernel).count()
    }

    /// A line for each step of a launch: the operations that were fused into it, and why the chain
    /// was cut there. It is meant for people, and its wording may change.
    pub fn explain(&self) -> String {
        let line = |(number, node): (usize, &Node)| {
            format!("{number}: {}\n", node.note.as_deref().unwrap_or(node.work.name()))
        };
        self.nodes.iter().enumerate().map(line).collect()
    }

    /// The steps of a launch and their order, as text for Graphviz.
    pub fn to_dot(&self) -> String {
        let mut dot = String::from("digraph cuprum {\n    node [shape=box];\n");
        for (number, node) in self.nodes.iter().enumerate() {
            // Writing to a `String` cannot fail.
            let _ = writeln!(dot, "    n{number} [label={:?}];", node.work.name());
            node.after.iter().for_each(|earlier| _ = writeln!(dot, "    n{earlier} -> n{number};"));
        }
        dot + "}\n"
    }

    pub(crate) fn executable(&self) -> Option<&Executable> {
        self.executable.as_ref()
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if let [(first, ..), rest @ ..] = &self.private[..] {
            let launches = &first.state().ledger;
            for (storage, bytes, _) in rest {
                storage.state().ledger.inherit(launches, bytes.clone());
            }
        }
    }
}

/// What a whole launch does to one storage.
fn summarise(
    Touched { storage, replaced, mut claims, .. }: Touched,
) -> Vec<(Arc<Storage>, Range<usize>, Use)> {
    if replaced {
        return vec![(storage.clone(), 0..storage.bytes, Use::Overwrite)];
    }
    claims.sort_unstable_by_key(|claim| (claim.writes, claim.bytes.start));
    claims.dedup_by(|next, kept| {
        let adjoins = next.writes == kept.writes && next.bytes.start <= kept.bytes.end;
        if adjoins {
            kept.include(next);
        }
        adjoins
    });
    let access = |Claim { bytes, writes }| {
        let bytes = bytes.start - storage.origin()..bytes.end - storage.origin();
        (storage.clone(), bytes, if writes { Use::Update } else { Use::Read })
    };
    claims.into_iter().map(access).collect()
}

// A graph's nodes are never changed after the capture.
impl std::panic::UnwindSafe for Graph {}
impl std::panic::RefUnwindSafe for Graph {}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph")
            .field("device", &self.device)
            .field("nodes", &self.node_count())
            .finish()
    }
}

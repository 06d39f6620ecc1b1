//! Plans for lists of operations: when one is worth making, keeping it, and running it.

use std::hash::{Hash, Hasher};
use std::io::Write;

use cuda_std::__private::Kind;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::compiler::{self, Missing, Urgency};
use super::fuse::{self, Action, Target};
use super::lower::{self, ALIGNMENT, Prepared};
use super::pending::Slot;
use super::policy::{self, Policy};
use super::record::Record;
use crate::backend::cuda::Arch;
use crate::backend::plan::{ReducePlan, volume};
use crate::runtime::work::Sink;
use crate::runtime::{Storage, Use, capture};
use crate::{Device, Result};

/// The words of the keys that one stream keeps plans for: about a thousand short lists.
const MOST_WORDS: usize = 1 << 16;

/// Beside this many elements, the time to plan is nothing.
const LARGE: u64 = 1 << 26;

/// The plans that a stream has made, so that a loop makes each once.
#[derive(Default)]
pub struct Plans {
    by_key: FxHashMap<Box<[u64]>, usize>,
    plans: Vec<Plan>,
    words: usize,
    /// Kept for its memory.
    key: Vec<u64>,
}

pub struct Plan {
    steps: Vec<Step>,
    /// The size of each storage that it adds to the slots.
    scratch: Vec<usize>,
    /// The most memory that it takes at once.
    peak: usize,
}

struct Step {
    work: StepWork,
    note: String,
    writes: SmallVec<[u16; 2]>,
    /// The slots that no later step uses.
    releases: SmallVec<[u16; 4]>,
}

enum StepWork {
    /// One of the records, by its number.
    Alone(usize),
    Extra(Box<Record>),
    Passes(Box<ReducePlan>),
    Prepared(Box<Prepared>),
}

/// A list's functions and the flow between them, whatever the sizes.
struct Outline<'a>(&'a [Record]);

impl Hash for Outline<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        for record in self.0 {
            record.function.hash(state);
            record.ports.iter().for_each(|port| (port.slot, port.scalar).hash(state));
        }
    }
}

fn skew(slot: &Slot) -> u64 {
    slot.get().bound_address().map_or(0, |address| address % ALIGNMENT)
}

impl Plans {
    /// A plan that is ready to run. With none, the operations run one by one, which is never slower
    /// than waiting for the compiler.
    #[inline]
    pub fn find(
        &mut self,
        records: &[Record],
        slots: &[Slot],
        device: Device,
    ) -> Option<&mut Plan> {
        let (policy, is_captured) = (policy::current().ok()?, capture::is_active());
        if records.len() < 2 {
            return if is_captured || records.is_empty() {
                None
            } else {
                self.get(records, slots, device, policy)
            };
        }
        let urgency = if is_captured || policy == Policy::Always {
            Urgency::Now
        } else if compiler::has_come_before(&Outline(records)) {
            Urgency::Background
        } else if records.iter().map(|record| volume(&record.axes).min(LARGE)).sum::<u64>() >= LARGE
        {
            Urgency::IfRepeated
        } else {
            return None;
        };
        let plan = self.get(records, slots, device, policy)?;
        let fits = is_captured
            || device.card().is_none_or(|card| plan.peak <= card.device_pool.room() / 2);
        let ready = plan.requests().fold(true, |ready, request| request.poll(urgency) & ready);
        if !(ready && fits) {
            plan.requests().for_each(compiler::Request::cancel);
            return None;
        }
        Some(plan)
    }

    /// The kernels that [`find`](Self::find) would have to wait for in a capture.
    pub fn missing(&mut self, records: &[Record], slots: &[Slot], device: Device) -> Vec<Missing> {
        let is_fused = records.len() > 1 && !device.is_cpu();
        let policy = policy::current().ok().filter(|_| is_fused);
        let plan = policy.and_then(|policy| self.get(records, slots, device, policy));
        plan.into_iter().flat_map(Plan::requests).filter_map(compiler::Request::missing).collect()
    }

    fn get(
        &mut self,
        records: &[Record],
        slots: &[Slot],
        device: Device,
        policy: Policy,
    ) -> Option<&mut Plan> {
        // Another thread may drop a handle at any time, so each is looked at once.
        let (key, is_single) = (&mut self.key, records.len() == 1);
        key.clear();
        key.push(slots.len() as u64);
        for slot in slots {
            let flags =
                u64::from(is_single || slot.is_live()) | u64::from(slot.get().is_bound()) << 1;
            key.extend([flags | skew(slot) << 2, slot.get().bytes as u64]);
        }
        for record in records {
            let function = std::ptr::from_ref(record.function.entry()).addr();
            key.extend([
                function as u64,
                u64::from(record.reduced) << 8 | record.axes.len() as u64,
            ]);
            for port in &record.ports {
                match port.kind {
                    _ if port.scalar => key.push(u64::MAX),
                    Kind::Element(_) => key.extend([port.slot.into(), port.address]),
                    _ => key.extend([port.slot.into(), port.address, port.extra]),
                }
            }
            for axis in &record.axes {
                key.push(axis.len);
                key.extend(axis.strides.iter().map(|&stride| stride as u64));
            }
        }
        if let Some(&known) = self.by_key.get(&key[..]) {
            return Some(&mut self.plans[known]);
        }
        // A plan for one operation only saves working its launch out again.
        if is_single && !compiler::has_come_before(key) {
            return None;
        }

        let live: Vec<bool> = (0..slots.len()).map(|slot| key[1 + 2 * slot] & 1 == 1).collect();
        let plan = Plan::new(records, slots, &live, device);
        if policy == Policy::Explain && !is_single {
            let notes: String =
                plan.steps.iter().map(|step| format!("  {}\n", step.note)).collect();
            // A closed stderr is no reason to fail.
            _ = write!(
                std::io::stderr(),
                "cuprum: {} operations on {device} become\n{notes}",
                records.len()
            );
        }
        if self.words > MOST_WORDS {
            (self.by_key, self.plans, self.words) = Default::default();
        }
        self.words += key.len();
        self.by_key.insert(key[..].into(), self.plans.len());
        Some(self.plans.push_mut(plan))
    }
}

impl Plan {
    fn new(records: &[Record], slots: &[Slot], live: &[bool], device: Device) -> Self {
        let target = match device.card() {
            None => Target::Cpu,
            Some(card) => Target::Gpu { has_clusters: card.gpu.properties.arch == Arch::Sm90a },
        };
        let (actions, scratch) = fuse::schedule(records, live, target);
        let skew = |slot: u16| slots.get(slot as usize).map_or(0, skew);
        let uses_of = |record: &Record| -> Vec<(u16, bool)> {
            let reads = record.reads().map(|(_, port)| (port.slot, false));
            reads.chain(record.writes().map(|(_, port)| (port.slot, true))).collect()
        };
        let (mut steps, mut lives) = (Vec::new(), vec![None; slots.len() + scratch.len()]);
        for (number, (action, note)) in actions.into_iter().enumerate() {
            let (uses, work) = match action {
                Action::Alone(record) => {
                    let prepared = Prepared::single(device, &records[record], record, &skew);
                    let work = prepared.map(|prepared| StepWork::Prepared(Box::new(prepared)));
                    (uses_of(&records[record]), work.unwrap_or(StepWork::Alone(record)))
                }
                Action::Extra(record) => (uses_of(&record), StepWork::Extra(record)),
                Action::Passes(plan) => (
                    vec![(plan.ports[0].slot, false), (plan.ports[1].slot, true)],
                    StepWork::Passes(plan),
                ),
                Action::Fused(fusion) => {
                    let fused = Prepared::fused(device, *fusion, &skew);
                    let uses =
                        fused.accesses.iter().map(|(slot, _, how)| (*slot, *how != Use::Read));
                    (uses.collect(), StepWork::Prepared(Box::new(fused)))
                }
            };
            for &(slot, _) in &uses {
                lives[slot as usize].get_or_insert((number, number)).1 = number;
            }
            let writes = uses.iter().filter(|(_, writes)| *writes).map(|&(slot, _)| slot).collect();
            steps.push(Step { work, note, writes, releases: SmallVec::new() });
        }

        // What each step takes, and what it gives back.
        let mut changes = vec![(0, 0); steps.len()];
        for (slot, (first, last)) in
            lives.into_iter().enumerate().filter_map(|(slot, life)| Some((slot, life?)))
        {
            let (bytes, is_new, is_live) = match slots.get(slot) {
                Some(known) => (known.get().bytes, !known.get().is_bound(), live[slot]),
                None => (scratch[slot - slots.len()], true, false),
            };
            changes[first].0 += if is_new { bytes } else { 0 };
            changes[last].1 += if is_new && !is_live { bytes } else { 0 };
            steps[last].releases.push(slot as u16);
        }
        let grow = |(now, peak): (usize, usize), (taken, freed): (usize, usize)| {
            (now + taken - freed, peak.max(now + taken))
        };
        Self { steps, scratch, peak: changes.into_iter().fold((0, 0), grow).1 }
    }

    fn requests(&mut self) -> impl Iterator<Item = &mut compiler::Request> {
        self.steps.iter_mut().filter_map(|step| match &mut step.work {
            StepWork::Prepared(fused) => fused.request(),
            _ => None,
        })
    }

    /// Starts every step. One that fails passes its error on to what it should have written.
    pub fn start(&mut self, records: &[Record], slots: &mut Vec<Slot>, sink: &Sink) -> Result<()> {
        slots.extend(
            self.scratch.iter().map(|&bytes| Slot::of(Storage::unbound(sink.device, bytes))),
        );
        let mut outcome = Ok(());
        for Step { work, note, writes, releases } in &mut self.steps {
            let storages = &|slot: u16| slots[slot as usize].get();
            let started = match work {
                StepWork::Alone(record) => lower::record(records[*record].clone(), storages, sink),
                StepWork::Extra(record) => lower::record((**record).clone(), storages, sink),
                StepWork::Passes(plan) => lower::passes((**plan).clone(), storages, sink),
                StepWork::Prepared(fused) => fused.start(records, storages, sink),
            };
            match started {
                Ok(()) => capture::annotate(|| note.clone()),
                Err(cause) => {
                    writes.iter().for_each(|&slot| storages(slot).spoil(cause.clone()));
                    outcome = outcome.and(Err(cause));
                }
            }
            releases.iter().for_each(|&slot| slots[slot as usize].storage = None);
        }
        outcome
    }
}

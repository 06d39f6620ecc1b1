//! Grouping a list of records into kernels: pure logic, which touches no storage.
//!
//! A record is a *root* if its result must exist: someone still has a handle to it, or it is a long
//! reduction. Roots keep their order, and neighbouring ones share a kernel where they can. Every
//! other record is *pulled* into the kernels that use it, and computed at just the elements that
//! they read, whatever the view. Where that would be wrong or wasteful the record is *promoted* to a
//! root, and the kernels from there on are formed again.

mod double_buffer;
mod finish;
mod flow;
mod group;
mod place;
mod pull;

use std::sync::Arc;

pub use finish::{Action, Fusion, Nest};

use self::flow::Flow;
use self::group::Group;
use self::place::Domain;
use super::compiler;
use super::record::{Function, Record};
use crate::backend::plan::volume;

/// A reduction over at most this many elements is unrolled, and is then a map like any other.
const SHORT: u64 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Cpu,
    Gpu { has_clusters: bool },
}

/// Why a root cannot join a kernel.
enum Refusal {
    /// It may fit into a new kernel.
    Cut(&'static str),
    /// It writes memory that the kernel also uses under another layout.
    Overlap,
    /// The kernel would be too large.
    Full,
    /// This earlier record must become a root first.
    Promote(usize, &'static str),
}

const OVERLAP: &str = "a write overlaps a read under another layout";
const FULL: &str = "the kernel is full";

/// What the scheduler knows of a record.
struct Facts {
    is_root: bool,
    /// Why it was promoted.
    reason: Option<&'static str>,
    /// Why it cannot be fused at all.
    obstacle: Option<Arc<str>>,
    /// Whether it is a reduction that takes a loop.
    is_long: bool,
    /// Its kernel, if it is a root that has one.
    group: Option<usize>,
    /// The first kernel that computes it.
    computed_in: Option<usize>,
    domain: Domain,
}

struct Scheduler<'a> {
    records: &'a [Record],
    target: Target,
    flow: Flow,
    facts: Vec<Facts>,
    /// The kernels that are complete.
    groups: Vec<Group>,
}

/// The steps that do what `records` do, each with a line about it, and the sizes of the scratch
/// storages that they use in further slots. `live` tells the slots that can be read afterwards.
pub fn schedule(
    records: &[Record],
    live: &[bool],
    target: Target,
) -> (Vec<(Action, String)>, Vec<usize>) {
    let flow = Flow::new(records, live);
    let facts = |(number, record): (usize, &Record)| {
        let count = record.axes_where(true).map(|axis| axis.len).product::<u64>();
        let is_long = count > SHORT;
        let obstacle = match target {
            _ if volume(&record.axes) == 0 => Some("it reduces no elements".into()),
            Target::Cpu => is_long.then(|| "the CPU fuses only short reductions".into()),
            Target::Gpu { .. } => compiler::obstacle(record.function),
        };
        let is_root =
            flow.is_needed(number) && (flow.must_store(number) || is_long || obstacle.is_some());
        Facts {
            is_root,
            reason: None,
            obstacle,
            is_long,
            group: None,
            computed_in: None,
            domain: Domain::of(record),
        }
    };
    let facts = records.iter().enumerate().map(facts).collect();
    let mut scheduler = Scheduler { records, target, flow, facts, groups: Vec::new() };
    let mut from = 0;
    while let Err((record, reason)) = scheduler.form_groups(from) {
        from = scheduler.promote(record, reason);
    }
    scheduler.finish(live.len())
}

impl Scheduler<'_> {
    /// Puts the roots from record `from` on into kernels, or names a record to promote.
    fn form_groups(&mut self, from: usize) -> Result<(), (usize, &'static str)> {
        let mut open: Option<Group> = None;
        for root in from..self.records.len() {
            if !self.facts[root].is_root {
                continue;
            }
            if let Some(mut group) = open.take() {
                group.cut = Some(match self.add(&mut group, root) {
                    Ok(()) => {
                        open = Some(group);
                        continue;
                    }
                    Err(Refusal::Promote(record, reason)) => return Err((record, reason)),
                    Err(Refusal::Cut(reason)) => reason,
                    Err(Refusal::Overlap) => OVERLAP,
                    Err(Refusal::Full) => FULL,
                });
                self.groups.push(group);
            }
            let group = self.first_of_group(root)?;
            match group.cut {
                Some(_) => self.groups.push(group),
                None => open = Some(group),
            }
        }
        self.groups.extend(open);
        Ok(())
    }

    /// A new kernel for `root`. It is cut already if nothing may join it.
    fn first_of_group(&mut self, root: usize) -> Result<Group, (usize, &'static str)> {
        let mut group = Group::default();
        let mut outcome = self.add(&mut group, root);
        if let (Err(Refusal::Overlap), Function::Map(kernel)) =
            (&outcome, self.records[root].function)
            && kernel.outputs.len() == 1
        {
            group = Group { diverted: true, cut: Some(OVERLAP), ..Group::default() };
            outcome = self.add(&mut group, root);
        }
        let reason = match (outcome, group.largest_pulled) {
            (Ok(()), _) => return Ok(group),
            (Err(Refusal::Promote(record, reason)), _) => return Err((record, reason)),
            (Err(Refusal::Full), Some((_, record))) => return Err((record, FULL)),
            (Err(Refusal::Full), None) => FULL,
            (Err(Refusal::Overlap), _) => OVERLAP,
            (Err(Refusal::Cut(reason)), _) => reason,
        };
        // It runs as it is, so all that it reads must be in memory.
        let mut group =
            Group { cut: Some(reason), roots: vec![root], is_alone: true, ..Group::default() };
        for (port, &crate::backend::plan::Port { slot, .. }) in self.records[root].reads() {
            for write in self.flow.visible(slot, self.records[root].span(port).0, root) {
                if !self.facts[write.record].is_root {
                    return Err((write.record, reason));
                }
                group.unfused_reads.push((write.record, write.port));
            }
        }
        self.facts[root].group = Some(self.groups.len());
        Ok(group)
    }

    /// Makes a record a root, undoes the kernels that this may change, and returns where to go on.
    fn promote(&mut self, record: usize, reason: &'static str) -> usize {
        (self.facts[record].is_root, self.facts[record].reason) = (true, Some(reason));
        let earlier = self.groups.iter().take_while(|group| group.roots[0] < record).count();
        let kept = earlier.saturating_sub(1);
        self.groups.truncate(kept);
        for facts in &mut self.facts {
            facts.group.take_if(|group| *group >= kept);
            facts.computed_in.take_if(|group| *group >= kept);
        }
        self.groups.last().map_or(0, |group| group.roots[group.roots.len() - 1] + 1)
    }
}

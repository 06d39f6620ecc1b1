//! Double buffering, for loops that update an array from its own neighbours.
//!
//! One such update goes to scratch memory, and is copied back. When the same elements are updated
//! again and again, as in a stencil's time steps, the copies can go: every other update writes a
//! shadow of the array, and the next reads that and writes the array.

use std::ops::Range;

use smallvec::smallvec;

use super::super::lower::{ALIGNMENT, usage};
use super::super::record::Record;
use super::{Action, Nest};
use crate::backend::plan::{Axis, Port, volume};

/// A step, unless it has been dropped, and another to go before it.
type Edited = (Option<(Action, String)>, Option<(Action, String)>);

/// Rewrites `steps`. `scratch` makes a new slot of some size.
pub fn apply(
    records: &[Record],
    steps: Vec<(Action, String)>,
    mut scratch: impl FnMut(usize) -> u16,
) -> Vec<(Action, String)> {
    let mut slots: Vec<u16> =
        steps.iter().filter_map(|(action, _)| Some(copy_back(action)?.ports[1].slot)).collect();
    slots.sort_unstable();
    slots.dedup();
    let mut steps: Vec<Edited> = steps.into_iter().map(|step| (Some(step), None)).collect();
    for slot in slots {
        for run in runs(records, &steps, slot) {
            alternate(&mut steps, slot, &run[..run.len() / 2 * 2], &mut scratch);
        }
    }
    steps.into_iter().flat_map(|(step, before)| before.into_iter().chain(step)).collect()
}

fn copy_back(action: &Action) -> Option<&Record> {
    if let Action::Extra(copy) = action { Some(copy) } else { None }
}

fn action(steps: &[Edited], at: usize) -> Option<&Action> {
    steps[at].0.as_ref().map(|(action, _)| action)
}

/// The copies back into `slot`, in series that have one target, and between which only fused kernels
/// read the slot and nothing else writes it.
fn runs(records: &[Record], steps: &[Edited], slot: u16) -> Vec<Vec<usize>> {
    let target = |at: usize| {
        let copy = action(steps, at).and_then(copy_back)?;
        // Complex numbers and their real parts differ in nothing but their size.
        let Port { slot, address, kind, .. } = copy.ports[1];
        Some((slot, address, kind.bytes(), Vec::from_iter(copy.moves(1))))
    };
    let uses = |ports: &[Port]| ports.iter().any(|port| port.has_storage() && port.slot == slot);
    let mut runs: Vec<Vec<usize>> = vec![Vec::new()];
    for at in 0..steps.len() {
        let run = runs.last_mut().expect("there is always a last");
        match action(steps, at) {
            Some(Action::Extra(copy)) if uses(&copy.ports) => match run.first() {
                Some(&first) if target(first) != target(at) => runs.push(vec![at]),
                _ => run.push(at),
            },
            Some(Action::Fused(fusion)) if uses(&fusion.ports[fusion.inputs()..]) => {
                runs.push(Vec::new())
            }
            Some(Action::Alone(record)) if uses(&records[*record].ports) => runs.push(Vec::new()),
            Some(Action::Passes(plan)) if uses(&plan.ports) => runs.push(Vec::new()),
            _ => {}
        }
    }
    runs.retain(|run| run.len() >= 2);
    runs
}

/// `copies` are an even number of a run. Each follows the kernel that it belongs to.
fn alternate(
    steps: &mut [Edited],
    slot: u16,
    copies: &[usize],
    scratch: &mut impl FnMut(usize) -> u16,
) {
    let model =
        action(steps, copies[0]).and_then(copy_back).expect("a run is made of copies").clone();
    let mut hull: Range<usize> = model.span(1).0;
    for at in copies[0] - 1..copies[copies.len() - 1] {
        let Some(Action::Fused(fusion)) = action(steps, at) else { continue };
        for port in fusion
            .ports
            .iter()
            .enumerate()
            .filter(|(_, port)| port.has_storage() && port.slot == slot)
        {
            let (bytes, _) = usage(port, fusion.nest.axes(), fusion.inputs());
            hull = hull.start.min(bytes.start)..hull.end.max(bytes.end);
        }
    }
    let (target, size) = (model.ports[1], model.ports[1].kind.bytes());
    hull.start -= hull.start % ALIGNMENT as usize;
    // The shadow must not cost much more than the scratch memory that it replaces, nor end inside
    // a complex element.
    if hull.len() as u64 > 2 * volume(&model.axes) * size as u64 || !hull.len().is_multiple_of(size)
    {
        return;
    }
    let shadow = scratch(hull.len());
    let in_shadow =
        |port: Port| Port { slot: shadow, address: port.address - hull.start as u64, ..port };
    let all = Port { address: hull.start as u64, ..target };
    let axes =
        smallvec![Axis { len: (hull.len() / size) as u64, strides: smallvec![size as i64; 2] }];
    let fill = Record { ports: smallvec![all, in_shadow(all)], axes, ..model.clone() };
    steps[copies[0] - 1].1 =
        Some((Action::Extra(Box::new(fill)), "assign, into a second buffer".into()));

    for pair in copies.chunks(2) {
        for (at, (step, _)) in steps.iter_mut().enumerate().take(pair[1]).skip(pair[0] - 1) {
            let Some((Action::Fused(fusion), _)) = step else { continue };
            let (inputs, is_first) = (fusion.inputs(), at + 1 == pair[0]);
            for port in fusion.ports[..inputs]
                .iter_mut()
                .filter(|port| !is_first && port.has_storage() && port.slot == slot)
            {
                *port = in_shadow(*port);
            }
            if let (true, Nest::Map(axes)) = (is_first || at + 1 == pair[1], &mut fusion.nest) {
                fusion.ports[inputs] = if is_first { in_shadow(target) } else { target };
                axes.iter_mut()
                    .zip(&model.axes)
                    .for_each(|(axis, of)| axis.strides[inputs] = of.strides[1]);
            }
        }
        pair.iter().for_each(|&copy| steps[copy].0 = None);
    }
}

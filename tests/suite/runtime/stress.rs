//! Random work from eight threads on eight streams, against a sequential model.
//!
//! A thread locks the models of the arrays that it uses only while it queues the work. That fixes
//! an order for the model and waits for nothing on the device, which is the runtime's job.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use cuprum::{Array, Device, Graph, Result, Stream, s};
use fastrand::Rng;

use super::{copied, fill, filled, mix};
use crate::support::on_each_device;

const THREADS: usize = 8;
const STREAMS: usize = 8;
const ARRAYS: usize = 24;
const GRAPHS: usize = 6;
const LEN: usize = 96;

/// An array, and what it must hold once everything queued so far has run.
struct Modelled {
    array: Array<u32>,
    model: Mutex<Vec<u32>>,
}

type Model<'a> = MutexGuard<'a, Vec<u32>>;

impl Modelled {
    fn new(rng: &mut Rng) -> Result<Arc<Self>> {
        let value = rng.u32(..);
        let (array, value) = match rng.u8(..5) {
            0 => (Array::mapped([LEN])?, 0),
            1 => (Array::empty([LEN])?, 0),
            2 => (Array::from_slice(&[value; LEN])?, value),
            _ => (filled(LEN, value, delay(rng))?, value),
        };
        Ok(Arc::new(Self { array, model: Mutex::new(vec![value; LEN]) }))
    }

    fn part(&self, range: &Range<usize>) -> Result<Array<u32>> {
        self.array.slice(s![range.clone()])
    }

    fn check(&self, range: Range<usize>) -> Result<()> {
        let model = self.model.lock().unwrap();
        assert_eq!(self.part(&range)?.to_vec()?, model[range], "an array differs from its model");
        Ok(())
    }
}

/// Locks two models, in an order that all threads agree on.
fn lock_both<'a>(a: &'a Modelled, b: &'a Modelled) -> (Model<'a>, Model<'a>) {
    if std::ptr::from_ref(a) < b {
        (a.model.lock().unwrap(), b.model.lock().unwrap())
    } else {
        let (b, a) = lock_both(b, a);
        (a, b)
    }
}

/// One launch in eight lags far behind the host.
fn delay(rng: &mut Rng) -> u32 {
    if rng.u8(..8) == 0 { rng.u32(50..250) } else { 0 }
}

/// `to = to * factor + from` on a range of each, by one of several routes.
#[derive(Clone)]
struct Step {
    to: (Arc<Modelled>, Range<usize>),
    from: (Arc<Modelled>, Range<usize>),
    factor: u32,
}

impl Step {
    /// Runs `queue`, which must queue this step, and takes the step in the model.
    fn apply(&self, queue: impl FnOnce() -> Result<()>) -> Result<()> {
        let (mut to, from) = lock_both(&self.to.0, &self.from.0);
        for (to, from) in to[self.to.1.clone()].iter_mut().zip(&from[self.from.1.clone()]) {
            *to = to.wrapping_mul(self.factor).wrapping_add(*from);
        }
        queue()
    }
}

struct Captured {
    graph: Graph,
    step: Step,
}

struct World {
    streams: Vec<Stream>,
    arrays: Vec<Mutex<Arc<Modelled>>>,
    graphs: Vec<Mutex<Option<Arc<Captured>>>>,
    built_ins: bool,
}

impl World {
    fn stream(&self, rng: &mut Rng) -> &Stream {
        &self.streams[rng.usize(..STREAMS)]
    }

    fn some_of(&self, slot: usize, len: usize, rng: &mut Rng) -> (Arc<Modelled>, Range<usize>) {
        let start = rng.usize(..=LEN - len);
        (self.arrays[slot % ARRAYS].lock().unwrap().clone(), start..start + len)
    }

    /// Queues or captures `step`.
    fn queue(&self, step: &Step, rng: &mut Rng) -> Result<()> {
        let (mut to, from) = (step.to.0.part(&step.to.1)?, step.from.0.part(&step.from.1)?);
        match rng.u8(..5) {
            0 if self.built_ins => to.assign(to.try_mul(step.factor)?.try_add(&from)?),
            1 => {
                let temporary = self.stream(rng).scope(|| copied(&from, delay(rng)))?;
                mix(&to, step.factor, &temporary, delay(rng))
            }
            2 => {
                let mut pinned = Array::pinned([to.len()])?;
                pinned.copy_from(&copied(&from, 0)?)?;
                let back = self.stream(rng).scope(|| pinned.to(&to.device()))?;
                mix(&to, step.factor, &back, delay(rng))
            }
            _ => mix(&to, step.factor, &from, delay(rng)),
        }
    }

    fn act(&self, rng: &mut Rng) -> Result<()> {
        let (slot, len) = (rng.usize(..ARRAYS), if rng.bool() { LEN } else { rng.usize(1..LEN) });
        let (to, from) =
            (self.some_of(slot, len, rng), self.some_of(slot + rng.usize(1..ARRAYS), len, rng));
        let (step, graph) =
            (Step { to, from, factor: rng.u32(..) | 1 }, &self.graphs[rng.usize(..GRAPHS)]);
        let ((target, range), value) = (&step.to, rng.u32(..));
        match rng.u8(..100) {
            0..60 => step.apply(|| self.queue(&step, rng)),
            60..68 => {
                let mut model = target.model.lock().unwrap();
                model[range.clone()].fill(value);
                let mut part = target.part(range)?;
                if rng.bool() {
                    fill(&part, value, delay(rng))
                } else {
                    part.copy_from_slice(&model[range.clone()])
                }
            }
            68..70 => {
                let (mut model, mut part) = (target.model.lock().unwrap(), target.part(range)?);
                match part.host_mut() {
                    Ok(mut guard) => {
                        assert_eq!(*guard, model[range.clone()], "a guard differs from its model");
                        guard.reverse();
                        model[range.clone()].reverse();
                    }
                    Err(error) => assert!(error.to_string().contains("cannot reach"), "{error}"),
                }
                Ok(())
            }
            70..76 => target.check(range.clone()),
            76..84 => Modelled::new(rng).map(|new| *self.arrays[slot].lock().unwrap() = new),
            84..87 => {
                let (new, ()) = Graph::capture(|| self.queue(&step, rng))?;
                *graph.lock().unwrap() = Some(Arc::new(Captured { graph: new, step }));
                Ok(())
            }
            87..99 => {
                let captured = graph.lock().unwrap().clone();
                captured.map_or(Ok(()), |captured| captured.step.apply(|| captured.graph.launch()))
            }
            _ => Stream::new()?.scope(|| step.apply(|| self.queue(&step, rng))),
        }
    }
}

/// Without `built_ins` it launches only the kernels that the mock driver carries out.
pub fn run(operations: usize, built_ins: bool) -> Result<()> {
    let mut rng = Rng::with_seed(0);
    let world = &World {
        streams: (0..STREAMS as u32)
            .map(|i| Stream::with_priority(i % 3))
            .collect::<Result<_>>()?,
        arrays: (0..ARRAYS)
            .map(|_| Modelled::new(&mut rng).map(Mutex::new))
            .collect::<Result<_>>()?,
        graphs: (0..GRAPHS).map(|_| Mutex::default()).collect(),
        built_ins,
    };
    let work = |mut rng: Rng| {
        (0..operations / THREADS)
            .try_for_each(|_| world.stream(&mut rng).scope(|| world.act(&mut rng)))
    };
    std::thread::scope(|scope| {
        let seeds = std::iter::repeat_with(|| rng.fork()).take(THREADS);
        let threads: Vec<_> = seeds.map(|rng| scope.spawn(move || work(rng))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })?;
    world.arrays.iter().try_for_each(|slot| slot.lock().unwrap().check(0..LEN))
}

#[test]
fn random_work_matches_a_sequential_model() {
    on_each_device(|| run(if Device::current()?.is_cpu() { 10_000 } else { 100_000 }, true));
}

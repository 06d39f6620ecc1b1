//! Rows that time what it costs to start work.

use std::cell::Cell;

use anyhow::{Context, Result};
use cuprum::interop::Lent;
use cuprum::{Array, Graph, ops, unfused};

use super::rig::{Amount, Measurement, Rig, batch_of, verify, verify_all_written};
use crate::baseline::Driver;
use crate::data;
use crate::graphs::Stages;
use crate::timing::{self, Clock, repeat};

/// A graph with a kernel for each operation of `work`.
fn capture_unfused<R>(work: impl FnOnce() -> cuprum::Result<R>) -> Result<(Graph, R)> {
    Ok(unfused(|| Graph::capture(work))?)
}

/// An addition into a new array, and the bare launch of the same kernel.
pub struct SmallAdd {
    a: Array<f32>,
    b: Array<f32>,
    /// Holds the bare launch's kernel and parameters.
    graph: Graph,
    bare_sum: Array<f32>,
}

impl SmallAdd {
    pub fn new(len: usize) -> Result<Self> {
        let (a, b) = (data::signed::<f32>(&[len], 1)?, data::signed(&[len], 2)?);
        let mut bare_sum = Array::zeros([len])?;
        let (graph, ()) = capture_unfused(|| ops::add_into(&mut bare_sum, &a, &b))?;
        Ok(Self { a, b, graph, bare_sum })
    }

    pub fn ours(&self) -> Result<Array<f32>> {
        Ok(self.a.try_add(&self.b)?)
    }

    pub fn bare(&self, driver: &Driver, count: usize) -> Result<()> {
        let lent = [Lent::write(&self.bare_sum), Lent::read(&self.a), Lent::read(&self.b)];
        // SAFETY: the kernel touches these three arrays, on the current stream.
        unsafe { driver.launch(&[&self.graph], &lent, count) }
    }

    pub fn verify(mut self, launched_bare: bool) -> Result<()> {
        if launched_bare {
            self.verify_sum(&self.bare_sum).context("the bare launch")?;
        }
        // The result cannot be poisoned, so new inputs make whatever the pool still holds wrong.
        self.a.assign(&data::signed(self.b.shape(), 3)?)?;
        self.verify_sum(&timing::once(|| self.a.try_add(&self.b))?)
    }

    fn verify_sum(&self, sum: &Array<f32>) -> Result<()> {
        let (a, b) = (self.a.to_vec()?, self.b.to_vec()?);
        let expected: Vec<f32> = a.iter().zip(b).map(|(a, b)| a + b).collect();
        verify!(sum.to_vec()? == expected, "the sum differs from the host's");
        Ok(())
    }
}

pub fn add(rig: &Rig, len: usize) -> Result<Measurement> {
    let add = SmallAdd::new(len)?;
    let bare = batch_of(rig.driver(), |driver, count| add.bare(driver, count));
    let measurement = rig.race(Clock::Wall, Amount::Latency, repeat(|| add.ours()), bare)?;
    add.verify(measurement.baseline.is_ok()).map(|()| measurement)
}

fn verify_result(stages: &Stages, out: &Array<f32>) -> Result<()> {
    let wrong = stages.mismatches(out)?;
    verify!(wrong == 0, "{wrong} elements differ from the host's");
    Ok(())
}

fn verify_replay(graph: &Graph, stages: &Stages, out: &Array<f32>) -> Result<()> {
    stages.poison()?;
    data::poison(out)?;
    graph.launch()?;
    verify_result(stages, out)
}

/// `graph`, which computes `stages` into `out`, against the driver's launch of it.
fn against_driver(
    rig: &Rig,
    graph: &Graph,
    stages: &Stages,
    out: &Array<f32>,
) -> Result<Measurement> {
    let lent: Vec<_> = stages.arrays().chain([out]).map(Lent::write).collect();
    // SAFETY: only the graph can reach its other arrays, and everything runs on the current stream.
    let bare =
        batch_of(rig.driver(), |driver, count| unsafe { driver.replay(graph, &lent, count) });
    let measurement =
        rig.race(Clock::Wall, Amount::Latency, repeat(|| Ok(graph.launch()?)), bare)?;
    verify_replay(graph, stages, out).map(|()| measurement)
}

/// Three captured stages that write into existing arrays.
pub fn replay(rig: &Rig, len: usize) -> Result<Measurement> {
    let mut stages = Stages::pipeline(len)?;
    let (graph, ()) = capture_unfused(|| stages.launch())?;
    against_driver(rig, &graph, &stages, stages.result())
}

/// The same three stages as a captured expression, with its temporaries.
pub fn expression(rig: &Rig, len: usize) -> Result<Measurement> {
    let stages = Stages::pipeline(len)?;
    let (graph, out) = capture_unfused(|| stages.expression())?;
    against_driver(rig, &graph, &stages, &out)
}

/// The expression as it is written, against bare launches of its three kernels.
pub fn fused(rig: &Rig, len: usize) -> Result<Measurement> {
    let mut stages = Stages::pipeline(len)?;
    let ([a, b, c], [mut r1, mut r2, mut r3]) = (stages.inputs(), stages.outputs().clone());
    // A graph for each, since the driver lists a graph's nodes in no promised order.
    let kernels = [
        &capture_unfused(|| ops::add_into(&mut r1, a, b))?.0,
        &capture_unfused(|| ops::mul_into(&mut r2, &r1, c))?.0,
        &capture_unfused(|| ops::sub_into(&mut r3, &r2, a))?.0,
    ];
    let lent: Vec<_> = stages.arrays().map(Lent::write).collect();
    // SAFETY: the kernels touch only these arrays, on the current stream.
    let bare =
        batch_of(rig.driver(), |driver, count| unsafe { driver.launch(&kernels, &lent, count) });
    let ours = repeat(|| Ok(stages.expression()?));
    let measurement = rig.race(Clock::Wall, Amount::Latency, ours, bare)?;
    drop(lent);

    if measurement.baseline.is_ok() {
        verify_result(&stages, stages.result()).context("the bare launches")?;
    }
    stages.fill(2)?;
    verify_result(&stages, &timing::once(|| stages.expression())?).map(|()| measurement)
}

/// The captured expression, against the driver's launch of a graph of its three kernels.
pub fn fused_graph(rig: &Rig, len: usize) -> Result<Measurement> {
    let mut stages = Stages::pipeline(len)?;
    let (three, ()) = capture_unfused(|| stages.launch())?;
    let (graph, out) = timing::capture_warm(|| stages.expression())?;
    let lent: Vec<_> = stages.arrays().map(Lent::write).collect();
    // SAFETY: the graph touches only these arrays, and runs only here, on the current stream.
    let bare =
        batch_of(rig.driver(), |driver, count| unsafe { driver.replay(&three, &lent, count) });
    let ours = repeat(|| Ok(graph.launch()?));
    let measurement = rig.race(Clock::Wall, Amount::Latency, ours, bare)?;

    if measurement.baseline.is_ok() {
        verify_result(&stages, stages.result()).context("the bare graph")?;
    }
    verify_replay(&graph, &stages, &out).map(|()| measurement)
}

/// The expression whose operations are the digits of `number` in base 4, and its value at `probe`.
fn numbered_expression(x: &Array<f32>, mut probe: f32, number: u32) -> Result<(Array<f32>, f32)> {
    let mut y = x.clone();
    for digit in 0..10 {
        (y, probe) = match number >> (2 * digit) & 3 {
            0 => (y + 0.5, probe + 0.5),
            1 => (y * 1.5, probe * 1.5),
            2 => (y - 0.25, probe - 0.25),
            _ => (y.abs()?, probe.abs()),
        };
    }
    Ok((y, probe))
}

/// Expressions that never come again, so that fusion can only cost, against the same ones unfused.
pub fn run_once(rig: &Rig, len: usize) -> Result<Measurement> {
    let (x, count) = (data::signed::<f32>(&[len], 1)?, Cell::new(0));
    let probe = x.get([0])?;
    let next = || numbered_expression(&x, probe, count.replace(count.get() + 1));
    let measurement =
        rig.race(Clock::Wall, Amount::Latency, repeat(next), Ok(repeat(|| unfused(next))))?;
    let (y, expected) = next()?;
    verify!(y.get([0])? == expected, "the first element differs from the host's");
    verify_all_written(&y).map(|()| measurement)
}

/// Three captured stages, against launching them one by one.
pub fn against_launches(rig: &Rig, len: usize) -> Result<Measurement> {
    let mut stages = Stages::pipeline(len)?;
    let (graph, ()) = capture_unfused(|| stages.launch())?;
    let (ours, launches) = (repeat(|| Ok(graph.launch()?)), repeat(|| Ok(stages.launch()?)));
    let measurement = rig.race(Clock::Wall, Amount::Latency, ours, Ok(launches))?;
    verify_replay(&graph, &stages, stages.result()).map(|()| measurement)
}

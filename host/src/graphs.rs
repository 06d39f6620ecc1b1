//! `cuprum graphs`: kernels launched one by one, beside one launch of their graph, and
//! beside the same expression fused.

use std::fmt::{self, Display};
use std::path::PathBuf;

use anyhow::Result;
use cuprum::{Array, Graph, map_into, ops};
use cuprum_kernels::demo;
use serde::Serialize;

use crate::device::{self, Description};
use crate::output::{self, Progress, Validation};
use crate::{data, positive, timing};
use cuprum::unfused;

pub const EXAMPLES: &str = "\
Examples:
  cuprum graphs
  cuprum graphs --elements 1000000 --iters 50
  cuprum graphs --chain 8 --dot chain.dot";

/// A generous bound on the host memory that a graph takes for one node.
const NODE_BYTES: f64 = 8192.0;

/// The iterations are timed in this many parts, so that the progress bar moves.
const PARTS: usize = 4;

#[derive(clap::Args)]
pub struct Args {
    /// The length of each f32 vector [default: 4096, or 262144 with --chain]
    #[arg(long, value_name = "N", value_parser = positive)]
    elements: Option<usize>,

    /// How often to run the kernels each way [default: 1000, or 100 with --chain]
    #[arg(long, value_name = "N", value_parser = positive)]
    iters: Option<usize>,

    /// Run a chain of this many vector additions instead of the three stages
    #[arg(long, value_name = "LENGTH", value_parser = positive)]
    chain: Option<usize>,

    /// Write the graph to this file, as text for Graphviz
    #[arg(long, value_name = "FILE")]
    dot: Option<PathBuf>,

    #[command(flatten)]
    options: device::Options,
}

/// Small kernels that each need the result of the one before.
pub struct Stages {
    /// The number of additions, or `None` for `(a + b) * c - a`.
    chain: Option<usize>,
    inputs: [Array<f32>; 3],
    /// The last holds the result.
    outputs: [Array<f32>; 3],
    expected: Vec<f32>,
}

impl Stages {
    pub fn pipeline(len: usize) -> Result<Self> {
        Self::new(len, None)
    }

    fn new(len: usize, chain: Option<usize>) -> Result<Self> {
        let zeros = || Array::zeros([len]);
        let three = || anyhow::Ok([zeros()?, zeros()?, zeros()?]);
        let mut stages = Self { chain, inputs: three()?, outputs: three()?, expected: Vec::new() };
        stages.fill(1).map(|()| stages)
    }

    /// Gives the inputs new values, and works out the result on the host.
    pub fn fill(&mut self, seed: u64) -> Result<()> {
        let mut values = [(); 3].map(|()| vec![0.0; self.result().len()]);
        for ((input, values), seed) in self.inputs.iter_mut().zip(&mut values).zip(3 * seed..) {
            data::fill(values, seed);
            input.copy_from_slice(values)?;
        }
        let [a, b, c] = values;
        let element = |((a, b), c): ((f32, f32), f32)| match self.chain {
            Some(additions) => (0..additions).fold(a, |sum, _| sum + b),
            None => (a + b) * c - a,
        };
        self.expected = a.into_iter().zip(b).zip(c).map(element).collect();
        Ok(())
    }

    /// The result as a user would write it, for the library to fuse.
    pub fn expression(&self) -> cuprum::Result<Array<f32>> {
        let [a, b, c] = &self.inputs;
        let mut sum = a.try_add(b)?;
        match self.chain {
            Some(additions) => (1..additions).try_for_each(|_| sum.try_add_assign(b)).map(|()| sum),
            None => sum.try_mul(c)?.try_sub(a),
        }
    }

    /// Starts each kernel once, as a kernel of its own.
    pub fn launch(&mut self) -> cuprum::Result<()> {
        unfused(|| self.operations())
    }

    fn operations(&mut self) -> cuprum::Result<()> {
        let ([a, b, c], [r1, r2, r3]) = (&self.inputs, &mut self.outputs);
        let Some(additions) = self.chain else {
            map_into(demo::vector_add, &mut *r1, (a, b))?;
            ops::mul_into(r2, &*r1, c)?;
            return ops::sub_into(r3, &*r2, a);
        };
        // Two buffers take turns, so that the last addition writes `r3`.
        let (mut to, mut from) = if additions % 2 == 1 { (r3, r2) } else { (r2, r3) };
        map_into(demo::vector_add, &mut *to, (a, b))?;
        for _ in 1..additions {
            (to, from) = (from, to);
            map_into(demo::vector_add, &mut *to, (&*from, b))?;
        }
        Ok(())
    }

    pub fn inputs(&self) -> &[Array<f32>; 3] {
        &self.inputs
    }

    pub fn outputs(&self) -> &[Array<f32>; 3] {
        &self.outputs
    }

    pub fn result(&self) -> &Array<f32> {
        &self.outputs[2]
    }

    /// Every array that the kernels touch.
    pub fn arrays(&self) -> impl Iterator<Item = &Array<f32>> {
        self.inputs.iter().chain(&self.outputs)
    }

    pub fn poison(&self) -> Result<()> {
        self.outputs.iter().try_for_each(data::poison)
    }

    /// How many elements of `found` differ from the host's result, which has the same roundings.
    pub fn mismatches(&self, found: &Array<f32>) -> Result<usize> {
        Ok(found.to_vec()?.iter().zip(&self.expected).filter(|(a, b)| a != b).count())
    }
}

/// The number of wrong elements after each phase.
#[derive(Serialize)]
struct Mismatches {
    launches: usize,
    graph: usize,
    new_inputs: usize,
}

/// The same work as one expression, which the library fuses.
#[derive(Serialize)]
struct Fused {
    kernels: usize,
    eager_seconds: f64,
    graph_seconds: f64,
    /// The wrong elements of both ways together.
    mismatches: usize,
}

#[derive(Serialize)]
struct Report {
    device: Description,
    elements: usize,
    iterations: usize,
    chain: Option<usize>,
    nodes: usize,
    capture_seconds: f64,
    launches_seconds: f64,
    graph_seconds: f64,
    speedup: f64,
    mismatches: Mismatches,
    fused: Fused,
    validation: Validation,
}

/// The wall time of one of `iterations` calls of `once`, after a warm-up.
fn time_each<R>(
    progress: &Progress,
    name: &str,
    iterations: usize,
    once: impl FnMut() -> Result<R>,
) -> Result<f64> {
    let mut batch = timing::repeat(once);
    timing::warm_up(&mut batch)?;
    let mut total = 0.0;
    for part in 0..PARTS {
        let count = iterations / PARTS + usize::from(part < iterations % PARTS);
        total += progress.step(name, || timing::wall(|| batch(count)))?;
    }
    Ok(total / iterations as f64)
}

fn time_fused(progress: &Progress, stages: &mut Stages, iterations: usize) -> Result<Fused> {
    let eager_seconds = time_each(progress, "fusing", iterations, || Ok(stages.expression()?))?;
    // The result cannot be poisoned, so new inputs make whatever the pool still holds wrong.
    stages.fill(3)?;
    let after_eager = stages.mismatches(&timing::once(|| stages.expression())?)?;

    let (graph, out) = timing::capture_warm(|| stages.expression())?;
    let graph_seconds = time_each(progress, "replaying", iterations, || Ok(graph.launch()?))?;
    data::poison(&out)?;
    graph.launch()?;
    let mismatches = after_eager + stages.mismatches(&out)?;
    Ok(Fused { kernels: graph.kernel_count(), eager_seconds, graph_seconds, mismatches })
}

pub fn run(args: &Args) -> Result<Validation> {
    let (device, chain) = (args.options.select()?, args.chain);
    let (elements, iterations) = if chain.is_some() { (1 << 18, 100) } else { (4096, 1000) };
    let (elements, iterations) =
        (args.elements.unwrap_or(elements), args.iters.unwrap_or(iterations));
    let (vector, kernels) = (elements as f64 * size_of::<f32>() as f64, chain.unwrap_or(3));
    let work = format!("a graph of {kernels} kernels on {elements} elements");
    device::ensure_room(&work, 9.0 * vector, 5.0 * vector + 2.0 * kernels as f64 * NODE_BYTES)?;
    args.dot.iter().try_for_each(|path| output::ensure_writable(path))?;

    let progress = Progress::new(4 * PARTS);
    let mut stages = Stages::new(elements, chain)?;
    stages.poison()?;
    let launches_seconds = time_each(&progress, "launching", iterations, || Ok(stages.launch()?))?;
    let after_launches = stages.mismatches(stages.result())?;

    let start = std::time::Instant::now();
    let (graph, ()) = unfused(|| Graph::capture(|| stages.launch()))?;
    let capture_seconds = start.elapsed().as_secs_f64();
    stages.poison()?;
    let graph_seconds = time_each(&progress, "replaying", iterations, || Ok(graph.launch()?))?;
    let after_graph = stages.mismatches(stages.result())?;

    stages.fill(2)?;
    stages.poison()?;
    graph.launch()?;
    let new_inputs = stages.mismatches(stages.result())?;
    let fused = time_fused(&progress, &mut stages, iterations)?;
    drop(progress);

    args.dot.iter().try_for_each(|path| output::write_file(path, &graph.to_dot()))?;
    let report = Report {
        device,
        elements,
        iterations,
        chain,
        nodes: graph.node_count(),
        capture_seconds,
        launches_seconds,
        graph_seconds,
        speedup: launches_seconds / graph_seconds,
        mismatches: Mismatches { launches: after_launches, graph: after_graph, new_inputs },
        validation: Validation::of(
            after_launches + after_graph + new_inputs + fused.mismatches == 0,
        ),
        fused,
    };
    output::report(&report, args.options.json)?;
    Ok(report.validation)
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { device, elements, iterations, nodes, speedup, mismatches, fused, .. } = self;
        let work = match self.chain {
            Some(additions) => format!("A chain of vector additions, {additions} long,"),
            None => "r3 = (a + b) * c - a as three kernels".into(),
        };
        let verdict = |wrong: usize| match wrong {
            0 => "correct".to_owned(),
            _ => format!("{wrong} WRONG elements"),
        };
        let capture = output::seconds(self.capture_seconds);
        writeln!(f, "{device}\n{work} on {elements} f32 elements, {iterations} iterations")?;
        writeln!(f, "Graph nodes: {nodes}, captured, instantiated and uploaded in {capture}")?;
        for (way, seconds, wrong) in [
            ("individual launches", self.launches_seconds, mismatches.launches),
            ("graph replay", self.graph_seconds, mismatches.graph),
        ] {
            writeln!(f, "  {way:20} {:9.2} µs per iteration, {}", seconds * 1e6, verdict(wrong))?;
        }
        writeln!(f, "Speed-up of the graph: {speedup:.2}x")?;
        writeln!(f, "The same graph on new inputs: {}", verdict(mismatches.new_inputs))?;
        let (kernels, checked) = (fused.kernels, verdict(fused.mismatches));
        writeln!(f, "The same work as one expression, fused: {checked}; kernels: {kernels}")?;
        for (way, seconds) in
            [("eager", fused.eager_seconds), ("graph replay", fused.graph_seconds)]
        {
            writeln!(f, "  {way:20} {:9.2} µs per iteration", seconds * 1e6)?;
        }
        write!(f, "{}", self.validation)
    }
}

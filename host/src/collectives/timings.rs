//! Timing the collectives. All ranks must repeat a call equally often, so the count is given.

use std::time::Instant;

use cuprum::{Array, Communicator, Graph, Result, Stream};
use serde::Serialize;

#[derive(Serialize)]
pub struct Timing {
    pub name: &'static str,
    /// Of the call's largest array.
    pub bytes: usize,
    /// Of one call, on the slowest rank.
    pub seconds: f64,
    /// What each rank would have to send in that time, in a ring.
    pub bus_bytes_per_second: Option<f64>,
}

pub fn measure(world: &Communicator, elements: usize, iterations: usize) -> Result<Vec<Timing>> {
    let (rank, size, stream) = (world.rank(), world.size(), Stream::current()?);
    let whole = Array::<f32>::zeros([size, elements.div_ceil(size)])?;
    let (part, received) = (Array::<f32>::zeros([whole.shape()[1]])?, whole.copy()?);
    let one = Array::<f32>::zeros([])?;
    let (graph, ()) = Graph::capture(|| world.all_sum(&mut one.clone()))?;

    let time = |name, array: &Array<f32>, share: f64, call: &dyn Fn() -> Result<()>| {
        call()?;
        world.barrier()?;
        let start = Instant::now();
        (0..iterations).try_for_each(|_| call())?;
        stream.synchronize()?;
        let mut slowest = Array::full([], start.elapsed().as_secs_f64() / iterations as f64)?;
        world.all_max(&mut slowest)?;
        let (bytes, seconds) = (array.len() * size_of::<f32>(), slowest.item()?);
        let rate = (share > 0.0 && size > 1).then(|| share * bytes as f64 / seconds);
        Ok(Timing { name, bytes, seconds, bus_bytes_per_second: rate })
    };
    let pass_on = || {
        world.group(|group| {
            group.send(&whole, (rank + 1) % size);
            group.receive(&mut received.clone(), (rank + size - 1) % size);
            Ok(())
        })
    };
    let others = (size - 1) as f64 / size as f64;
    Ok(vec![
        time("all_sum", &whole, 2.0 * others, &|| world.all_sum(&mut whole.clone()))?,
        time("broadcast", &whole, 1.0, &|| world.broadcast(&mut whole.clone(), 0))?,
        time("all_gather", &whole, others, &|| world.all_gather(&part).map(drop))?,
        time("reduce_scatter_sum", &whole, others, &|| world.reduce_scatter_sum(&whole).map(drop))?,
        time("send and receive", &whole, 1.0, &pass_on)?,
        time("all_sum of one", &one, 0.0, &|| world.all_sum(&mut one.clone()))?,
        time("the same as a graph", &one, 0.0, &|| graph.launch())?,
        time("barrier", &one, 0.0, &|| world.barrier())?,
    ])
}

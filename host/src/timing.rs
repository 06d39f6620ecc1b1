//! Timing rivals fairly: warm up, take turns, and keep the medians.

use std::time::Instant;

use anyhow::Result;
use cuprum::{__await_compiles, Device, Event, Graph, Stream};

/// Long enough to drown the clocks' resolution and the cost of one synchronise.
const BATCH_SECONDS: f64 = 8e-3;

/// The fewest and the most batches of each rival.
const ROUNDS: (usize, usize) = (3, 15);

/// Work that starts itself a given number of times, back to back.
pub type Batch<'a> = Box<dyn FnMut(usize) -> Result<()> + 'a>;

/// The batch that repeats `work`. Each repetition is flushed while its result is alive, or the
/// library would merge the repetitions, and skip the results that nobody reads.
pub fn repeat<'a, R>(mut work: impl FnMut() -> Result<R> + 'a) -> Batch<'a> {
    Box::new(move |count| {
        let stream = Stream::current()?;
        (0..count).try_for_each(|_| {
            let _result = work()?;
            Ok(stream.flush()?)
        })
    })
}

/// One repetition, fused with nothing before or after it, so that it runs the timed kernels.
pub fn once<R>(work: impl FnOnce() -> cuprum::Result<R>) -> Result<R> {
    let stream = Stream::current()?;
    stream.flush()?;
    let result = work()?;
    stream.flush()?;
    Ok(result)
}

/// Fills the pools, and gets the fused kernels compiled, which happens in the background.
pub fn warm_up(batch: &mut Batch<'_>) -> Result<()> {
    // The first run may be fused with the work that makes its inputs, and so need other kernels.
    // The next ones are seen, and then compiled.
    for _ in 0..3 {
        batch(1)?;
        __await_compiles();
    }
    batch(1)
}

/// Captures `work` once its fused kernels are compiled.
pub fn capture_warm<R>(work: impl Fn() -> cuprum::Result<R>) -> Result<(Graph, R)> {
    once(|| Graph::capture(&work)?.0.launch())?;
    __await_compiles();
    Ok(Graph::capture(work)?)
}

#[derive(Clone, Copy, Debug)]
pub enum Clock {
    /// Events on the current stream, with the host running ahead.
    Device,
    /// The host's clock, from an idle device to an idle device.
    Wall,
}

/// The time of one repetition.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timing {
    /// The median of the batches.
    pub seconds: f64,
    /// Half the distance between their quartiles, as a fraction of the median.
    pub spread: f64,
}

impl Timing {
    pub fn of(mut samples: Vec<f64>) -> Self {
        samples.sort_by(f64::total_cmp);
        let quantile = |fraction: f64| {
            let at = fraction * (samples.len() - 1) as f64;
            let (low, high) = (samples[at.floor() as usize], samples[at.ceil() as usize]);
            low + (high - low) * at.fract()
        };
        let seconds = quantile(0.5);
        Self { seconds, spread: (quantile(0.75) - quantile(0.25)) / (2.0 * seconds) }
    }
}

/// The wall time of `work` and of all that it queues.
pub fn wall(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let device = Device::current()?;
    device.synchronize()?;
    let start = Instant::now();
    work()?;
    device.synchronize()?;
    Ok(start.elapsed().as_secs_f64())
}

/// Times each of `rivals`, in about `budget` seconds for all of them.
pub fn compare(clock: Clock, budget: f64, rivals: &mut [Batch<'_>]) -> Result<Vec<Timing>> {
    // The driver queues only about a thousand launches before it makes the host wait.
    let most = if matches!(clock, Clock::Device) { 200 } else { 1000 };
    let batch_seconds = BATCH_SECONDS.min(budget / 16.0);
    let (mut counts, mut round_seconds) = (Vec::new(), 0.0);
    for rival in rivals.iter_mut() {
        warm_up(rival)?;
        let once = wall(|| rival(1))?;
        let count = ((batch_seconds / once) as usize).clamp(1, most);
        round_seconds += once * count as f64;
        counts.push(count);
    }
    let rounds = ((budget / round_seconds) as usize).clamp(ROUNDS.0, ROUNDS.1);
    let turns: Vec<usize> = (0..rounds).flat_map(|_| 0..rivals.len()).collect();

    let batches: Vec<f64> = match clock {
        Clock::Wall => {
            turns.iter().map(|&i| wall(|| rivals[i](counts[i]))).collect::<Result<_>>()?
        }
        Clock::Device => {
            // An untimed batch keeps the device busy while the first timed one is queued.
            let last = rivals.len() - 1;
            rivals[last](counts[last])?;
            let mut marks = vec![Event::record()?];
            for &i in &turns {
                rivals[i](counts[i])?;
                marks.push(Event::record()?);
            }
            let between = |pair: &[Event]| Ok(pair[1].elapsed_since(&pair[0])?.as_secs_f64());
            marks.windows(2).map(between).collect::<Result<_>>()?
        }
    };
    let timing = |(i, &count): (usize, &usize)| {
        let own = batches.iter().skip(i).step_by(counts.len());
        Timing::of(own.map(|seconds| seconds / count as f64).collect())
    };
    Ok(counts.iter().enumerate().map(timing).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outlier_moves_neither_the_median_nor_the_spread() {
        let timing = Timing::of(vec![5.0, 900.0, 3.0, 4.0, 2.0]);
        assert_eq!(timing, Timing { seconds: 4.0, spread: 0.25 });
    }
}

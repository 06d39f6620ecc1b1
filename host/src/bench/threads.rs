//! The row in which many threads launch at once.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use anyhow::{Context, Result};
use cuprum::{Device, Stream};

use super::launch::SmallAdd;
use super::rig::{Amount, Measurement, Rig, batch_of};
use crate::baseline::Driver;
use crate::timing::{Clock, repeat};

/// Each thread's additions in one repetition: enough to drown the cost of waking it.
const ADDITIONS: usize = 256;

/// A number of additions, as bare launches if there is a driver.
type Order<'a> = (Option<&'a Driver>, usize);

/// Carries out orders on a stream and arrays of its own, and then checks its results.
fn serve(device: Device, len: usize, orders: Receiver<Order<'_>>, done: Sender<()>) -> Result<()> {
    device.scope(Stream::new)?.scope(|| {
        let (add, mut launched_bare) = (SmallAdd::new(len)?, false);
        for (driver, count) in orders {
            match driver {
                Some(driver) => add.bare(driver, count)?,
                None => repeat(|| add.ours())(count)?,
            }
            launched_bare |= driver.is_some();
            done.send(())?;
        }
        add.verify(launched_bare)
    })
}

/// Additions from `threads` threads, against bare launches from the same threads. The time is the
/// wall time over the number of additions by all of them.
pub fn add(rig: &Rig, threads: usize, len: usize) -> Result<Measurement> {
    let device = Device::current()?;
    let mut measurement = thread::scope(|scope| {
        let start = |_| {
            let ((order, orders), (done, reply)) = (mpsc::channel(), mpsc::channel());
            ((order, reply), scope.spawn(move || serve(device, len, orders, done)))
        };
        let (channels, workers): (Vec<_>, Vec<_>) = (0..threads).map(start).unzip();
        let run = |driver, count: usize| {
            let sent = channels.iter().all(|(to, _)| to.send((driver, count * ADDITIONS)).is_ok());
            let done = sent && channels.iter().all(|(_, reply)| reply.recv().is_ok());
            done.then_some(()).context("a thread has stopped")
        };
        let bare = batch_of(rig.driver(), |driver, count| run(Some(driver), count));
        let outcome = rig.race(Clock::Wall, Amount::Latency, Box::new(|n| run(None, n)), bare);

        // The replies stay open, so that a thread which is still at work has no error of its own.
        let (orders, _replies): (Vec<_>, Vec<_>) = channels.into_iter().unzip();
        drop(orders);
        for worker in workers {
            worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        }
        outcome
    })?;
    for timing in [&mut measurement.ours].into_iter().chain(&mut measurement.baseline) {
        timing.seconds /= (threads * ADDITIONS) as f64;
    }
    Ok(measurement)
}

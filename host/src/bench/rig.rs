//! What all rows share: the baselines, the race against them, and the verdict on a result.

use std::cell::{Cell, OnceCell};
use std::fmt::{self, Display};

use anyhow::{Result, anyhow};
use cuprum::{Array, Device, Element};

use super::rows::Row;
use crate::baseline::{Cublas, Cufft, Driver};
use crate::timing::{self, Batch, Clock, Timing, repeat};

/// The seeds of the inputs on which work that makes its own result is timed, and then checked.
pub const TIMED: u64 = 100;
pub const CHECKED: u64 = 200;

/// What one repetition gets done.
#[derive(Clone, Copy, Debug)]
pub enum Amount {
    /// Read plus written.
    Bytes(usize),
    Flops(f64),
    /// Too little, or too mixed, for a rate to mean anything.
    Latency,
}

pub struct Measurement {
    pub ours: Timing,
    /// Or why there is no baseline here.
    pub baseline: Result<Timing>,
    pub amount: Amount,
}

/// The error of a row that ran, and computed something else than it should.
#[derive(Debug)]
pub struct Wrong(pub String);

impl Display for Wrong {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Wrong {}

/// Returns a [`Wrong`] unless the condition holds.
macro_rules! verify {
    ($condition:expr, $($message:tt)*) => {{
        let holds: bool = $condition;
        if !holds {
            return Err($crate::bench::rig::Wrong(format!($($message)*)).into());
        }
    }};
}
pub(super) use verify;

/// Fails if any poison is left in `out`. Samples alone would overlook a small gap.
pub fn verify_all_written<T: Element>(out: &Array<T>) -> Result<()> {
    verify!(!out.max()?.item()?.is_nan(), "some elements are NaN, or were never written");
    Ok(())
}

/// Loads each baseline when a row first needs it.
#[derive(Default)]
pub struct Rig {
    driver: OnceCell<Result<Driver>>,
    cublas: OnceCell<Result<Cublas>>,
    cufft: OnceCell<Result<Cufft>>,
    /// The seconds that the current row may spend on timing.
    budget: Cell<f64>,
}

fn baseline<T>(slot: &OnceCell<Result<T>>, load: fn() -> Result<T>) -> Result<&T> {
    let loaded = slot.get_or_init(|| match Device::current()?.is_cpu() {
        true => Err(anyhow!("the baseline needs a GPU")),
        false => load(),
    });
    loaded.as_ref().map_err(|cause| anyhow!("{cause}"))
}

impl Rig {
    pub fn driver(&self) -> Result<&Driver> {
        baseline(&self.driver, Driver::load)
    }

    pub fn cublas(&self) -> Result<&Cublas> {
        baseline(&self.cublas, Cublas::load)
    }

    pub fn cufft(&self) -> Result<&Cufft> {
        baseline(&self.cufft, Cufft::load)
    }

    /// The version of cuBLAS, if a row has used it.
    pub fn cublas_version(&self) -> Option<String> {
        Some(self.cublas.get()?.as_ref().ok()?.version.clone())
    }

    pub fn run(&self, row: &Row) -> Result<Measurement> {
        // Rows of many sizes would otherwise leave the pool all the memory, and cuBLAS none.
        let device = Device::current()?;
        let usage = device.memory_usage()?;
        if usage.free.is_some_and(|free| usage.cached > free) {
            device.trim_memory()?;
        }
        self.budget.set(row.budget);
        (row.work)(self)
    }

    /// Times `ours` in turns with `baseline`, or alone if that is missing.
    pub fn race<'a>(
        &self,
        clock: Clock,
        amount: Amount,
        ours: Batch<'a>,
        baseline: Result<Batch<'a>>,
    ) -> Result<Measurement> {
        let mut rivals = vec![ours];
        let present = baseline.map(|baseline| rivals.push(baseline));
        let timings = timing::compare(clock, self.budget.get(), &mut rivals)?;
        Ok(Measurement { ours: timings[0], baseline: present.map(|()| timings[1]), amount })
    }

    /// Races `ours`, which must read and write `bytes` in all, with a copy that does the same.
    pub fn against_copy<R>(
        &self,
        clock: Clock,
        bytes: usize,
        ours: impl FnMut() -> Result<R>,
    ) -> Result<Measurement> {
        let len = bytes / 2 / size_of::<f32>();
        let (from, to) = (Array::random([len], 9)?, Array::empty([len])?);
        let copy = batch_of(self.driver(), |driver, count| driver.copy(&to, &from, count));
        self.race(clock, Amount::Bytes(bytes), repeat(ours), copy)
    }

    /// Times a row whose baseline is a peer's time, which comes from a file.
    pub fn alone<R>(&self, ours: impl FnMut() -> Result<R>) -> Result<Measurement> {
        let missing = anyhow!("--peers has no time for this row");
        self.race(Clock::Wall, Amount::Latency, repeat(ours), Err(missing))
    }
}

/// The batch in which `baseline`, if it is there, does `work`.
pub fn batch_of<'a, O: Copy + 'a>(
    baseline: Result<O>,
    mut work: impl FnMut(O, usize) -> Result<()> + 'a,
) -> Result<Batch<'a>> {
    baseline.map(|baseline| Box::new(move |count| work(baseline, count)) as Batch<'a>)
}

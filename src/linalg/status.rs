//! Failures that kernels leave on the device, and the errors that are made from them.

use std::cell::RefCell;
use std::fmt;

use cuprum_kernels::linalg::{Failure, StatusWords};

use crate::array::{Shape, Untyped, broadcast_shapes};
use crate::error::{ensure, error};
use crate::runtime::{Access, capture, restoring};
use crate::{Array, DType, Device, Result};

thread_local! {
    /// The reports of the innermost [`with_status`].
    static KEPT: RefCell<Option<Vec<Report>>> = const { RefCell::new(None) };
}

/// Runs `body` with the checks of its factorisations and solves left on the device. They then do not
/// wait for it, and a graph can capture them. A matrix that fails gets an unspecified result, and
/// the others of its batch get theirs.
///
/// It applies to every call that this thread makes meanwhile, also within other people's functions:
/// there, `cholesky(&a).is_ok()` holds for any square `a`. Code that acts on a failure can wrap its
/// call in a `with_status` of its own, and [`check`](Status::check) that. The outer status never
/// learns of the calls within an inner one.
pub fn with_status<R>(body: impl FnOnce() -> Result<R>) -> Result<(R, Status)> {
    let before = KEPT.replace(Some(Vec::new()));
    restoring(|| Ok((body()?, Status(KEPT.take().unwrap_or_default()))), || KEPT.set(before))
}

/// Whether a call may wait for the device.
pub fn may_wait() -> bool {
    KEPT.with_borrow(Option::is_none) && !capture::is_active()
}

/// Which matrices failed in the calls within a [`with_status`]. If a graph captured those, each of
/// its launches writes this anew.
#[derive(Clone)]
#[must_use = "a failure shows only in the status"]
pub struct Status(Vec<Report>);

impl Status {
    /// Waits for the calls, and returns the error of the first that failed.
    pub fn check(&self) -> Result<()> {
        self.0.iter().try_for_each(Report::check)
    }

    /// For each matrix of the batch, whether any call failed on it. This does not wait. The batches of
    /// the matrices that the calls factored must broadcast together, and be on one device.
    pub fn failed(&self) -> Result<Array<bool>> {
        let Some((first, others)) = self.0.split_first() else { return Array::zeros([]) };
        others.iter().try_fold(first.failed()?, |failed, report| {
            ensure!(
                broadcast_shapes(failed.shape(), &report.batch).is_some(),
                Shape,
                "`Status::failed` cannot join the batch {:?} of `{}` to the batch {:?} of the calls before it; give them separate `with_status` calls, or use `check`",
                report.batch,
                report.operation,
                failed.shape()
            );
            failed.try_bitor(report.failed()?)
        })
    }
}

impl fmt::Debug for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let operations = Vec::from_iter(self.0.iter().map(|report| report.operation));
        f.debug_struct("Status").field("operations", &operations).finish_non_exhaustive()
    }
}

/// The failures of one call.
#[derive(Clone)]
pub struct Report {
    operation: &'static str,
    batch: Shape,
    words: Array<u64>,
}

impl Report {
    pub fn new(operation: &'static str, device: Device, batch: &[usize]) -> Result<Self> {
        let words = Untyped::empty(device, DType::U64, &[1 + batch.iter().product::<usize>()])?;
        Ok(Self { operation, batch: batch.into(), words: Array::from_raw(words) })
    }

    /// What a kernel is told, whose matrices and pivots are counted from these. Its launch must list
    /// [`access`](Self::access).
    pub fn words(&self, first_matrix: usize, first_pivot: usize) -> StatusWords {
        StatusWords { address: self.words.raw.address(), first_matrix, first_pivot }
    }

    /// Unwritten memory is cleared before an update, in each launch of a graph too.
    pub fn access(&self) -> Access<'_> {
        self.words.raw.update()
    }

    /// Ends a public call: checks, or leaves that to the [`Status`] of a [`with_status`].
    pub fn finish(self) -> Result<()> {
        if KEPT.with_borrow(Option::is_some) {
            KEPT.with_borrow_mut(|kept| kept.get_or_insert_default().push(self));
            return Ok(());
        }
        ensure!(
            !capture::is_active(),
            Capture,
            "`{}` waits for the device to check its matrices, which a graph cannot capture; call it within `linalg::with_status`",
            self.operation
        );
        self.check()
    }

    /// Waits for the first failure: its matrix, its pivot and its kind.
    pub fn first_failure(&self) -> Result<Option<(usize, usize, Failure)>> {
        self.words.get([0]).map(StatusWords::decode)
    }

    pub fn check(&self) -> Result<()> {
        let Some((matrix, pivot, failure)) = self.first_failure()? else { return Ok(()) };
        let reason = match failure {
            Failure::NotFinitePivot => format!(
                "pivot {pivot} is not finite, so the matrix holds a NaN or an infinity, or its factors overflow"
            ),
            Failure::Singular => format!(
                "it is singular, as pivot {pivot} is zero; `lstsq` and `pinv` accept singular matrices"
            ),
            Failure::Indefinite => format!(
                "it is not positive definite, as pivot {pivot} is not positive; `Lu::new` and `solve` accept indefinite matrices"
            ),
            Failure::NotFinite => "it holds a NaN or an infinity".into(),
            Failure::NoConvergence => "the iteration did not converge".into(),
        };
        Err(error!(LinAlg, "`{}` failed on {}: {reason}", self.operation, self.name_of(matrix)))
    }

    fn name_of(&self, mut matrix: usize) -> String {
        if self.batch.is_empty() {
            return "its matrix".into();
        }
        let mut index = self.batch.clone();
        for place in index.iter_mut().rev() {
            (matrix, *place) = (matrix / *place, matrix % *place);
        }
        format!("matrix {index:?} of a batch of {:?}", self.batch)
    }

    /// Whether each matrix failed, in the shape of the batch.
    fn failed(&self) -> Result<Array<bool>> {
        self.words.part(0, 1..self.words.len()).ne(0u64)?.reshape(&self.batch[..])
    }
}

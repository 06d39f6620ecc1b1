//! Failures that kernels leave on the device, and the errors that are made from them.

use std::cell::RefCell;
use std::fmt;

use cuprum_kernels::linalg::{Failure, StatusWords};

use crate::array::{Shape, Untyped, broadcast_shapes};
use crate::error::{ensure, error};
use crate::runtime::{Access, capture, restoring};
use crate::{Array, DType, Device, Result};

thread_local! {
    /// The reports of the call that a [`Status`] is making.
    static KEPT: RefCell<Option<Vec<Report>>> = const { RefCell::new(None) };
}

/// Whether a call may wait for the device.
pub fn may_wait() -> bool {
    KEPT.with_borrow(Option::is_none) && !capture::is_active()
}

/// Which matrices failed, kept on the device.
///
/// Each function that waits to check its matrices is a method here too. That does not wait, so a graph
/// can capture it, and each launch then writes the status anew. A matrix that fails gets an unspecified
/// result, and the others of its batch get theirs.
///
/// ```
/// use cuprum::{Array, linalg::Status};
///
/// let mut status = Status::new();
/// let inverses = status.inv(&Array::from_slice(&[4.0, 0.0])?.reshape([2, 1, 1])?)?;
/// assert_eq!((inverses.get([0, 0, 0])?, status.failed()?.to_vec()?), (0.25, vec![false, true]));
/// # Ok::<(), cuprum::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use = "a failure shows only in the status"]
pub struct Status(Vec<Report>);

impl Status {
    /// A status of no calls. It holds eight bytes on the device for each matrix of each call, until it
    /// is dropped.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes one call of this module, and keeps its reports. No user's code may run within: it would take
    /// a failure for a success.
    pub(super) fn keeping<R>(&mut self, call: impl FnOnce() -> Result<R>) -> Result<R> {
        KEPT.set(Some(Vec::new()));
        restoring(call, || self.0.extend(KEPT.take().unwrap_or_default()))
    }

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
                "`Status::failed` cannot join the batch {:?} of `{}` to the batch {:?} of the calls before it; give each its own `Status`, or use `check`",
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

    /// Ends a public call: checks, or leaves that to the [`Status`] that makes it.
    pub fn finish(self) -> Result<()> {
        if KEPT.with_borrow(Option::is_some) {
            KEPT.with_borrow_mut(|kept| kept.get_or_insert_default().push(self));
            return Ok(());
        }
        ensure!(
            !capture::is_active(),
            Capture,
            "`{}` waits for the device to check its matrices, which a graph cannot capture; use its method of `linalg::Status`",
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

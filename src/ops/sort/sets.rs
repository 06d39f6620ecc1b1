//! Searching sorted arrays, and arrays as sets.

use cuprum_kernels::sort::THREADS;
use cuprum_kernels::sort::search::{self, ITEMS, Question, Runs, Search};

use super::rows::{Direction, Outputs, Rows};
use crate::array::{Shape, Untyped};
use crate::engine::grid::launch_with;
use crate::error::ensure;
use crate::runtime::capture;
use crate::{Array, DType, Element, Grid, Result};

/// The distinct elements of an array and where they occur, from [`Array::unique_all`].
#[derive(Clone)]
#[non_exhaustive]
pub struct Unique<T> {
    /// The distinct elements, in ascending order.
    pub values: Array<T>,
    /// The row-major position at which each first occurs.
    pub indices: Array<u64>,
    /// In the array's shape: each element's index in `values`.
    pub inverse: Array<u64>,
    /// How often each occurs.
    pub counts: Array<u64>,
}

impl<T: Element> std::fmt::Debug for Unique<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Unique<{}>: {} of shape {:?}", T::DTYPE, self.values.len(), self.inverse.shape())
    }
}

impl<T: Element> Array<T> {
    /// For each of `values`, how many of this array's elements are less: the first index at which
    /// it could be inserted.
    ///
    /// The array must have one axis, and be in the order of [`sort`](Self::sort). That order is not
    /// checked; without it the indices mean nothing.
    ///
    /// ```
    /// # use cuprum::Array;
    /// let (sorted, values) = (Array::from_slice(&[1, 3, 3, 8])?, Array::from_slice(&[3, 9])?);
    /// assert_eq!(sorted.search_sorted(&values)?.to_vec()?, [1, 4]);
    /// assert_eq!(sorted.search_sorted_right(&values)?.to_vec()?, [3, 4]);
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn search_sorted(&self, values: &Self) -> Result<Array<u64>> {
        ask("search_sorted", &self.raw, Question::Before, &values.raw).map(Array::from_raw)
    }

    /// Like [`search_sorted`](Self::search_sorted), but counts equal elements too: the last index
    /// at which each value could be inserted.
    pub fn search_sorted_right(&self, values: &Self) -> Result<Array<u64>> {
        ask("search_sorted_right", &self.raw, Question::Through, &values.raw).map(Array::from_raw)
    }

    /// Whether each element equals one of `set`, which may have any shape and order. NaN never does.
    pub fn is_in(&self, set: &Self) -> Result<Array<bool>> {
        Untyped::common_device("is_in", [&self.raw, &set.raw])?;
        let sorted = one_row(&set.raw)?.sorted()?.reshape(&[set.len()])?;
        ask("is_in", &sorted, Question::Contains, &self.raw).map(Array::from_raw)
    }

    /// The distinct elements in ascending order, along one axis. As in NumPy's `unique`, all NaNs
    /// count as one value. So do both zeros, and the first to occur stands for the rest.
    ///
    /// Their number must reach the host, so this waits, and a graph cannot capture it.
    ///
    /// ```
    /// let (values, counts) = cuprum::Array::from_slice(&[5, 2, 5, 5])?.unique_counts()?;
    /// assert_eq!((values.to_vec()?, counts.to_vec()?), (vec![2, 5], vec![1, 3]));
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn unique(&self) -> Result<Self> {
        let (sorted, marks) = runs("unique", &self.raw, None)?;
        Self::from_raw(sorted).filter(&marks)
    }

    /// [`unique`](Self::unique), and how often each value occurs.
    pub fn unique_counts(&self) -> Result<(Self, Array<u64>)> {
        let (sorted, marks) = runs("unique_counts", &self.raw, None)?;
        let (starts, counts) = measure(&marks)?;
        Ok((Self::from_raw(sorted).at(&starts, 0)?.take_or(T::ZERO)?, counts))
    }

    /// [`unique`](Self::unique), and in this array's shape each element's index among those values.
    pub fn unique_inverse(&self) -> Result<(Self, Array<u64>)> {
        let (sorted, marks) = runs("unique_inverse", &self.raw, None)?;
        let values = Self::from_raw(sorted).filter(&marks)?;
        let inverse = values.search_sorted(self)?;
        Ok((values, inverse))
    }

    /// [`unique`](Self::unique), with the first position, the inverse and the count of each value.
    pub fn unique_all(&self) -> Result<Unique<T>> {
        let origins =
            Array::<u64>::from_raw(Untyped::empty(self.device(), DType::U64, &[self.len()])?);
        let (sorted, marks) = runs("unique_all", &self.raw, Some(&origins.raw))?;
        let (starts, counts) = measure(&marks)?;
        let values = Self::from_raw(sorted).at(&starts, 0)?.take_or(T::ZERO)?;
        let (indices, inverse) = (origins.at(&starts, 0)?.take_or(0)?, values.search_sorted(self)?);
        Ok(Unique { values, indices, inverse, counts })
    }
}

/// All of `x`, in row-major order.
pub fn one_row(x: &Untyped) -> Result<Rows> {
    Rows::along(x, &(0..x.shape().len()).collect::<Shape>(), Direction::Ascending)
}

fn ask(operation: &str, sorted: &Untyped, question: Question, values: &Untyped) -> Result<Untyped> {
    let device = Untyped::common_device(operation, [sorted, values])?;
    ensure!(
        sorted.shape().len() == 1,
        Shape,
        "`{operation}` searches an array of one axis, and this has shape {:?}",
        sorted.shape()
    );
    let dtype = if question == Question::Contains { DType::Bool } else { DType::U64 };
    let answers = Untyped::empty(device, dtype, values.shape())?;
    let (len, count) = (sorted.layout.len(), values.layout.len());
    if len == 0 || count == 0 {
        // What is never written reads as zero.
        return Ok(answers);
    }
    let (sorted, values) = (sorted.contiguous()?, values.contiguous()?);
    let job = Search {
        sorted: sorted.address(),
        len,
        values: values.address(),
        answers: answers.address(),
        count,
        order: Direction::Ascending.order(values.dtype),
        question,
    };
    let kernel = of_width!(search::search, Search, values.dtype);
    let grid = Grid::covering(count.div_ceil(ITEMS), THREADS as usize);
    let accesses = [sorted.read(), values.read(), answers.overwrite()];
    // SAFETY: the job describes exactly those arrays, and the answers are new.
    unsafe { launch_with(device, kernel, grid, &job, &accesses) }.map(|()| answers)
}

/// All of `x` sorted along one axis, and whether each element starts a run of equal ones. Also fills
/// `origins`, a new array, with where each came from.
fn runs(operation: &str, x: &Untyped, origins: Option<&Untyped>) -> Result<(Untyped, Array<bool>)> {
    capture::forbid(&format!("count on the host what `{operation}` finds"))?;
    let (row, device, len) = (one_row(x)?, x.device(), x.layout.len());
    let sorted = Untyped::empty(device, x.dtype, &[len])?;
    row.sort(Outputs { values: Some(&sorted), indices: origins })?;

    let marks = Untyped::empty(device, DType::Bool, &[len])?;
    let job = Runs { sorted: sorted.address(), len, marks: marks.address(), order: row.order };
    let kernel = of_width!(search::mark_runs, Runs, x.dtype);
    let grid = Grid::covering(len.div_ceil(ITEMS), THREADS as usize);
    // SAFETY: the job describes exactly those arrays, and the marks are new.
    unsafe { launch_with(device, kernel, grid, &job, &[sorted.read(), marks.overwrite()])? };
    Ok((sorted, Array::from_raw(marks)))
}

/// The start and the length of each marked run.
fn measure(marks: &Array<bool>) -> Result<(Array<u64>, Array<u64>)> {
    let starts = marks.nonzero()?.remove(0);
    let runs = starts.len();
    let ends = starts.full_like(marks.len() as u64)?;
    if runs > 1 {
        ends.part(0, 0..runs - 1).assign(starts.part(0, 1..runs))?;
    }
    let counts = ends.try_sub(&starts)?;
    Ok((starts, counts))
}

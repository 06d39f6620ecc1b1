//! Planning and launching the built-in kernels that take addresses rather than elements.

use cuda_std::__private::Divisor;
use cuprum_kernels::walk::{Addresses, BATCH, THREADS, Walk, advanced};
use smallvec::SmallVec;

use crate::array::{MAX_AXES, Untyped};
use crate::backend::plan;
use crate::{Device, Grid};

/// The instance of a generic `#[kernel]` for a [`DType`](crate::DType) among the listed types.
macro_rules! instance {
    ($kernel:ty, $parameter:ty, $dtype:expr, [$($type:ty),*]) => {
        match $dtype {
            $(<$type as $crate::AnyElement>::ELEMENT_TYPE => {
                <$kernel as cuda_std::__private::Kernel<($parameter,), ($type,)>>::kernel()
            })*
            other => unreachable!("the method's bounds rule out {other}"),
        }
    };
}

pub(crate) use instance;

/// A CPU thread's elements: enough to make its start-up cost nothing.
const RUN: usize = 512;

/// One operand of a walk: where it starts, and its stride along each axis, both in bytes.
pub(crate) struct Track {
    pub start: u64,
    pub strides: SmallVec<[isize; MAX_AXES]>,
}

impl Track {
    pub fn of(array: &Untyped) -> Self {
        let size = array.dtype.size() as isize;
        let strides = array.layout.strides().iter().map(|stride| stride * size).collect();
        Self { start: array.address(), strides }
    }

    /// Not an address but the row-major position in `shape`.
    pub fn counting(shape: &[usize]) -> Self {
        let stride = |axis: usize| shape[axis + 1..].iter().product::<usize>() as isize;
        Self { start: 0, strides: (0..shape.len()).map(stride).collect() }
    }

    /// With `count` axes along which it stays in place, instead of those in `replaced`.
    pub fn resting(mut self, replaced: std::ops::Range<usize>, count: usize) -> Self {
        self.strides.drain(replaced.clone());
        self.strides.insert_many(replaced.start, std::iter::repeat_n(0, count));
        self
    }
}

/// An axis in the types of a [`Walk`].
#[derive(Clone, Copy)]
struct Axis {
    len: usize,
    strides: Addresses,
}

/// A walk over `shape`, which must not be empty, and its grid.
pub(crate) fn plan(device: Device, shape: &[usize], tracks: &[Track; 3]) -> (Walk, Grid) {
    let walk = divide(shape, tracks, device.is_cpu());
    (walk, Grid::covering(walk.threads as usize, THREADS as usize))
}

/// Gives each thread a run of neighbours, as a CPU's cache likes, or else elements far apart, so
/// that neighbouring threads touch neighbouring elements.
fn divide(shape: &[usize], tracks: &[Track; 3], in_runs: bool) -> Walk {
    let axis = |(number, &len): (usize, &usize)| plan::Axis {
        len: len as u64,
        strides: tracks.iter().map(|track| track.strides[number] as i64).collect(),
    };
    let mut axes = shape.iter().enumerate().rev().map(axis).collect();
    plan::merge(&mut axes, tracks.len());
    let narrow = |axis: &plan::Axis| Axis {
        len: axis.len as usize,
        strides: std::array::from_fn(|track| axis.strides[track] as u64),
    };
    let mut axes: SmallVec<[_; MAX_AXES]> = axes.iter().map(narrow).collect();
    let shared_axis = match in_runs {
        true => axes.iter().position(|axis| axis.len >= BATCH),
        // Long enough that few elements are left over from whole batches.
        false => axes.iter().rposition(|axis| axis.len >= 8 * BATCH),
    };
    let longest = (0..axes.len()).max_by_key(|&axis| axes[axis].len);
    let shared_axis = shared_axis.or(longest).expect("there is an axis");
    let Axis { len, strides } = axes[shared_axis];
    let times = |steps: usize| advanced([0; 3], strides, steps as u64);
    let (step, long_before, long, short);
    if in_runs {
        axes[shared_axis] = Axis { len: len.div_ceil(RUN), strides: times(RUN) };
        (step, long_before, long, short) = (strides, len / RUN, RUN, len % RUN);
    } else {
        let threads = (len / BATCH).max(1);
        axes[shared_axis].len = threads;
        (step, long_before, short) = (times(threads), len % threads, len / threads);
        long = short + 1;
    }
    let mut walk = Walk {
        start: tracks.each_ref().map(|track| track.start),
        threads: axes.iter().map(|axis| axis.len as u64).product(),
        axis_count: axes.len(),
        shared_axis,
        step,
        long_before: long_before as u64,
        short,
        extra: long - short,
        ..Walk::default()
    };
    for (i, axis) in axes.iter().enumerate() {
        (walk.lengths[i], walk.strides[i]) = (Divisor::new(axis.len as u64), axis.strides);
    }
    walk
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tracks(shape: &[usize]) -> [Track; 3] {
        let mut backwards = Track::counting(shape);
        backwards.strides.iter_mut().for_each(|stride| *stride = -*stride);
        [Track::counting(shape), backwards, Track::counting(shape).resting(0..1, 1)]
    }

    #[test]
    fn both_divisions_visit_each_position_once() {
        let shapes: [&[usize]; 7] =
            [&[1], &[7], &[1031], &[3, 5, 2], &[100, 1, 3], &[2, 1024], &[67, 9, 70]];
        for (shape, in_runs) in shapes.into_iter().flat_map(|it| [(it, false), (it, true)]) {
            let walk = divide(shape, &tracks(shape), in_runs);
            let elements = |(first, count): (Addresses, usize)| {
                (0..count as u64).map(move |i| advanced(first, walk.step, i))
            };
            let mut seen: Vec<_> =
                (0..walk.threads + 9).flat_map(|thread| elements(walk.locate(thread))).collect();
            seen.sort_unstable();
            let row = shape[1..].iter().product::<usize>() as u64;
            let expected: Vec<_> =
                (0..shape[0] as u64 * row).map(|i| [i, i.wrapping_neg(), i % row]).collect();
            assert_eq!(seen, expected, "{shape:?}, in runs: {in_runs}");
        }
    }

    #[test]
    fn the_last_thread_of_a_vast_walk_ends_at_the_last_position() {
        let shape = [1 << 20, 1 << 17];
        for in_runs in [false, true] {
            let walk = divide(&shape, &tracks(&shape), in_runs);
            let (first, count) = walk.locate(walk.threads - 1);
            assert_eq!(advanced(first, walk.step, count as u64 - 1)[0], (1 << 37) - 1);
        }
    }
}

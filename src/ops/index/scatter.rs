//! Writing to a selection: choosing the kernel, and what it accumulates in.

use cuda_std::__private::Kernel;
use cuda_std::warp::WARP_SIZE;
use cuprum_kernels::scatter::{
    self, BIN_BYTES, BINNED_BLOCKS, CLAIMED_SLOTS, CLAIMING_BLOCKS, Combine, Scatter, accumulator,
};
use cuprum_kernels::walk::THREADS;
use cuprum_kernels::{arithmetic, compare};
use smallvec::{SmallVec, smallvec};

use super::selection::Selection;
use crate::array::Untyped;
use crate::engine::builtin::apply_into;
use crate::engine::cast;
use crate::engine::grid::launch_with;
use crate::engine::operand::{Input, Operand, Sealed};
use crate::engine::walk::instance;
use crate::error::error;
use crate::runtime::work::{self, Work};
use crate::{Array, DType, Grid, Number, Result, bf16, f16};

/// A narrow array is widened unless it has more than this many elements for each value. Widening
/// moves a dozen bytes an element, and a lone atomic two sectors.
const WIDENED_PER_VALUE: usize = 8;

/// The fewest values for which a block clears and folds its bins: as many as it has slots.
const LEAST_SHARE: usize = BIN_BYTES / size_of::<u32>();

/// Like `instance!`, for a plain function of the scatters' module.
macro_rules! function {
    ($name:ident, $dtype:expr, [$($type:ty),*]) => {
        match $dtype {
            $(<$type as crate::Element>::DTYPE => scatter::$name::<$type> as unsafe fn(&Scatter),)*
            other => unreachable!("the method's bounds rule out {other}"),
        }
    };
}

impl Selection {
    /// Overwrites the selected elements with `values`.
    pub fn put(self, values: Input<'_>) -> Result<()> {
        let Some((this, values)) = self.prepare(values)? else { return Ok(()) };
        this.check()?;
        this.launch(Combine::Replace, &this.array.as_bits(), &values.as_bits(), None, None)
    }

    /// Adds `values` to the selected elements. Complex ones go part by part.
    pub fn add(self, values: Input<'_>) -> Result<()> {
        let Some((this, values)) = self.prepare(values)? else { return Ok(()) };
        let zero = Combine::Add.identity::<f32>();
        if !values.dtype.is_complex() {
            return this.accumulate(Combine::Add, zero.input(), &values);
        }
        this.array.parts().into_iter().zip(values.parts()).try_for_each(|(array, values)| {
            let mut part = this.clone();
            part.array = array;
            part.accumulate(Combine::Add, zero.input(), &values)
        })
    }

    /// Keeps the least or the greatest of each selected element and its `values`.
    pub fn scatter<T: Number>(
        self,
        combine: Combine,
        values: impl Operand<Element = T>,
    ) -> Result<()> {
        let Some((this, values)) = self.prepare(values.input())? else { return Ok(()) };
        this.accumulate(combine, combine.identity::<T>().input(), &values)
    }

    /// For a prepared selection. `identity` may have any type.
    fn accumulate(&self, combine: Combine, identity: Input<'_>, values: &Untyped) -> Result<()> {
        let (array, count) = (&self.array, values.layout.len());
        let (device, len, wide) = (array.device(), array.layout.len(), accumulator(array.dtype));
        // Each of a block's bins ends in an atomic, which should stand for several values.
        let all_fit = len * wide.size() <= BIN_BYTES;
        let kept = if all_fit { len } else { CLAIMED_SLOTS as usize };
        let may_claim = combine == Combine::Add
            && array.layout.is_contiguous()
            && len <= count.min(u32::MAX as usize);
        let blocks = Some(count / LEAST_SHARE.max(4 * kept))
            .filter(|&blocks| blocks > 0 && !device.is_cpu() && (all_fit || may_claim));
        let widens = wide != array.dtype && len / WIDENED_PER_VALUE <= count;
        // A few totals are cheap to keep apart until the indices, read just once, have proved good.
        let checks_late = self.checked && all_fit && blocks.is_some();
        if !checks_late {
            self.check()?;
        }
        if !widens && !checks_late && (blocks.is_none() || array.layout.is_contiguous()) {
            return self.launch(combine, array, values, blocks, None);
        }

        // One operation reads and writes the array, so that scatters of several threads all count.
        let totals = Untyped::unbound(device, wide, array.shape())?;
        cast::into(&totals, identity)?;
        let skipped = checks_late.then(|| Untyped::empty(device, DType::Bool, &[])).transpose()?;
        self.launch(combine, &totals, values, blocks, skipped.as_ref())?;
        if let Some(skipped) = skipped
            && Array::from_raw(skipped).item()?
        {
            self.check()?;
        }
        let totals = totals.cast(array.dtype)?;
        let merge = match combine {
            Combine::Min => compare::minimum::INSTANCES,
            Combine::Max => compare::maximum::INSTANCES,
            _ => arithmetic::add::INSTANCES,
        };
        apply_into(merge, array, &[Input::Array(array), Input::Array(&totals)])
    }

    /// Unless there is nothing to write, returns the selection and the values, neither of which then
    /// changes with the array. The indices are all that is then left to [check](Self::check).
    fn prepare(self, values: Input<'_>) -> Result<Option<(Self, Untyped)>> {
        self.array.ensure_writable(self.operation)?;
        let values = self.spread(values)?;
        if self.array.layout.len() == 0 || values.layout.len() == 0 {
            return self.check().map(|()| None);
        }
        let array = self.array.clone();
        Ok(Some((self.with_indices_apart_from(&array)?, values)))
    }

    /// `target` has the array's shape, and the values' type or its accumulator. With `most_blocks`,
    /// it is the latter and contiguous, and 32 bits count its elements. Only then may there be a flag for
    /// `skipped` indices.
    fn launch(
        &self,
        combine: Combine,
        target: &Untyped,
        values: &Untyped,
        most_blocks: Option<usize>,
        skipped: Option<&Untyped>,
    ) -> Result<()> {
        let (device, (walk, lookup, grid)) = (target.device(), self.plan(target, values));
        let widened = target.dtype == accumulator(values.dtype);
        let job = Scatter {
            walk,
            lookup,
            combine,
            widened,
            bins: 0,
            copy_bits: 0,
            skipped: skipped.map_or(0, Untyped::address),
        };
        let mut accesses: SmallVec<[_; 4]> =
            smallvec![values.read(), self.indices.read(), target.update()];
        accesses.extend(skipped.map(Untyped::update));
        macro_rules! of_any_number {
            ($make:ident, $($argument:tt)*) => {
                $make!($($argument)*, values.dtype, [u8, i8, u16, i16, i32, u32, i64, u64, f16, bf16, f32, f64])
            };
        }
        // Only a `put` of 16-byte elements comes here with complex ones.
        let is_wide = values.dtype.is_complex();
        let Some(card) = device.card() else {
            let run = if is_wide {
                scatter::put_wide_alone
            } else {
                of_any_number!(function, scatter_alone)
            };
            let work = Work::cpu("scatter", move || {
                // SAFETY: work runs only while its memory is held.
                unsafe { run(&job) };
                Ok(())
            });
            // SAFETY: the job describes exactly those arrays, and the target is apart.
            return unsafe { work::submit(device, &accesses, work) };
        };
        let (kernel, grid, job) = match most_blocks {
            None if is_wide => (<scatter::put_wide as Kernel<(Scatter,), ()>>::kernel(), grid, job),
            None => (of_any_number!(instance, scatter::scatter, Scatter), grid, job),
            Some(most) => {
                let bins = target.layout.len();
                let copies = (BIN_BYTES / target.dtype.size() / bins).min(WARP_SIZE as usize);
                let (kernel, blocks) = match copies {
                    0 => (
                        of_any_number!(instance, scatter::scatter_claiming, Scatter),
                        CLAIMING_BLOCKS,
                    ),
                    _ => {
                        (of_any_number!(instance, scatter::scatter_binned, Scatter), BINNED_BLOCKS)
                    }
                };
                let resident = (card.gpu.properties.multiprocessors * blocks) as usize;
                let job = Scatter { bins: bins as u32, copy_bits: copies.max(1).ilog2(), ..job };
                (kernel, Grid::new(most.min(resident), THREADS as usize), job)
            }
        };
        // SAFETY: as above, and the copies of the bins fit.
        unsafe { launch_with(device, kernel, grid, &job, &accesses) }
    }

    /// `values` in the selection's shape, apart from the array.
    fn spread(&self, values: Input<'_>) -> Result<Untyped> {
        let arrays = [&self.array].into_iter().chain(values.array());
        let device = Untyped::common_device(self.operation, arrays)?;
        let values = match values {
            Input::Array(array) if array.may_overlap(&self.array) => array.copy()?,
            Input::Array(array) => array.clone(),
            Input::Scalar(dtype, _) => {
                let scalar = Untyped::empty(device, dtype, &[])?;
                scalar.assign(values).map(|()| scalar)?
            }
        };
        let layout = values.layout.broadcast_to(&self.shape).map_err(|_| {
            error!(
                Shape,
                "`{}` cannot broadcast values of shape {:?} to {:?}, which indices of shape {:?} select along axis {} of {:?}",
                self.operation,
                values.shape(),
                self.shape,
                self.indices.shape(),
                self.axis,
                self.array.shape()
            )
        })?;
        Ok(values.view(layout))
    }
}

//! The collectives that combine the ranks' elements.
//!
//! NCCL does the arithmetic where it can. Otherwise, as on the CPU, the ranks exchange their elements,
//! and each folds them in the order of the ranks with the ordinary elementwise functions.

use cuprum_kernels::{arithmetic, compare};

use super::agreement::{Deal, Terms, describe};
use super::{Communicator, arriving, bytes_of, row};
use crate::array::Untyped;
use crate::array::types::{component, wider};
use crate::backend::collective::{Collective, Combine};
use crate::backend::cuda::nccl;
use crate::engine::builtin::apply_into;
use crate::engine::operand::Input;
use crate::error::ensure;
use crate::{AnyNumber, Array, DType, Element, Result};

/// Who does the arithmetic.
enum Route {
    /// NCCL, on each element as so many of this type.
    Nccl(usize, DType),
    /// NCCL, after a cast to this type.
    Widened(DType),
    Fold,
}

/// Combines the rows of `all` into `out`.
fn fold(out: &Untyped, all: &Untyped, combine: Combine) -> Result<()> {
    let function = match combine {
        Combine::Sum => arithmetic::add::INSTANCES,
        Combine::Product => arithmetic::mul::INSTANCES,
        Combine::Min => compare::minimum::INSTANCES,
        Combine::Max => compare::maximum::INSTANCES,
    };
    out.assign(Input::Array(&row(all, 0)))?;
    (1..all.shape()[0]).try_for_each(|rank| {
        apply_into(function, out, &[Input::Array(out), Input::Array(&row(all, rank))])
    })
}

impl Communicator {
    /// Replaces each element of `x` by its sum over the ranks. Integers wrap. All ranks get the same
    /// bits, but on GPUs the order of a float sum is NCCL's, and depends on the machines.
    #[doc(alias = "all_reduce")]
    pub fn all_sum<T: AnyNumber>(&self, x: &mut Array<T>) -> Result<()> {
        self.all_reduce("all_sum", &x.raw, Combine::Sum)
    }

    /// Like [`all_sum`](Self::all_sum), with the product.
    pub fn all_prod<T: AnyNumber>(&self, x: &mut Array<T>) -> Result<()> {
        self.all_reduce("all_prod", &x.raw, Combine::Product)
    }

    /// Replaces each element of `x` by its least value on any rank. For `bool` that is "all". NCCL
    /// skips a NaN, which the CPU passes on.
    pub fn all_min<T: Element>(&self, x: &mut Array<T>) -> Result<()> {
        self.all_reduce("all_min", &x.raw, Combine::Min)
    }

    /// Like [`all_min`](Self::all_min), with the greatest value. For `bool` that is "any".
    pub fn all_max<T: Element>(&self, x: &mut Array<T>) -> Result<()> {
        self.all_reduce("all_max", &x.raw, Combine::Max)
    }

    /// The sum over the ranks of `x[rank]`, where `rank` is this one. The first axis of `x` must have
    /// the length [`size`](Self::size). Sums are as for [`all_sum`](Self::all_sum).
    pub fn reduce_scatter_sum<T: AnyNumber>(&self, x: &Array<T>) -> Result<Array<T>> {
        self.reduce_scatter("reduce_scatter_sum", &x.raw, Combine::Sum).map(Array::from_raw)
    }

    fn route(&self, dtype: DType, combine: Combine) -> Route {
        match dtype {
            _ if self.link.is_none() => Route::Fold,
            _ if nccl::reduces(dtype) => Route::Nccl(1, dtype),
            DType::I16 | DType::U16 => Route::Widened(wider(dtype)),
            _ if combine == Combine::Sum => Route::Nccl(2, component(dtype)),
            _ => Route::Fold,
        }
    }

    fn all_reduce(&self, name: &'static str, x: &Untyped, combine: Combine) -> Result<()> {
        self.ensure_here(name, x).and(x.ensure_writable(name))?;
        let note = || format!("`{name}` of {}", describe(x));
        self.call(name, Terms::All(&note), |deal| self.reduce(deal, x, combine))
    }

    pub(super) fn reduce(&self, deal: &Deal, x: &Untyped, combine: Combine) -> Result<()> {
        let len = x.layout.len();
        match self.route(arriving(x.dtype), combine) {
            _ if self.size == 1 || len == 0 => Ok(()),
            Route::Nccl(parts, dtype) => self.in_place(x, |packed| {
                let (at, count) = (packed.address(), parts * len);
                let reduce = Collective::AllReduce { at, count, dtype, combine };
                // SAFETY: it reads and writes those elements.
                unsafe { self.submit(deal, reduce, [packed.update()]) }
            }),
            Route::Widened(dtype) => {
                let wide = x.cast(dtype)?;
                self.reduce(deal, &wide, combine).and_then(|()| x.convert(&wide))
            }
            Route::Fold => self.in_place(x, |packed| {
                let all = Untyped::empty(self.device(), packed.dtype, &[self.size, len])?;
                self.gather(deal, &all, packed)?;
                fold(&packed.reshape(&[len])?, &all, combine)
            }),
        }
    }

    fn reduce_scatter(&self, name: &'static str, x: &Untyped, combine: Combine) -> Result<Untyped> {
        self.ensure_here(name, x)?;
        ensure!(
            x.shape().first() == Some(&self.size),
            Shape,
            "`{name}` needs a first axis of length {}, with a part for each rank, and got shape {:?}; reshape it first",
            self.size,
            x.shape()
        );
        let note = || format!("`{name}` of {}", describe(x));
        self.call(name, Terms::All(&note), |deal| self.scatter(deal, x, combine))
    }

    fn scatter(&self, deal: &Deal, x: &Untyped, combine: Combine) -> Result<Untyped> {
        let new = |shape| Untyped::empty(self.device(), x.dtype, shape);
        match self.route(x.dtype, combine) {
            _ if self.size == 1 || bytes_of(x) == 0 => row(x, 0).copy(),
            Route::Nccl(parts, dtype) => {
                let (x, out) = (self.packed(x)?, new(&x.shape()[1..])?);
                let (from, to, count) = (x.address(), out.address(), parts * out.layout.len());
                let scatter = Collective::ReduceScatter { to, from, count, dtype, combine };
                // SAFETY: it reads the one, and writes all of the other.
                unsafe { self.submit(deal, scatter, [x.read(), out.overwrite()]) }?;
                Ok(out)
            }
            Route::Widened(dtype) => self.scatter(deal, &x.cast(dtype)?, combine)?.cast(x.dtype),
            Route::Fold => {
                let (all, out) = (new(x.shape())?, new(&x.shape()[1..])?);
                let rows =
                    |array| Vec::from_iter((0..self.size).map(|rank| (rank, row(array, rank))));
                self.exchange(deal, &rows(x), &rows(&all))?;
                fold(&out, &all, combine).map(|()| out)
            }
        }
    }
}

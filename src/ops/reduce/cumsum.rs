//! Running sums and products.

use cuprum_kernels::arithmetic::mul;
use cuprum_kernels::scan::Join;

use super::lines::Lines;
use crate::array::Untyped;
use crate::array::types::{component, is_narrow_integer, wider};
use crate::engine::axes::resolve;
use crate::engine::builtin::apply_into;
use crate::engine::operand::Input;
use crate::{AnyElement, Array, AxisIndex, Result};

impl<T: AnyElement> Array<T> {
    /// The running sums of the elements in row-major order, as a one-dimensional array.
    ///
    /// See [`cumsum_axis`](Self::cumsum_axis) for the types and the rounding.
    pub fn cumsum(&self) -> Result<Array<T::Summed>> {
        self.reshape([self.len()])?.cumsum_axis(0)
    }

    /// The running sums along `axis`, in an array of the same shape.
    ///
    /// Integers and `bool` add up in 64 bits, and the half types in `f32`. Floats are added in a
    /// tree that the axis's length alone decides, so every device gives the same bits and rounding
    /// errors stay small. The price: a sum can round to just below the one before it even though
    /// no element is negative.
    ///
    /// ```
    /// # use cuprum::Array;
    /// let x = Array::from_slice(&[1u8, 2, 3, 200, 200, 200])?.reshape([2, 3])?;
    /// assert_eq!(x.cumsum_axis(1)?.to_vec()?, [1u64, 3, 6, 200, 400, 600]);
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn cumsum_axis(&self, axis: usize) -> Result<Array<T::Summed>> {
        let mut out =
            Array::from_raw(Untyped::empty(self.device(), T::Summed::ELEMENT_TYPE, self.shape())?);
        cumsum_into(&mut out, self, axis)?;
        Ok(out)
    }

    /// The running products of the elements in row-major order, as a one-dimensional array.
    pub fn cumprod(&self) -> Result<Array<T::Summed>> {
        self.flatten()?.cumprod_axis(0)
    }

    /// The running products along `axis`, in the types and the order of
    /// [`cumsum_axis`](Self::cumsum_axis). So a stretch of floats whose own product overflows gives
    /// infinity or NaN, even after small factors.
    pub fn cumprod_axis(&self, axis: impl AxisIndex) -> Result<Array<T::Summed>> {
        let mut out =
            Array::from_raw(Untyped::empty(self.device(), T::Summed::ELEMENT_TYPE, self.shape())?);
        cumprod_into(&mut out, self, axis)?;
        Ok(out)
    }
}

/// [`Array::cumsum_axis`], into `out`, which must have the shape of `x`.
pub fn cumsum_into<T: AnyElement>(
    out: &mut Array<T::Summed>,
    x: &Array<T>,
    axis: usize,
) -> Result<()> {
    x.raw.layout.check_axis(axis)?;
    scan(&out.raw, &x.raw, axis, Join::Sum)
}

/// [`Array::cumprod_axis`], into `out`, which must have the shape of `x`.
pub fn cumprod_into<T: AnyElement>(
    out: &mut Array<T::Summed>,
    x: &Array<T>,
    axis: impl AxisIndex,
) -> Result<()> {
    scan(&out.raw, &x.raw, resolve("cumprod", axis, x.shape())?, Join::Product)
}

fn scan(out: &Untyped, x: &Untyped, axis: usize, join: Join) -> Result<()> {
    let operation = if join == Join::Product { "cumprod" } else { "cumsum" };
    let device = Untyped::common_device(operation, [x, out])?;
    out.ensure_result(operation, x.shape())?;
    if x.layout.len() == 0 {
        return Ok(());
    }
    if is_narrow_integer(x.dtype) {
        return scan(out, &x.cast(wider(x.dtype))?, axis, join);
    }
    if x.dtype.is_complex() && join == Join::Product {
        return out.assign(Input::Array(&products_by_doubling(x, axis)?));
    }
    // A complex number's parts add up as two neighbouring lines.
    let parts = if x.dtype.is_complex() { 2 } else { 1 };
    let inner = parts * x.shape()[axis + 1..].iter().product::<usize>();
    let lines = Lines::new(x.shape()[axis], inner, wider(component(out.dtype)), join);
    let x = if x.may_overlap(out) { x.copy()? } else { x.contiguous()? };
    let real = |it: &Untyped| {
        if parts == 2 { it.interleaved(&[2 * it.layout.len()]) } else { Ok(it.clone()) }
    };
    if out.layout.is_contiguous() {
        return lines.scan(&real(out)?, &real(&x)?);
    }
    let packed = Untyped::empty(device, out.dtype, out.shape())?;
    lines.scan(&real(&packed)?, &real(&x)?)?;
    out.assign(Input::Array(&packed))
}

/// Running products of a type with no scan kernel: each pass doubles the factors in every element.
fn products_by_doubling(x: &Untyped, axis: usize) -> Result<Untyped> {
    let (products, len) = (x.copy()?, x.shape()[axis]);
    let part = |range| products.view(products.layout.narrowed(axis, range));
    for step in (0..len.next_power_of_two().ilog2()).map(|pass| 1 << pass) {
        let (earlier, later) = (part(0..len - step), part(step..len));
        apply_into(mul::INSTANCES, &later, &[Input::Array(&earlier), Input::Array(&later)])?;
    }
    Ok(products)
}

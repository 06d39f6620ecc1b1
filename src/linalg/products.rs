//! Traces, cross products and powers, as formulas of other operations.

use super::lu::inverse;
use super::matrices::{split_shape, square_shape};
use crate::array::{Untyped, broadcast_shapes};
use crate::engine::axes::resolve;
use crate::error::ensure;
use crate::{AnyElement, AnyNumber, Array, AxisIndex, Component, Result};

/// The [`sum`](Array::sum) of the diagonal of each matrix that lies `offset` above the main one.
pub fn trace<T: AnyElement>(a: &Array<T>, offset: isize) -> Result<Array<T::Summed>> {
    split_shape("trace", &a.raw)?;
    a.diagonal(offset, -2, -1)?.sum_axis(-1)
}

/// The cross products of the vectors of three elements along `axis` of each array. The other axes
/// broadcast, and the result has its vectors along its own `axis`.
pub fn cross<T: AnyNumber>(a: &Array<T>, b: &Array<T>, axis: impl AxisIndex) -> Result<Array<T>> {
    Untyped::common_device("cross", [&a.raw, &b.raw])?;
    let vectors = |x: &Array<T>| x.move_axis(resolve("cross", axis, x.shape())?, -1);
    let (u, v) = (vectors(a)?, vectors(b)?);
    let shape = broadcast_shapes(u.shape(), v.shape());
    ensure!(
        shape.is_some() && u.shape().last() == Some(&3) && v.shape().last() == Some(&3),
        Shape,
        "`cross` cannot pair shapes {:?} and {:?}: the vectors, of {} and {} elements, must have three, and the other axes must broadcast",
        a.shape(),
        b.shape(),
        u.shape()[u.ndim() - 1],
        v.shape()[v.ndim() - 1]
    );
    let (u, v) = (u.unstack(-1)?, v.unstack(-1)?);
    let minor = |i: usize, j: usize| u[i].try_mul(&v[j])?.try_sub(u[j].try_mul(&v[i])?);
    let axis = resolve("cross", axis, &shape.unwrap_or_default())?;
    Array::stack(&[minor(1, 2)?, minor(2, 0)?, minor(0, 1)?], axis)
}

/// Each square matrix to an integer power, by repeated squaring. A negative power is one of the
/// inverse, and waits and fails as [`inv`](super::inv) does.
pub fn matrix_power<T: Component>(a: &Array<T>, exponent: i64) -> Result<Array<T>> {
    const NAME: &str = "matrix_power";
    let (_, n) = square_shape(NAME, &a.raw)?;
    let base = match exponent {
        0 => return a.device().scope(|| Array::<T>::eye(n))?.broadcast_to(a.shape())?.copy(),
        1 => return a.copy(),
        ..0 => inverse(NAME, a)?,
        _ => a.clone(),
    };
    let (bits, mut power) = (exponent.unsigned_abs(), base.clone());
    for bit in (0..bits.ilog2()).rev() {
        power = power.matmul(&power)?;
        if bits >> bit & 1 == 1 {
            power = power.matmul(&base)?;
        }
    }
    Ok(power)
}

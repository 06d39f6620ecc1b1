//! Which elements of an array some indices name, and whether they all exist.

use cuprum_kernels::compare;
use cuprum_kernels::gather::{Lookup, all_within};
use cuprum_kernels::walk::Walk;

use crate::array::{Layout, Shape, Untyped, broadcast_shapes};
use crate::engine::axes::resolve;
use crate::engine::builtin::{apply, fold};
use crate::engine::operand::Input;
use crate::engine::walk::{self, Track};
use crate::error::error;
use crate::runtime::capture;
use crate::{Array, AxisIndex, DType, Error, Grid, Integer, Result};

/// How the indices' axes meet the array's.
#[derive(Clone, Copy, Debug)]
pub enum Pairing {
    /// Each index names a whole slice, and the indices' axes take the place of the indexed one.
    Slices,
    /// Each index names one element of its own line: the other axes broadcast together.
    Lines,
}

#[derive(Clone)]
pub struct Selection {
    pub operation: &'static str,
    pub array: Untyped,
    pub indices: Untyped,
    pub axis: usize,
    /// That of a gather's result, and of a scatter's values.
    pub shape: Shape,
    pairing: Pairing,
    signed: bool,
    /// Whether an index outside the axis is an error. The kernels never follow one in any case,
    /// since another thread could change the indices after the check.
    pub checked: bool,
}

impl Selection {
    pub fn new<I: Integer>(
        operation: &'static str,
        pairing: Pairing,
        array: &Untyped,
        indices: &Array<I>,
        axis: impl AxisIndex,
    ) -> Result<Self> {
        let axis = resolve(operation, axis, array.shape())?;
        let shape = selected_shape(operation, pairing, array, &indices.raw, axis)?;
        let (array, indices, signed) = (array.clone(), indices.raw.clone(), I::LOWEST < I::ZERO);
        Ok(Self { operation, array, indices, axis, shape, pairing, signed, checked: false })
    }

    /// The same, with a bad index as an error.
    pub fn checked(self) -> Result<Self> {
        let way_out = match self.pairing {
            Pairing::Slices => "at",
            Pairing::Lines => "along",
        };
        capture::forbid(&format!("check the indices of `{}` on the host", self.operation))
            .map_err(|it| it.reworded(|it| format!("{it}, or use `Array::{way_out}`")))?;
        Ok(Self { checked: true, ..self })
    }

    /// The same, with indices that writing to `written` cannot change.
    pub fn with_indices_apart_from(self, written: &Untyped) -> Result<Self> {
        match self.indices.may_overlap(written) {
            true => Ok(Self { indices: self.indices.copy()?, ..self }),
            false => Ok(self),
        }
    }

    /// A walk over the selection, which must not be empty: in `array`, which stands for the indexed
    /// one, in the indices, and in `other`, which has the selection's shape.
    pub fn plan(&self, array: &Untyped, other: &Untyped) -> (Walk, Lookup, Grid) {
        let (axis, index_axes) = (self.axis, self.indices.shape().len());
        let (whole, indices) = (broadcasting(array), broadcasting(&self.indices));
        let lookup = Lookup {
            len: array.shape()[axis] as u64,
            stride: whole.strides[axis] as u64,
            index_bytes: self.indices.dtype.size() as u32,
            signed: self.signed,
        };
        let (whole, indices) = match self.pairing {
            Pairing::Lines => (whole.resting(axis..axis + 1, 1), indices),
            Pairing::Slices => {
                let after = self.shape.len() - axis - index_axes;
                let indices = indices.resting(index_axes..index_axes, after).resting(0..0, axis);
                (whole.resting(axis..axis + 1, index_axes), indices)
            }
        };
        let tracks = [whole, indices, Track::of(other)];
        let (walk, grid) = walk::plan(array.device(), &self.shape, &tracks);
        (walk, lookup, grid)
    }

    /// If the selection is checked, waits to learn whether every index is inside the axis.
    pub fn check(&self) -> Result<()> {
        if !self.checked || self.indices.layout.len() == 0 {
            return Ok(());
        }
        let (dtype, len) = (self.indices.dtype, self.array.shape()[self.axis] as i128);
        let values = 1i128 << (8 * dtype.size());
        let possible = if self.signed { (-values / 2, values / 2 - 1) } else { (0, values - 1) };
        let (low, high) =
            if len == 0 { (1, 0) } else { (possible.0.max(-len), possible.1.min(len - 1)) };
        if (low, high) == possible {
            return Ok(());
        }
        let [low, high] =
            [low, high].map(|it| Input::Scalar(dtype, [it.rem_euclid(values) as u64, 0]));
        let inputs = [Input::Array(&self.indices), low, high];
        let inside = fold(all_within::INSTANCES, DType::Bool, &inputs, &(..).into())?;
        if Array::from_raw(inside).item()? { Ok(()) } else { Err(self.first_bad_index(low, high)?) }
    }

    fn first_bad_index(&self, low: Input<'_>, high: Input<'_>) -> Result<Error> {
        let (indices, shape) = (Input::Array(&self.indices), self.indices.shape());
        let less = |a, b| apply(compare::lt::INSTANCES, DType::Bool, &[a, b]).map(Array::from_raw);
        let bad: Array<bool> = less(indices, low)?.try_bitor(less(high, indices)?)?;
        let position = bad.argmax()?.item()? as usize;
        let coordinate = |(&len, stride)| position / stride as usize % len;
        let place: Shape =
            shape.iter().zip(Track::counting(shape).strides).map(coordinate).collect();
        let bits = Untyped::empty(self.indices.device(), DType::I64, &[])?;
        bits.convert(&self.indices.view(self.indices.layout.at(&place)?))?;
        let bits = Array::<i64>::from_raw(bits).item()?;
        let index: i128 = if self.signed { bits.into() } else { bits.cast_unsigned().into() };
        Ok(error!(
            Index,
            "`{}` got index {index} (at {place:?} of the indices) for axis {}, whose length is {}",
            self.operation,
            self.axis,
            self.array.shape()[self.axis]
        ))
    }
}

fn selected_shape(
    operation: &str,
    pairing: Pairing,
    array: &Untyped,
    indices: &Untyped,
    axis: usize,
) -> Result<Shape> {
    Untyped::common_device(operation, [array, indices])?;
    let (whole, indices) = (array.shape(), indices.shape());
    let with = |middle| -> Shape { [&whole[..axis], middle, &whole[axis + 1..]].concat().into() };
    let shape = match pairing {
        Pairing::Slices => with(indices),
        Pairing::Lines => broadcast_shapes(&with(&[1]), indices)
            .filter(|_| indices.len() == whole.len())
            .ok_or_else(|| {
                error!(
                    Shape,
                    "`{operation}` cannot pair indices of shape {indices:?} with shape {whole:?}: they need as many axes, and all but axis {axis} must broadcast"
                )
            })?,
    };
    Layout::contiguous(&shape).map(|_| shape)
}

/// The array's track, which stays in place along its axes of length 1.
fn broadcasting(array: &Untyped) -> Track {
    let mut track = Track::of(array);
    let single = track.strides.iter_mut().zip(array.shape()).filter(|(_, len)| **len == 1);
    single.for_each(|(stride, _)| *stride = 0);
    track
}

//! Selection by a mask.

use cuda_std::__private::Kernel;
use cuprum_kernels::mask::{self, ChainedCompact, Compact, WORD};
use cuprum_kernels::scan::THREADS;

use crate::array::{Shape, Untyped};
use crate::engine::grid::launch_with;
use crate::engine::operand::Input;
use crate::engine::walk::{self, Track, instance};
use crate::engine::{look_back, map};
use crate::error::{ensure, error};
use crate::ops::select_into;
use crate::runtime::capture;
use crate::{AnyElement, AnyOperand, Array, Complex, DType, ErrorKind, Grid, Result};

impl<T: AnyElement> Array<T> {
    /// A new array of what `mask` selects, in row-major order: NumPy's `x[mask]`.
    ///
    /// The mask has the shape of the array or of its leading axes, and one axis takes their place.
    /// That axis's length must reach the host, so this waits, and a graph cannot capture it.
    /// The result may hold up to three times the memory of its elements; a [`copy`](Self::copy) does not.
    ///
    /// ```
    /// # use cuprum::Array;
    /// let x = Array::from_slice(&[1, 2, 3, 4, 5, 6])?.reshape([3, 2])?;
    /// let rows = x.filter(&Array::from_slice(&[true, false, true])?)?;
    /// assert_eq!((rows.shape(), rows.to_vec()?), (&[2, 2][..], vec![1, 2, 5, 6]));
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn filter(&self, mask: &Array<bool>) -> Result<Self> {
        compact("filter", Kept::Elements, &self.raw, &mask.raw).map(Self::from_raw)
    }

    /// The coordinates of the elements that are not zero, in row-major order: an array for each
    /// axis. Their length must reach the host, so this waits, and a graph cannot capture it.
    ///
    /// ```
    /// let x = cuprum::Array::from_slice(&[0, 5, 7, 0])?.reshape([2, 2])?;
    /// let found = x.nonzero()?;
    /// assert_eq!((found[0].to_vec()?, found[1].to_vec()?), (vec![0, 1], vec![1, 0]));
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn nonzero(&self) -> Result<Vec<Array<u64>>> {
        ensure!(self.ndim() > 0, Shape, "`nonzero` needs at least one axis; `flatten` gives one");
        let mask = self.truth()?.raw;
        let mut rest = Array::from_raw(compact("nonzero", Kept::Positions, &mask, &mask)?);
        let mut coordinates = Vec::new();
        for &len in self.shape()[1..].iter().rev() {
            coordinates.push(rest.try_rem(len as u64)?);
            rest = rest.try_div(len as u64)?;
        }
        coordinates.push(rest);
        coordinates.reverse();
        Ok(coordinates)
    }

    /// Overwrites the elements where `mask` is true with those of `values` in the same places:
    /// NumPy's `copyto(x, values, where=mask)`, and `x[mask] = scalar`. Both broadcast to the
    /// array's shape. It fuses, and never waits.
    pub fn assign_where(
        &mut self,
        mask: &Array<bool>,
        values: impl AnyOperand<Value = T>,
    ) -> Result<()> {
        let old = self.clone();
        select_into(self, mask, values, old)
            .map_err(|error| error.reworded(|text| text.replace("`select`", "`assign_where`")))
    }

    /// Overwrites what [`filter`](Self::filter) would read: NumPy's `x[mask] = values`, which
    /// broadcast to that shape. Checking their number waits, so a graph cannot capture this.
    ///
    /// ```
    /// # use cuprum::Array;
    /// let mut x = Array::from_slice(&[1, -2, 3, -4])?;
    /// x.assign_filtered(&x.lt(0)?, &Array::from_slice(&[20, 40])?)?;
    /// assert_eq!(x.to_vec()?, [1, 20, 3, 40]);
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn assign_filtered(&mut self, mask: &Array<bool>, values: &Self) -> Result<()> {
        const NAME: &str = "assign_filtered";
        let row: Shape = row_shape(NAME, &self.raw, &mask.raw)?.into();
        Untyped::common_device(NAME, [&self.raw, &values.raw])?;
        self.raw.ensure_writable(NAME)?;
        let counts = mask.cumsum()?;
        let selected = [&[last(&counts)? as usize], &row[..]].concat();
        let rows = values.broadcast_to(&selected).map_err(|_| {
            error!(
                Shape,
                "`{NAME}` cannot broadcast values of shape {:?} to {selected:?}, which the mask selects",
                values.shape()
            )
        })?;
        let spread =
            rows.at(&counts.try_sub(1)?.reshape(mask.shape())?, 0)?.take_or(T::default())?;
        let mask = mask.reshape([mask.shape(), &vec![1; row.len()]].concat())?;
        self.assign_where(&mask, spread)
    }
}

/// The shape of what each element of `mask` selects from `x`, for an operation that counts them.
fn row_shape<'a>(operation: &str, x: &'a Untyped, mask: &Untyped) -> Result<&'a [usize]> {
    capture::forbid(&format!("count on the host what `{operation}` selects"))?;
    Untyped::common_device(operation, [x, mask])?;
    x.shape().strip_prefix(mask.shape()).ok_or_else(|| {
        error!(
            Shape,
            "`{operation}` cannot select from shape {:?} by a mask of shape {:?}: it needs the shape of the array or of its leading axes",
            x.shape(),
            mask.shape()
        )
    })
}

/// Waits for the last of some running counts.
fn last<T: AnyElement>(counts: &Array<T>) -> Result<T> {
    if counts.is_empty() { Ok(T::default()) } else { counts.get([counts.len() - 1]) }
}

/// What [`compact`] lists for each selected place.
#[derive(Clone, Copy, PartialEq)]
enum Kept {
    Elements,
    Positions,
}

fn compact(operation: &str, kept: Kept, x: &Untyped, mask: &Untyped) -> Result<Untyped> {
    let row = row_shape(operation, x, mask)?;
    let is_flat = row.is_empty() && x.layout.is_contiguous() && !x.as_bits().dtype.is_complex();
    if is_flat && kept == Kept::Elements && x.layout.len() > 0 && !x.device().is_cpu() {
        match in_one_pass(x, mask) {
            // The result itself may still fit.
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {}
            outcome => return outcome,
        }
    }
    counting_first(kept, x, mask, row)
}

/// A result of [`in_one_pass`] is copied if its memory is more than this many times too large. Copying a
/// larger part would cost more than a second pass over the mask.
const MOST_SLACK: usize = 3;

/// Selects from contiguous elements into room for all of them.
fn in_one_pass(x: &Untyped, mask: &Untyped) -> Result<Untyped> {
    let (device, len, mask) = (x.device(), x.layout.len(), mask.contiguous()?);
    let (room, count) =
        (Untyped::empty(device, x.dtype, &[len])?, Untyped::empty(device, DType::U64, &[1])?);
    let spans = len.div_ceil(mask::SPAN);
    let (chain, board) = look_back::chain(device, [1, spans], DType::U64)?;
    let grid = Grid::covering(spans * WORD, THREADS as usize);
    let job = ChainedCompact {
        input: x.address(),
        mask: mask.address(),
        len,
        output: room.address(),
        count: count.address(),
        chain,
    };
    let kernel =
        instance!(mask::compact_chained, ChainedCompact, x.as_bits().dtype, [u8, u16, u32, u64]);
    let accesses = [x.read(), mask.read(), board.update(), room.overwrite(), count.overwrite()];
    // SAFETY: the job describes exactly those arrays, and no view reaches the room that stays unwritten.
    unsafe { launch_with(device, kernel, grid, &job, &accesses)? };
    let count = last(&Array::<u64>::from_raw(count))? as usize;
    let selected = room.view(room.layout.narrowed(0, 0..count));
    if count * MOST_SLACK < len { selected.copy() } else { Ok(selected) }
}

/// Packs the mask into words and counts the bits up to each, so that any view can be walked into a result
/// of the exact size.
fn counting_first(kept: Kept, x: &Untyped, mask: &Untyped, row: &[usize]) -> Result<Untyped> {
    let (bits, dtype) =
        (x.as_bits().dtype, if kept == Kept::Elements { x.dtype } else { DType::U64 });
    let (device, leading) = (x.device(), mask.shape().len());
    let (words, counts) = pack(mask)?;
    let out = Untyped::empty(device, dtype, &[&[last(&counts)? as usize], row].concat())?;
    if out.layout.len() == 0 {
        return Ok(out);
    }

    let row_bytes = Track::of(&out).strides[0] as u64;
    let tracks = [
        Track::of(x),
        Track::counting(mask.shape()).resting(leading..leading, row.len()),
        Track::of(&out).resting(0..1, leading),
    ];
    let (walk, grid) = walk::plan(device, x.shape(), &tracks);
    let job = Compact { walk, words: words.address(), counts: counts.raw.address(), row_bytes };
    let kernel = match kept {
        Kept::Elements => {
            instance!(mask::compact, Compact, bits, [u8, u16, u32, u64, Complex<f64>])
        }
        Kept::Positions => <mask::compact_positions as Kernel<(Compact,), ()>>::kernel(),
    };
    let accesses = [x.read(), words.read(), counts.raw.read(), out.overwrite()];
    // SAFETY: the output has a row for each bit of the words, to which nobody else has a handle.
    unsafe { launch_with(device, kernel, grid, &job, &accesses)? };
    Ok(out)
}

/// The mask as words of bits, and for each word the bits that are set up to its end.
fn pack(mask: &Untyped) -> Result<(Untyped, Array<u64>)> {
    let per_word =
        |dtype| Untyped::empty(mask.device(), dtype, &[mask.layout.len().div_ceil(WORD)]);
    let (words, ones) = (per_word(DType::U32)?, per_word(DType::U8)?);
    map::run(
        mask::pack_mask::INSTANCES[0],
        &[&words, &ones],
        &[Input::Array(&mask.contiguous()?)],
    )?;
    Ok((words, Array::<u8>::from_raw(ones).cumsum()?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Device;

    /// Without a GPU, nothing else runs that kernel on the CPU.
    #[test]
    fn one_pass_selects_what_an_iterator_does() -> Result<()> {
        Device::cpu().scope(|| {
            for (len, period) in [(1, 1), (4095, 2), (4096, 1), (5000, 7), (140_000, 3), (70, 99)] {
                let keeps = |i: &u32| (i.wrapping_mul(*i) / 5 + 1).is_multiple_of(period);
                let x = Array::from_slice(&Vec::from_iter(0..len))?;
                let mask = Array::from_slice(&Vec::from_iter((0..len).map(|i| keeps(&i))))?;
                let selected = Array::<u32>::from_raw(in_one_pass(&x.raw, &mask.raw)?);
                assert_eq!(selected.to_vec()?, Vec::from_iter((0..len).filter(keeps)), "{len}");
            }
            Ok(())
        })
    }
}

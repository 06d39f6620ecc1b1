//! Selection by a mask: pack it into words, count the bits up to each, and copy.

use cuprum_kernels::index::{self, Compact, WORD};

use crate::array::Untyped;
use crate::engine::grid::launch_with;
use crate::engine::map;
use crate::engine::operand::Input;
use crate::engine::walk::{self, Track, instance};
use crate::error::ensure;
use crate::runtime::capture;
use crate::{Array, DType, Element, Result, f16};

impl<T: Element> Array<T> {
    /// A new array of what `mask` selects, in row-major order: NumPy's `x[mask]`.
    ///
    /// The mask has the shape of the array or of its leading axes, and one axis takes their place.
    /// That axis's length must reach the host, so this waits, and a graph cannot capture it.
    ///
    /// ```
    /// # use cuprum::Array;
    /// let x = Array::from_slice(&[1, 2, 3, 4, 5, 6])?.reshape([3, 2])?;
    /// let rows = x.filter(&Array::from_slice(&[true, false, true])?)?;
    /// assert_eq!((rows.shape(), rows.to_vec()?), (&[2, 2][..], vec![1, 2, 5, 6]));
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn filter(&self, mask: &Array<bool>) -> Result<Self> {
        filter(&self.raw, &mask.raw).map(Self::from_raw)
    }
}

fn filter(x: &Untyped, mask: &Untyped) -> Result<Untyped> {
    capture::forbid("count on the host what `filter` selects")?;
    let device = Untyped::common_device("filter", [x, mask])?;
    ensure!(
        x.shape().starts_with(mask.shape()),
        Shape,
        "cannot filter shape {:?} by a mask of shape {:?}: it needs the shape of the array or of its leading axes",
        x.shape(),
        mask.shape()
    );
    let (words, counts) = pack(mask)?;
    let selected = if counts.is_empty() { 0 } else { counts.get([counts.len() - 1])? as usize };
    let (leading, row) = (mask.shape().len(), &x.shape()[mask.shape().len()..]);
    let out = Untyped::empty(device, x.dtype, &[&[selected], row].concat())?;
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
    let kernel = instance!(index::compact, Compact, x.as_bits().dtype, [u8, f16, u32, u64]);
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
        index::pack_mask::INSTANCES[0],
        &[&words, &ones],
        &[Input::Array(&mask.contiguous()?)],
    )?;
    Ok((words, Array::<u8>::from_raw(ones).cumsum()?))
}

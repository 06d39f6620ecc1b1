//! Borders around an array.

use std::ops::Range;

use crate::array::Shape;
use crate::error::ensure;
use crate::{AnyElement, Array, Result};

/// What [`Array::pad`] puts into the border. The examples pad `1 2 3` by two on each side.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Pad<T> {
    /// This value: `0 0 1 2 3 0 0`.
    Constant(T),
    /// The nearest element: `1 1 1 2 3 3 3`.
    Edge,
    /// The mirror image about the outermost element: `3 2 1 2 3 2 1`.
    Reflect,
    /// The mirror image that repeats the outermost element: `2 1 1 2 3 3 2`.
    Symmetric,
    /// The elements of the other end: `2 3 1 2 3 1 2`.
    Wrap,
}

impl<T> Pad<T> {
    /// The place within `0..len` that gives its element to one outside.
    fn source(&self, place: i64, len: i64) -> i64 {
        match self {
            Self::Constant(_) | Self::Edge => place.clamp(0, len - 1),
            Self::Wrap => place.rem_euclid(len),
            Self::Reflect => {
                let period = (2 * len - 2).max(1);
                place.rem_euclid(period).min((-place).rem_euclid(period))
            }
            Self::Symmetric => place.rem_euclid(2 * len).min((-1 - place).rem_euclid(2 * len)),
        }
    }
}

impl<T: AnyElement> Array<T> {
    /// A new array with a border around this one. `widths` has the elements to add before and
    /// after each axis, or one such pair for all.
    ///
    /// ```
    /// # use cuprum::{Array, Pad};
    /// let x = Array::from_slice(&[1, 2, 3])?;
    /// assert_eq!(x.pad([(1, 0)], Pad::Constant(0))?.to_vec()?, [0, 1, 2, 3]);
    /// assert_eq!(x.pad([(2, 2)], Pad::Reflect)?.to_vec()?, [3, 2, 1, 2, 3, 2, 1]);
    /// # Ok::<(), cuprum::Error>(())
    /// ```
    pub fn pad(&self, widths: impl AsRef<[(usize, usize)]>, mode: Pad<T>) -> Result<Self> {
        let (widths, shape) = (widths.as_ref(), self.shape());
        ensure!(
            widths.len() == 1 || widths.len() == shape.len(),
            Shape,
            "cannot pad shape {shape:?} by {widths:?}: that needs a pair for each axis, or one for all"
        );
        let (mut padded, mut inside) = (Shape::new(), Vec::new());
        for (axis, (&len, &(before, after))) in shape.iter().zip(widths.iter().cycle()).enumerate()
        {
            ensure!(
                len > 0 || (before, after) == (0, 0) || matches!(mode, Pad::Constant(_)),
                Shape,
                "cannot pad the empty axis {axis} of shape {shape:?} with `{mode:?}`; use `Constant`"
            );
            inside.push(before..before.saturating_add(len));
            padded.push(inside[axis].end.saturating_add(after));
        }

        // SAFETY: the middle is written first. Each axis's borders then widen what is written,
        // and read only that, until it is the whole.
        let out = Self::from_raw(unsafe { self.raw.unwritten_like(&padded)? });
        let whole_before = |axis: usize| {
            let later = inside.iter().enumerate().skip(axis);
            later.fold(out.clone(), |part, (axis, range)| part.part(axis, range.clone()))
        };
        whole_before(0).assign(self)?;
        for (axis, inside) in inside.iter().enumerate() {
            let lines = whole_before(axis + 1);
            for border in [0..inside.start, inside.end..padded[axis]] {
                lines.fill_border(axis, border, inside, mode)?;
            }
        }
        Ok(out)
    }

    fn fill_border(
        &self,
        axis: usize,
        border: Range<usize>,
        inside: &Range<usize>,
        mode: Pad<T>,
    ) -> Result<()> {
        let mut target = self.part(axis, border.clone());
        if target.is_empty() {
            return Ok(());
        }
        if let Pad::Constant(value) = mode {
            return target.assign(value);
        }
        let source = |place| mode.source(place as i64 - inside.start as i64, inside.len() as i64);
        let sources: Vec<i64> = border.map(source).collect();
        let sources = self.device().scope(|| Array::from_slice(&sources))?;
        target.assign(self.part(axis, inside.clone()).at(&sources, axis)?.take_or(T::default())?)
    }
}

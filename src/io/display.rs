//! Printing arrays.

use std::fmt::{self, Write};

use cuda_std::__private::bits_of;

use crate::array::types::component;
use crate::array::{Layout, Shape, Untyped};
use crate::runtime::capture;
use crate::{AnyElement, Array, DType, Device, Result};

// NumPy's defaults: an array of more elements than the threshold shows only the edges of each axis.
const THRESHOLD: usize = 1000;
const EDGE: usize = 3;
const LINE_WIDTH: usize = 75;

/// Waits for the elements and shows them, row by row. Beyond 1,000 elements it fetches and shows
/// only the first and last three along each axis, unless the format is `{:#}`.
///
/// A precision applies to floats, and a width to each element. If the elements cannot be read, the
/// error is shown in their place.
///
/// ```
/// # use cuprum::Array;
/// let x = Array::from_slice(&[1.0f32, -2.5, 30.0, 4.0])?.reshape([2, 2])?;
/// assert_eq!(format!("{x:.2}"), "[[ 1.00, -2.50],\n [30.00,  4.00]]");
/// assert_eq!(Array::<u8>::ones([5000])?.to_string(), "[1, 1, 1, ..., 1, 1, 1]");
/// # Ok::<(), cuprum::Error>(())
/// ```
impl<T: AnyElement> fmt::Display for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("[]");
        }
        let abridge = self.len() > THRESHOLD && !f.alternate();
        let shorten = |&len: &usize| if abridge { len.min(2 * EDGE) } else { len };
        let shown: Shape = self.shape().iter().map(shorten).collect();
        let values = match edges(&self.raw, &shown).and_then(|it| Self::from_raw(it).to_vec()) {
            Ok(values) => values,
            Err(error) => return write!(f, "<{self:?}: {error}>"),
        };
        let is_float = matches!(
            component(T::ELEMENT_TYPE),
            DType::F16 | DType::BF16 | DType::F32 | DType::F64
        );
        let precision = f.precision().filter(|_| is_float);
        let text = |i: usize| match (T::ELEMENT_TYPE, bits_of(values[i])) {
            (DType::ComplexF32, [both, _]) => {
                complex([both, both >> 32].map(|bits| f32::from_bits(bits as u32)), precision)
            }
            (DType::ComplexF64, parts) => complex(parts.map(f64::from_bits), precision),
            _ => real(values[i], precision),
        };
        let width = (0..values.len()).map(|i| text(i).len()).chain(f.width()).max().unwrap_or(0);
        Table { shape: self.shape(), shown: &shown, width, text: &text }.write(f, 0, 0)
    }
}

fn real(value: impl fmt::Debug + fmt::Display, precision: Option<usize>) -> String {
    match precision {
        Some(digits) => format!("{value:.digits$}"),
        // This form keeps the point of a whole float, and gives a huge one an exponent.
        None => format!("{value:?}"),
    }
}

/// As in `1.0-2.5i`.
fn complex(parts: [impl fmt::Debug + fmt::Display; 2], precision: Option<usize>) -> String {
    let [re, im] = parts.map(|part| real(part, precision));
    format!("{re}{}{im}i", if im.starts_with('-') { "" } else { "+" })
}

/// An array of shape `shown`, with both ends of each axis that is longer in `array`.
fn edges(array: &Untyped, shown: &[usize]) -> Result<Untyped> {
    capture::forbid("read an array on the host")?;
    if shown == array.shape() {
        return Ok(array.clone());
    }
    // The card may be full.
    let edges = Untyped::empty(Device::cpu(), array.dtype, shown)?;
    let cut: Shape = (0..shown.len()).filter(|&axis| shown[axis] < array.shape()[axis]).collect();
    for corner in 0..1 << cut.len() {
        let narrow = |layout: Layout, (bit, &axis): (usize, &usize)| {
            let start = if corner >> bit & 1 == 0 { 0 } else { layout.shape()[axis] - EDGE };
            layout.narrowed(axis, start..start + EDGE)
        };
        let part = |whole: &Untyped| whole.view(cut.iter().enumerate().fold(whole.layout, narrow));
        part(&edges).copy_from(&part(array))?;
    }
    Ok(edges)
}

struct Table<'a> {
    shape: &'a [usize],
    shown: &'a [usize],
    width: usize,
    /// The shown element at a row-major position.
    text: &'a dyn Fn(usize) -> String,
}

impl Table<'_> {
    /// Writes the part that has this row-major position among the axes before `axis`.
    fn write(&self, f: &mut fmt::Formatter<'_>, axis: usize, part: usize) -> fmt::Result {
        let Some(&count) = self.shown.get(axis) else {
            return write!(f, "{:>1$}", (self.text)(part), self.width);
        };
        let mut entries: Vec<_> = (part * count..(part + 1) * count).map(Some).collect();
        if count < self.shape[axis] {
            entries.insert(EDGE, None);
        }
        let (indent, inner_axes) = (axis + 1, self.shape.len() - axis - 1);
        // Each element is followed by a comma and a space, but a line's last by the brackets at most.
        let per_line = ((LINE_WIDTH + 2 - 2 * indent) / (self.width + 2)).max(1);
        f.write_char('[')?;
        for (i, entry) in entries.into_iter().enumerate() {
            match i {
                0 => {}
                _ if inner_axes == 0 && i % per_line != 0 => f.write_str(", ")?,
                _ => write!(f, ",{}{:indent$}", "\n".repeat(inner_axes.max(1)), "")?,
            }
            match entry {
                Some(entry) => self.write(f, axis + 1, entry)?,
                None => f.write_str("...")?,
            }
        }
        f.write_char(']')
    }
}

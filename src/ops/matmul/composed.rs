//! Products of the types that have no kernel, each made of one product of a type that has.
//!
//! The shapes have been checked, and the result is not empty.

use cuprum_kernels::complex::{add, times_i};

use super::multiply;
use super::product::Options;
use crate::Result;
use crate::array::types::wider;
use crate::array::{Layout, Untyped};
use crate::engine::builtin::{apply, apply_into};
use crate::engine::operand::Input;

/// For 16-bit integers, whose sums are the low halves of 32-bit ones.
pub fn widened(options: &Options, c: &Untyped, a: &Untyped, b: &Untyped) -> Result<()> {
    let wide = wider(c.dtype);
    let old = (!options.beta.is_zero()).then(|| c.cast(wide)).transpose()?;
    c.convert(&multiply(options, old.as_ref(), &a.cast(wide)?, &b.cast(wide)?)?)
}

/// A plain product of complex matrices, whose batches broadcast to `batch`. One operand is read as
/// it lies, as a real matrix twice as wide. The other, the smaller, is laid out anew.
pub fn complex(
    options: &Options,
    c: &Untyped,
    batch: &[usize],
    a: &Untyped,
    b: &Untyped,
) -> Result<()> {
    let matrix = |x: &Untyped, axis| match x.shape().len() {
        1 => x.layout.with_new_axis(axis).map(|layout| x.view(layout)),
        _ => Ok(x.clone()),
    };
    let (a, b) = (matrix(a, 0)?, matrix(b, 1)?);
    let (m, n) = (a.shape()[rows(&a)], b.shape()[rows(&b) + 1]);
    let new = |rows| Untyped::empty(c.device(), c.dtype, &[batch, &[rows, n]].concat());

    // Splitting A moves it and two results; doubling B moves that twice.
    if a.layout.len() + 2 * c.layout.len() < 2 * b.layout.len() {
        // Row i of A is Re + i Im, so row i of C is Re B + i Im B.
        let [re, im] = a.parts();
        let (split, [re_rows, im_rows]) = with_rows_doubled(&re)?;
        re_rows.assign(Input::Array(&re))?;
        im_rows.assign(Input::Array(&im))?;
        let both = new(2 * m)?;
        multiply(options, Some(&real(&both)?), &split, &real(&b)?)?;
        let [first, second] = alternate_rows(&both)?.map(|rows| rows.reshape(c.shape()));
        let turned = apply(times_i::INSTANCES, c.dtype, &[Input::Array(&second?)])?;
        return apply_into(add::INSTANCES, c, &[Input::Array(&first?), Input::Array(&turned)]);
    }

    // The real part of A's column k meets row k of B, and its imaginary part i times that row.
    let (doubled, [same, turned]) = with_rows_doubled(&b)?;
    same.assign(Input::Array(&b))?;
    apply_into(times_i::INSTANCES, &turned, &[Input::Array(&b)])?;
    let is_direct = c.layout.is_contiguous();
    let out = if is_direct { c.reshape(&[batch, &[m, n]].concat()) } else { new(m) }?;
    multiply(options, Some(&real(&out)?), &real(&a)?, &real(&doubled)?)?;
    if is_direct { Ok(()) } else { c.assign(Input::Array(&out.reshape(c.shape())?)) }
}

/// The axis of the rows of a stack of matrices.
fn rows(x: &Untyped) -> usize {
    x.shape().len() - 2
}

/// Complex matrices as real ones with twice the columns: a view, if they are contiguous.
fn real(x: &Untyped) -> Result<Untyped> {
    let mut shape = x.shape().to_vec();
    shape[rows(x) + 1] *= 2;
    x.contiguous()?.interleaved(&shape)
}

/// Views of the even rows and of the odd ones, of which there are equally many.
fn alternate_rows(x: &Untyped) -> Result<[Untyped; 2]> {
    let axes = x.layout.axes().enumerate();
    let halved = axes
        .map(|(axis, (len, step))| if axis == rows(x) { (len / 2, 2 * step) } else { (len, step) });
    let even = Layout::from_axes(x.layout.offset, halved)?;
    let mut odd = even;
    odd.offset = even.offset.wrapping_add_signed(x.layout.strides()[rows(x)]);
    Ok([x.view(even), x.view(odd)])
}

/// A new array like `x` with twice the rows, and its [`alternate_rows`].
fn with_rows_doubled(x: &Untyped) -> Result<(Untyped, [Untyped; 2])> {
    let mut shape = x.shape().to_vec();
    shape[rows(x)] *= 2;
    let whole = Untyped::empty(x.device(), x.dtype, &shape)?;
    alternate_rows(&whole).map(|halves| (whole, halves))
}

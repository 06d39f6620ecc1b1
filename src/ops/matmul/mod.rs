//! Matrix products: the public calls.

mod batches;
mod catalog;
mod choose;
mod composed;
mod cost;
mod direct;
mod hardware;
mod launch;
mod overlap;
mod probes;
mod product;
mod shapes;
mod stack;
#[cfg(test)]
mod tests;
mod variant;

use cuprum_kernels::matmul::Scalar;
pub(crate) use cuprum_kernels::matmul::Triangle;

use self::product::Options;
use self::shapes::{Shapes, inner_size};
use crate::array::{Shape, Untyped};
use crate::backend::cuda::Arch;
use crate::error::ensure;
use crate::{AnyNumber, Array, DType, Number, Result};

/// How `f32` matrices are multiplied on a GPU. Other types ignore it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Precision {
    /// As accurate as `f32` arithmetic, by the fastest way. Large products on Hopper decompose each
    /// value into three `bf16` pieces (bf16x3) for the tensor cores, unless a check on the device
    /// finds a value that this would harm.
    #[default]
    Full,
    /// Whole values only, never bf16x3.
    Plain,
    /// Lets the inputs be rounded to ten bits of mantissa, for speed.
    Tf32,
}

/// C = alpha·A·B + beta·C, with the shapes of [`Array::matmul`].
///
/// `S` is the type of alpha and beta: the element type, or `f32` for `f16` and `bf16`.
///
/// ```
/// # use cuprum::{Array, Gemm};
/// let a = Array::<f64>::ones([2, 3])?;
/// let mut c = Array::<f64>::ones([2, 2])?;
/// Gemm::new().alpha(2.0).beta(-1.0).apply_into(&mut c, &a, &a.t())?;
/// assert_eq!(c.to_vec()?, [5.0; 4]);
/// # Ok::<(), cuprum::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Gemm<S> {
    alpha: S,
    beta: S,
    precision: Precision,
    triangle: Option<Triangle>,
    newest: Arch,
    forced: Option<choose::Choice>,
}

impl<S: Number> Default for Gemm<S> {
    fn default() -> Self {
        Self::new()
    }
}

impl<S: Number> Gemm<S> {
    /// The plain product: alpha is 1 and beta is 0.
    pub fn new() -> Self {
        Self {
            alpha: S::ONE,
            beta: S::ZERO,
            precision: Precision::Full,
            triangle: None,
            newest: Arch::Sm90a,
            forced: None,
        }
    }

    /// Scales the product.
    pub fn alpha(self, alpha: S) -> Self {
        Self { alpha, ..self }
    }

    /// Scales what C held before. With 0 it is not read, so NaNs in it do not matter.
    pub fn beta(self, beta: S) -> Self {
        Self { beta, ..self }
    }

    /// How `f32` matrices are multiplied.
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// alpha·A·B, as a new array.
    pub fn apply<T: Number<Wide = S>>(&self, a: &Array<T>, b: &Array<T>) -> Result<Array<T>> {
        multiply(&self.beta(S::ZERO).options(), None, &a.raw, &b.raw).map(Array::from_raw)
    }

    /// C = alpha·A·B + beta·C. `c` may overlap the others. A block of the same matrix that shares no
    /// element with them is updated in place.
    pub fn apply_into<T: Number<Wide = S>>(
        &self,
        c: &mut Array<T>,
        a: &Array<T>,
        b: &Array<T>,
    ) -> Result<()> {
        self.update(&c.raw, &a.raw, &b.raw)
    }

    /// Asks for only this triangle of C, which need not be square. Each other element either keeps
    /// its value or gets that of the whole product.
    pub(crate) fn only(self, triangle: Triangle) -> Self {
        Self { triangle: Some(triangle), ..self }
    }

    /// [`apply_into`](Self::apply_into) for arrays of one type, whichever that is. They may be blocks
    /// of one matrix: C is copied only if it shares an element with A or B.
    pub(crate) fn update(&self, c: &Untyped, a: &Untyped, b: &Untyped) -> Result<()> {
        assert!(c.dtype == a.dtype && c.dtype == b.dtype);
        multiply(&self.options(), Some(c), a, b).map(drop)
    }

    fn options(&self) -> Options {
        Options {
            private: false,
            alpha: Scalar::new(self.alpha),
            beta: Scalar::new(self.beta),
            precision: self.precision,
            triangle: self.triangle,
            newest: self.newest,
            forced: self.forced,
        }
    }
}

impl<T: AnyNumber> Array<T> {
    /// The matrix product, as NumPy's `@`: over the last two axes, with the others broadcast as
    /// batches. A vector counts as a row on the left and a column on the right.
    ///
    /// Any strides work, and `f16` and `bf16` are summed in `f32`. On one device the result has the
    /// same bits each time. [`Gemm`] has the options.
    pub fn matmul(&self, other: &Self) -> Result<Self> {
        multiply(&plain(), None, &self.raw, &other.raw).map(Self::from_raw)
    }

    /// NumPy's `dot`: the sum over this array's last axis and `other`'s last but one, or only one.
    /// For vectors and matrices that is [`matmul`](Self::matmul); with a 0-d array it is `*`. Nothing
    /// is conjugated, as it is by [`vecdot`](Self::vecdot).
    pub fn dot(&self, other: &Self) -> Result<Self> {
        if self.ndim() == 0 || other.ndim() == 0 {
            return self.try_mul(other);
        }
        dot(&plain(), &self.raw, &other.raw).map(Self::from_raw)
    }
}

/// [`Array::matmul`], into `out`.
pub fn matmul_into<T: AnyNumber>(out: &mut Array<T>, a: &Array<T>, b: &Array<T>) -> Result<()> {
    multiply(&plain(), Some(&out.raw), &a.raw, &b.raw).map(drop)
}

/// The options of a plain product, which are the same for every type.
fn plain() -> Options {
    Gemm::<f32>::new().options()
}

fn dot(options: &Options, a: &Untyped, b: &Untyped) -> Result<Untyped> {
    let k = inner_size(a.shape(), b.shape())?;
    let (rows, ndim) = (&a.shape()[..a.shape().len() - 1], b.shape().len());
    if ndim <= 2 {
        return multiply(options, None, a, b);
    }
    let order: Shape =
        [ndim - 2].into_iter().chain((0..ndim).filter(|&axis| axis != ndim - 2)).collect();
    let b = b.view(b.layout.permuted(&order)?);
    let columns = &b.shape()[1..];
    let product = multiply(options, None, a, &b.reshape(&[k, columns.iter().product()])?)?;
    product.reshape(&[rows, columns].concat())
}

/// The product, in `out` or in a new array.
fn multiply(options: &Options, out: Option<&Untyped>, a: &Untyped, b: &Untyped) -> Result<Untyped> {
    let device = Untyped::common_device("matmul", [a, b].into_iter().chain(out))?;
    let shapes = Shapes::of(a.shape(), b.shape())?;
    let shape = &shapes.result;
    let c = out.map_or_else(|| Untyped::empty(device, a.dtype, shape), |out| Ok(out.clone()))?;
    ensure!(
        c.shape() == &shape[..],
        Shape,
        "multiplying {:?} by {:?} gives {shape:?}, and the output has shape {:?}",
        a.shape(),
        b.shape(),
        c.shape()
    );
    c.ensure_writable("matmul")?;
    if shape.contains(&0) {
        return Ok(c);
    }

    let options = &Options { private: out.is_none() && options.triangle.is_none(), ..*options };
    match c.dtype {
        DType::I16 | DType::U16 => composed::widened(options, &c, a, b),
        DType::ComplexF32 | DType::ComplexF64 => {
            composed::complex(options, &c, &shapes.batch, a, b)
        }
        _ => shapes.with_product(options, &c, [a, b], &mut |product| product.run(options)),
    }?;
    Ok(c)
}

//! Matrix products: the public calls, and their shapes.

mod catalog;
mod choose;
mod composed;
mod launch;
mod overlap;
mod product;
mod stack;

use cuprum_kernels::matmul::Scalar;

use self::overlap::shares_elements;
use self::product::{Options, Product};
use crate::array::{Layout, Shape, Untyped, broadcast_shapes};
use crate::error::{ensure, error};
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

/// The elements of each matrix on its main diagonal, and those below or above it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Triangle {
    Lower,
    Upper,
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
    spared: usize,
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
            spared: 0,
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

    /// C = alpha·A·B + beta·C. `c` may overlap the others.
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

    /// Plans for a card with this many multiprocessors fewer, so that persistent blocks leave them
    /// to another stream.
    pub(crate) fn sparing(self, multiprocessors: usize) -> Self {
        Self { spared: multiprocessors, ..self }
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
            spared: self.spared,
            forced: self.forced,
        }
    }

    /// For Cuprum's own tests: this product with each GPU kernel that `device` can run for `T`,
    /// each with its name. For all but two tiles, K is cut into up to `splits` parts, which are
    /// uneven if there are two.
    #[doc(hidden)]
    pub fn __with_each_kernel<T: Number<Wide = S>>(
        self,
        device: &crate::Device,
        splits: usize,
    ) -> Vec<(&'static str, Self)> {
        let variants =
            catalog::usable(T::DTYPE, self.precision, choose::Hardware::of(*device).arch);
        let split =
            if splits == 2 { choose::SplitK::Uneven(2) } else { choose::SplitK::Even(splits) };
        let force = |variant| Self {
            forced: Some(choose::Choice { variant, split, whole_tiles: 2, swapped: false }),
            ..self
        };
        variants.map(|variant| (variant.name(), force(variant))).collect()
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

/// The operands' inner size, once both have at least one axis.
fn inner_size(a: &[usize], b: &[usize]) -> Result<usize> {
    let (Some(&left), Some(&right)) = (a.last(), b.get(b.len().saturating_sub(2))) else {
        return Err(error!(
            Shape,
            "cannot multiply {a:?} by {b:?}: a matrix product needs at least one axis on each side"
        ));
    };
    ensure!(
        left == right,
        Shape,
        "cannot multiply {a:?} by {b:?}: inner sizes {left} and {right} differ"
    );
    Ok(left)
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

/// Checks the shapes, and turns vectors and batches into stacks of matrices.
fn multiply(options: &Options, out: Option<&Untyped>, a: &Untyped, b: &Untyped) -> Result<Untyped> {
    let device = Untyped::common_device("matmul", [a, b].into_iter().chain(out))?;
    let k = inner_size(a.shape(), b.shape())?;
    let (a_batch, rows) =
        a.shape()[..a.shape().len() - 1].split_at(a.shape().len().saturating_sub(2));
    let (b_batch, columns) = (
        &b.shape()[..b.shape().len().saturating_sub(2)],
        &b.shape()[(b.shape().len() - 1).max(1)..],
    );
    let batch = broadcast_shapes(a_batch, b_batch).ok_or_else(|| {
        error!(
            Shape,
            "cannot multiply {:?} by {:?}: batches {a_batch:?} and {b_batch:?} do not broadcast",
            a.shape(),
            b.shape()
        )
    })?;
    let shape: Shape = batch.iter().chain(rows).chain(columns).copied().collect();
    let c = out.map_or_else(|| Untyped::empty(device, a.dtype, &shape), |out| Ok(out.clone()))?;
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

    let options = &Options { private: out.is_none(), ..*options };
    match c.dtype {
        DType::I16 | DType::U16 => return composed::widened(options, &c, a, b).map(|()| c),
        DType::ComplexF32 | DType::ComplexF64 => {
            return composed::complex(options, &c, &batch, a, b).map(|()| c);
        }
        _ => {}
    }
    let [batches, m, n] = [&batch[..], rows, columns].map(|sizes| sizes.iter().product::<usize>());
    let stack = |operand: &Untyped, layout: Layout, matrix: [usize; 2]| {
        if batch.is_empty() && layout.shape() == matrix {
            return Ok(operand.view(layout.with_new_axis(0)?));
        }
        let full: Shape = batch.iter().chain(&matrix).copied().collect();
        operand.view(layout.broadcast_to(&full)?).reshape(&[batches, matrix[0], matrix[1]])
    };
    let b_layout = if columns.is_empty() { b.layout.with_new_axis(1)? } else { b.layout };
    let (left, right) = (stack(a, a.layout, [m, k])?, stack(b, b_layout, [k, n])?);
    match c
        .layout
        .reshaped(&[batches, m, n])?
        .filter(|_| !shares_elements(&c, a) && !shares_elements(&c, b))
    {
        Some(layout) => Product::new(c.view(layout), left, &right)?.run(options)?,
        None => {
            let separate = if options.beta.is_zero() {
                Untyped::empty(device, c.dtype, &shape)
            } else {
                c.copy()
            }?;
            Product::new(separate.reshape(&[batches, m, n])?, left, &right)?.run(options)?;
            c.assign(crate::engine::operand::Input::Array(&separate))?;
        }
    }
    Ok(c)
}

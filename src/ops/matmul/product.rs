//! A product of stacks, and the way that each device takes.

use cuprum_kernels::arithmetic;
use cuprum_kernels::matmul::{Problem, Scalar, simt};

use super::choose::{self, Choice, Hardware, Size};
use super::stack::Stack;
use super::{Precision, Triangle, catalog};
use crate::array::Untyped;
use crate::backend::cpu;
use crate::backend::cuda::Arch;
use crate::engine::builtin;
use crate::engine::operand::Input;
use crate::runtime::Access;
use crate::runtime::work::{self, Work};
use crate::{DType, Result};

/// Matrices with at most this many elements in C would leave a tile nearly empty.
const TINY: usize = 64;

const MANY_OUTPUTS: usize = 1024;

#[derive(Clone, Copy)]
pub struct Options {
    /// Whether C is new, so that nobody can look at it before the last kernel has been queued.
    pub private: bool,
    pub alpha: Scalar,
    pub beta: Scalar,
    pub precision: Precision,
    pub triangle: Option<Triangle>,
    /// The multiprocessors to leave idle.
    pub spared: usize,
    pub forced: Option<Choice>,
}

/// C has at least one element, and overlaps neither of the others. B is held as its transpose.
#[derive(Clone)]
pub struct Product {
    pub c: Stack,
    pub a: Stack,
    pub b: Stack,
}

impl Product {
    /// From arrays of shape (batch, m, n), (batch, m, k) and (batch, k, n).
    pub fn new(c: Untyped, a: Untyped, b: &Untyped) -> Result<Self> {
        let retyped =
            |array: Untyped| Stack(Untyped { dtype: catalog::kernel_dtype(array.dtype), ..array });
        let product = Self { c: retyped(c), a: retyped(a), b: retyped(b.clone()).transposed() };
        // The kernels write rows of C best.
        let product = if product.c.form().is_k_major() { product } else { product.swapped() };
        if product.c.shape()[0] > 1
            && product.b.form().matrices() == 1
            && let (Some(c), Some(a)) = (product.c.flattened()?, product.a.flattened()?)
        {
            return Ok(Self { c, a, b: product.b.distinct() });
        }
        Ok(product)
    }

    pub fn swapped(self) -> Self {
        Self { c: self.c.transposed(), a: self.b, b: self.a }
    }

    pub fn run(self, options: &Options) -> Result<()> {
        let ([batches, m, n], k) = (self.c.shape(), self.a.shape()[2]);
        let (device, dtype) = (self.c.0.device(), self.c.0.dtype);
        if let Some(choice) = options.forced {
            return self.launch(choice, options);
        }
        let is_float = matches!(dtype, DType::F16 | DType::BF16 | DType::F32 | DType::F64);
        let unscaled = options.alpha == Scalar::new(1u8) && options.beta.is_zero();
        if unscaled && k == 1 {
            let (a, b) = (&self.a.0, &self.b.transposed().0);
            builtin::apply_into(
                arithmetic::mul::INSTANCES,
                &self.c.0,
                &[Input::Array(a), Input::Array(b)],
            )
        } else if device.is_cpu() && is_float && k > 0 {
            self.call_library(options)
        } else if unscaled
            && (device.is_cpu()
                || m * n <= TINY
                || (m.min(n) == 1 && !(is_float && self.suits_thin_tiles())))
        {
            self.reduce()
        } else {
            let size = Size { batches, a: self.a.form().side(), b: self.b.form().side(), k };
            let choice = choose::choose(size, dtype, options.precision, Hardware::of(device));
            if choice.swapped { self.swapped() } else { self }.launch(choice, options)
        }
    }

    /// Whether a product with a vector has many outputs, along which the matrix is contiguous. A
    /// reduction would then take several passes, and thin tiles take one or two.
    fn suits_thin_tiles(&self) -> bool {
        let matrix =
            if self.a.shape()[1] > 1 { self.a.form().side() } else { self.b.form().side() };
        Hardware::of(self.c.0.device()).arch >= Arch::Sm80
            && matrix.lines >= MANY_OUTPUTS
            && matrix.contiguous
            && !matrix.k_major
    }

    /// The problem, not yet cut into tiles.
    pub fn problem(&self, options: &Options) -> Problem {
        let ([_, m, n], k) = (self.c.shape(), self.a.shape()[2]);
        Problem {
            a: self.a.matrix(),
            b: self.b.matrix(),
            c: self.c.matrix(),
            m,
            n,
            k,
            alpha: options.alpha,
            beta: options.beta,
            batches: 0,
            tile: [0; 2],
            tile_rows: 0,
            tile_columns: 0,
            whole_tiles: 0,
            splits: 0,
            first_len: 0,
            split_len: 0,
            partials: 0,
            fallback_flags: 0,
        }
    }

    pub fn c_access(&self, options: &Options) -> Access<'_> {
        if options.beta.is_zero() { self.c.0.overwrite() } else { self.c.0.update() }
    }

    /// As a reduction over (batch, m, n, k), which the larger operand's layout orders.
    fn reduce(&self) -> Result<()> {
        let (a, b) = (&self.a.0, &self.b.0);
        let (a, b) = (a.view(a.layout.with_new_axis(2)?), b.view(b.layout.with_new_axis(1)?));
        let inputs =
            if a.layout.len() > b.layout.len() { [&a, &b] } else { [&b, &a] }.map(Input::Array);
        builtin::fold_into(simt::dot::INSTANCES, &self.c.0, &inputs, &3.into())
    }

    fn call_library(&self, options: &Options) -> Result<()> {
        let (Stack(c), batches) = (&self.c, self.c.shape()[0]);
        let matmul = match c.dtype {
            DType::F64 => cpu::matmul::matmul::<f64>,
            DType::F32 => cpu::matmul::matmul::<f32>,
            _ => return self.call_library_widened(options),
        };
        let problem = self.problem(options);
        // SAFETY: the library reads A and B and writes all of C, which `submit` holds meanwhile.
        unsafe {
            let work = Work::cpu("matmul", move || matmul(&problem, batches));
            work::submit(
                c.device(),
                &[self.a.0.read(), self.b.0.read(), self.c_access(options)],
                work,
            )
        }
    }

    /// Half types go through `f32` copies.
    fn call_library_widened(&self, options: &Options) -> Result<()> {
        let widen = |stack: &Stack| {
            let Stack(narrow) = stack.distinct();
            let wide = Untyped::empty(narrow.device(), DType::F32, narrow.shape())?;
            wide.convert(&narrow)?;
            Ok::<_, crate::Error>(Stack(wide.view(wide.layout.broadcast_to(stack.0.shape())?)))
        };
        let wide = Self { c: widen(&self.c)?, a: widen(&self.a)?, b: widen(&self.b)? };
        wide.call_library(options)?;
        self.c.0.convert(&wide.c.0)
    }
}

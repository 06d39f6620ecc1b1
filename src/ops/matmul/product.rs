//! A product of stacks, and the way that each device takes.

use cuprum_kernels::arithmetic;
use cuprum_kernels::matmul::{Pick, Problem, Scalar, TileGrid, Triangle, simt};

use super::batches::Operand;
use super::choose::{Choice, Question};
use super::cost::Size;
use super::hardware::Hardware;
use super::stack::Stack;
use super::{Precision, catalog};
use crate::array::{Layout, Shape, Untyped};
use crate::backend::cpu;
use crate::backend::cuda::Arch;
use crate::engine::builtin;
use crate::engine::operand::Input;
use crate::runtime::Access;
use crate::runtime::work::{self, Work};
use crate::{DType, Result};

/// Matrices with at most this many elements in C would leave a tile nearly empty.
const TINY: usize = 64;

/// With fewer outputs than this and a longer K, the direct kernel's blocks would not fill a card.
const MANY_OUTPUTS: usize = 1024;
const LONG_K: usize = 2048;

#[derive(Clone, Copy)]
pub struct Options {
    /// Whether C is new, so that nobody can look at it before the last kernel has been queued.
    pub private: bool,
    pub alpha: Scalar,
    pub beta: Scalar,
    pub precision: Precision,
    pub triangle: Option<Triangle>,
    /// The newest kernels that it may run.
    pub newest: Arch,
    pub forced: Option<Choice>,
}

/// C has at least one element, and overlaps neither of the others. B is held as its transpose.
pub struct Product {
    pub c: Stack,
    pub a: Stack,
    pub b: Stack,
    /// As in [`Operand`], for A and for B.
    repeats: [usize; 2],
    pub triangle: Option<Triangle>,
}

impl Product {
    /// From matrices of shape (m, n), (m, k) and (k, n).
    pub fn new(c: Untyped, [a, b]: [Operand; 2], triangle: Option<Triangle>) -> Result<Self> {
        let retyped =
            |array: Untyped| Stack(Untyped { dtype: catalog::kernel_dtype(array.dtype), ..array });
        let product = Self {
            c: retyped(c),
            a: retyped(a.matrices),
            b: retyped(b.matrices).transposed(),
            repeats: [a.repeats, b.repeats],
            triangle,
        };
        // The kernels write rows of C best.
        let product = if product.c.form().is_k_major() { product } else { product.swapped() };
        let [batches, a_matrices, b_matrices] = product.matrices();
        if batches > 1
            && (a_matrices, b_matrices, triangle) == (batches, 1, None)
            && let (Some(c), Some(a)) = (product.c.flattened()?, product.a.flattened()?)
        {
            return Ok(Self { c, a, ..product });
        }
        Ok(product)
    }

    fn swapped(self) -> Self {
        Self {
            c: self.c.transposed(),
            a: self.b,
            b: self.a,
            repeats: [self.repeats[1], self.repeats[0]],
            triangle: self.triangle.map(Triangle::transposed),
        }
    }

    /// The matrices in C, A and B.
    fn matrices(&self) -> [usize; 3] {
        [&self.c, &self.a, &self.b].map(|stack| stack.shape()[0])
    }

    pub fn hardware(&self, options: &Options) -> Hardware {
        Hardware::of(self.c.0.device(), options.newest)
    }

    pub fn size(&self, options: &Options) -> Size {
        Size {
            batches: self.c.shape()[0],
            a: self.a.form().side(),
            b: self.b.form().side(),
            k: self.a.shape()[2],
            reads_c: !options.beta.is_zero(),
            triangle: self.triangle,
        }
    }

    pub fn question(&self, options: &Options) -> Question {
        let (size, hardware) = (self.size(options), self.hardware(options));
        Question { size, dtype: self.c.0.dtype, precision: options.precision, hardware }
    }

    pub fn run(self, options: &Options) -> Result<()> {
        let question @ Question { size, dtype, .. } = self.question(options);
        let is_cpu = self.c.0.device().is_cpu();
        let is_float = matches!(dtype, DType::F16 | DType::BF16 | DType::F32 | DType::F64);
        // Maps and reductions do not scale.
        let is_plain = options.alpha == Scalar::new(1u8) && options.beta.is_zero();
        let choice = match options.forced {
            Some(choice) => choice,
            None if is_plain && size.k == 1 => return self.multiply_elements(),
            None if is_cpu && is_float && size.k > 0 => return self.call_library(options),
            None if is_plain && (is_cpu || suits_reduction(size)) => return self.reduce(),
            None => question.choose(),
        };
        if choice.swapped { self.swapped() } else { self }.launch(choice, options)
    }

    /// The problem, not yet cut into tiles.
    pub fn problem(&self, options: &Options) -> Problem {
        let ([batches, m, n], k) = (self.c.shape(), self.a.shape()[2]);
        let pick = |i: usize| Pick { repeats: self.repeats[i], matrices: self.matrices()[i + 1] };
        Problem {
            a: self.a.matrix(),
            b: self.b.matrix(),
            c: self.c.matrix(),
            m,
            n,
            k,
            alpha: options.alpha,
            beta: options.beta,
            picks: [pick(0), pick(1)],
            batches: batches as u32,
            tile: [0; 2],
            tiles: TileGrid::default(),
            matrix_tiles: 0,
            whole_tiles: 0,
            split_tiles: 0,
            splits: 0,
            tasks: 0,
            first_len: 0,
            split_len: 0,
            partials: 0,
            partials_in_fragments: false,
            fallback_flags: 0,
        }
    }

    pub fn c_access(&self, options: &Options) -> Access<'_> {
        if options.beta.is_zero() { self.c.0.overwrite() } else { self.c.0.update() }
    }

    /// C, A and B with the same batch axes, along which the operands broadcast.
    fn with_batch_axes(&self) -> Result<[Untyped; 3]> {
        let ([batches, ..], [a, b]) = (self.c.shape(), self.repeats);
        let stacks = [(&self.c, 1), (&self.a, a), (&self.b, b)];
        // A stack moves on with the digits of C's batch number that are worth from here to there.
        let span = |(stack, repeats): (&Stack, usize)| repeats..repeats * stack.shape()[0];
        let spans = stacks.into_iter().map(span).filter(|span| !span.is_empty());
        let mut worths: Shape = spans.flat_map(|span| [span.start, span.end]).collect();
        worths.extend([1, batches]);
        worths.sort_unstable();
        worths.dedup();
        let [c, a, b] = stacks.map(|(stack @ Stack(array), repeats)| {
            let batch = worths.windows(2).rev().map(|pair| {
                let moves = span((stack, repeats)).contains(&pair[0]);
                let matrices = if moves { pair[0] / repeats } else { 0 };
                (pair[1] / pair[0], matrices as isize * array.layout.strides()[0])
            });
            let axes = batch.chain(array.layout.axes().skip(1));
            Layout::from_axes(array.layout.offset, axes).map(|layout| array.view(layout))
        });
        Ok([c?, a?, b?])
    }

    /// The operands with the axes (batches…, m, n, k), and C with all but the last.
    fn spread(&self) -> Result<[Untyped; 3]> {
        let [c, a, b] = self.with_batch_axes()?;
        let m_axis = c.shape().len() - 2;
        let (left, right) = (a.layout.with_new_axis(m_axis + 1)?, b.layout.with_new_axis(m_axis)?);
        Ok([c, a.view(left), b.view(right)])
    }

    /// For a K of 1.
    fn multiply_elements(&self) -> Result<()> {
        let [c, a, b] = self.spread()?;
        let [a, b] =
            [a, b].map(|it| it.view(it.layout.without_axes(|axis| axis == c.shape().len())));
        builtin::apply_into(arithmetic::mul::INSTANCES, &c, &[&a, &b].map(Input::Array))
    }

    /// As a reduction over K, which the larger operand's layout orders.
    fn reduce(&self) -> Result<()> {
        let [c, a, b] = self.spread()?;
        let inputs =
            if a.layout.len() > b.layout.len() { [&a, &b] } else { [&b, &a] }.map(Input::Array);
        builtin::fold_into(simt::dot::INSTANCES, &c, &inputs, &(-1).into())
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
        let widen = |Stack(narrow): &Stack| {
            let wide = Untyped::empty(narrow.device(), DType::F32, narrow.shape())?;
            wide.convert(narrow).map(|()| Stack(wide))
        };
        let wide = Self { c: widen(&self.c)?, a: widen(&self.a)?, b: widen(&self.b)?, ..*self };
        wide.call_library(options)?;
        self.c.0.convert(&wide.c.0)
    }
}

/// Whether a product is of vectors, or has a few thin or tiny results and a long K.
fn suits_reduction(size: Size) -> bool {
    let (m, n) = (size.a.lines, size.b.lines);
    let is_few = size.batches * m.max(n) < MANY_OUTPUTS && size.k > LONG_K;
    m * n == 1 || ((m * n <= TINY || m.min(n) == 1) && (is_few || size.is_huge()))
}

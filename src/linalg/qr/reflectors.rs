//! Products of Householder reflectors, applied in blocks.
//!
//! A block is I − V·T·Vᵀ. T is never formed: its inverse, the *coupling*, is the upper triangle of
//! VᵀV with the diagonal halved, so a product and a triangular solve do its work.

use cuprum_kernels::spectral::panel::WIDTH;
use cuprum_kernels::spectral::scale::coupling_diagonal;

use super::panel::Panels;
use crate::Result;
use crate::engine::builtin;
use crate::engine::operand::Input;
use crate::linalg::matrices::Matrices;
use crate::linalg::triangular::{Triangular, solve_in_place};

/// The reflectors of a block: the least inner size at which products reach their full speed.
const BLOCK: usize = 256;

#[derive(Clone)]
struct Block {
    v: Matrices,
    /// With its transpose in the lower triangle.
    coupling: Matrices,
}

impl Block {
    fn new(v: Matrices) -> Result<Self> {
        let coupling = v.t().times(&v)?;
        let diagonals = coupling.diagonals();
        builtin::apply_into(coupling_diagonal::INSTANCES, &diagonals, &[Input::Array(&diagonals)])?;
        Ok(Self { v, coupling })
    }

    /// Multiplies `c` from the left by the block, or by its transpose if `part` is the lower.
    fn apply(&self, c: &Matrices, part: Triangular) -> Result<()> {
        if c.is_empty() {
            return Ok(());
        }
        let weights = self.v.t().times(c)?;
        solve_in_place(&self.coupling, part, &weights)?;
        c.subtract_product(&self.v, &weights)
    }
}

/// Q = H₀·H₁·…, where Hⱼ leaves the first j rows alone.
#[derive(Clone)]
pub struct Reflectors(Vec<Block>);

impl Reflectors {
    /// From their vectors: the columns of `v`, which has zeros above its diagonal.
    pub fn new(v: &Matrices) -> Result<Self> {
        let block = |start| Block::new(v.block(start.., start..v.columns().min(start + BLOCK)));
        (0..v.columns()).step_by(BLOCK).map(block).collect::<Result<_>>().map(Self)
    }

    /// Turns `a`, which is scaled, into R.
    pub fn factor(a: &Matrices) -> Result<Self> {
        let side = a.rows().min(a.columns());
        let v = Matrices::padded(a.device(), a.dtype, [a.count(), a.rows(), side])?;
        let mut panels = Panels::new(a.device())?;
        let block = |start| {
            let end = side.min(start + BLOCK);
            let v = v.block(start.., start..end);
            factor_by_halves(&a.block(start.., start..end), &v, &mut panels)?;
            let block = Block::new(v)?;
            block.apply(&a.block(start.., end..), Triangular::Lower).map(|()| block)
        };
        (0..side).step_by(BLOCK).map(block).collect::<Result<_>>().map(Self)
    }

    fn blocks(&self) -> impl DoubleEndedIterator<Item = (usize, &Block)> {
        self.0.iter().enumerate().map(|(number, block)| (number * BLOCK, block))
    }

    /// C ← Q·C.
    pub fn apply(&self, c: &Matrices) -> Result<()> {
        self.blocks()
            .rev()
            .try_for_each(|(at, block)| block.apply(&c.block(at.., ..), Triangular::Upper))
    }

    /// [`apply`](Self::apply) for a diagonal C, whose zeros it skips.
    pub fn apply_to_diagonal(&self, c: &Matrices) -> Result<()> {
        self.blocks()
            .rev()
            .try_for_each(|(at, block)| block.apply(&c.block(at.., at..), Triangular::Upper))
    }

    /// C ← Qᵀ·C.
    pub fn apply_transposed(&self, c: &Matrices) -> Result<()> {
        self.blocks().try_for_each(|(at, block)| block.apply(&c.block(at.., ..), Triangular::Lower))
    }

    /// The same reflectors, with each of their stacks seen through `view`.
    pub fn viewed(&self, view: &dyn Fn(&Matrices) -> Result<Matrices>) -> Result<Self> {
        let block =
            |Block { v, coupling }: &Block| Ok(Block { v: view(v)?, coupling: view(coupling)? });
        self.0.iter().map(block).collect::<Result<_>>().map(Self)
    }
}

fn factor_by_halves(a: &Matrices, v: &Matrices, panels: &mut Panels) -> Result<()> {
    if a.columns() <= WIDTH {
        return panels.factor(a, v);
    }
    let half = (a.columns() / 2).next_multiple_of(WIDTH);
    factor_by_halves(&a.block(.., ..half), &v.block(.., ..half), panels)?;
    Block::new(v.block(.., ..half))?.apply(&a.block(.., half..), Triangular::Lower)?;
    factor_by_halves(&a.block(half.., half..), &v.block(half.., half..), panels)
}

//! Q and R, by whichever route suits the matrices.

use cuprum_kernels::{arithmetic, float};

use super::reflectors::Reflectors;
use super::tall;
use crate::Result;
use crate::engine::builtin;
use crate::engine::operand::Input;
use crate::linalg::matrices::Matrices;
use crate::linalg::scaling::{Units, combine};
use crate::linalg::status::Report;

#[derive(Clone)]
enum Q {
    /// Times a diagonal of ±1, which is held as a column.
    Implicit {
        reflectors: Reflectors,
        signs: Matrices,
    },
    Explicit(Matrices),
}

/// The thin factors. R's diagonal is not negative, so that every route gives the same.
#[derive(Clone)]
pub struct Factors {
    q: Q,
    pub r: Matrices,
    pub rows: usize,
}

impl Factors {
    pub fn new(a: &Matrices, report: &Report) -> Result<Self> {
        let [count, rows, columns] = a.dimensions();
        let side = rows.min(columns);
        if a.is_empty() {
            let empty = |shape| Matrices::empty(a.device(), a.dtype, shape);
            let (q, r) = (empty([count, rows, side])?, empty([count, side, columns])?);
            return Ok(Self { q: Q::Explicit(q), r, rows });
        }
        let units = Units::of_columns(a, report)?;
        if tall::suits(a) {
            let q = units.divide(a)?;
            if let Some(r) = tall::factor(&q)? {
                return Ok(Self { q: Q::Explicit(q), r: units.multiply(&r)?, rows });
            }
        }
        let r = units.divide(a)?;
        let reflectors = Reflectors::factor(&r)?;
        let inputs = [a.scalar(1.0), Input::Array(&r.diagonal_row().t())];
        let signs = builtin::apply(float::copysign::INSTANCES, a.dtype, &inputs)?;
        let signs = Matrices::of(&signs, &[count])?;
        let r = combine(arithmetic::mul::INSTANCES, &r.block(..side, ..), &signs)?;
        // A sign would make zeros negative, and adding zero mends them.
        let r = units.multiply(&r)?;
        builtin::apply_into(arithmetic::add::INSTANCES, &r, &[Input::Array(&r), a.scalar(0.0)])?;
        Ok(Self { q: Q::Implicit { reflectors, signs }, r, rows })
    }

    /// The first `columns` of an orthogonal matrix that starts with Q. It may be a view of the
    /// factor's own.
    pub fn q(&self, columns: usize) -> Result<Matrices> {
        let (reflectors, signs) = match &self.q {
            Q::Implicit { reflectors, signs } => (reflectors, signs),
            Q::Explicit(q) => return completed(q, columns),
        };
        let q = Matrices::padded(signs.device(), signs.dtype, [signs.count(), self.rows, columns])?;
        let diagonal = q.diagonal_row().t();
        diagonal.block(..signs.rows(), ..).assign(Input::Array(signs))?;
        diagonal.block(signs.rows().., ..).assign(q.scalar(1.0))?;
        reflectors.apply_to_diagonal(&q).map(|()| q)
    }

    /// Q·C.
    pub fn expand(&self, c: &Matrices) -> Result<Matrices> {
        let (reflectors, signs) = match &self.q {
            Q::Implicit { reflectors, signs } => (reflectors, signs),
            Q::Explicit(q) => return q.times(c),
        };
        let whole = Matrices::padded(c.device(), c.dtype, [c.count(), self.rows, c.columns()])?;
        let inputs = [Input::Array(c), Input::Array(signs)];
        builtin::apply_into(arithmetic::mul::INSTANCES, &whole.block(..c.rows(), ..), &inputs)?;
        reflectors.apply(&whole).map(|()| whole)
    }

    /// Qᵀ·B, as new matrices.
    pub fn project(&self, b: &Matrices) -> Result<Matrices> {
        let (reflectors, signs) = match &self.q {
            Q::Implicit { reflectors, signs } => (reflectors, signs),
            Q::Explicit(q) => return q.t().times(b),
        };
        let whole = b.padded_copy()?;
        reflectors.apply_transposed(&whole)?;
        combine(arithmetic::mul::INSTANCES, &whole.block(..signs.rows(), ..), signs)
    }

    /// The factors of a batch of the shape `from`, as those of one that it broadcasts to.
    pub fn broadcast(&self, from: &[usize], to: &[usize]) -> Result<Self> {
        let view = |stack: &Matrices| Matrices::of(&stack.with_batch(from)?, to);
        let q = match &self.q {
            Q::Implicit { reflectors, signs } => {
                Q::Implicit { reflectors: reflectors.viewed(&view)?, signs: view(signs)? }
            }
            Q::Explicit(q) => Q::Explicit(view(q)?),
        };
        Ok(Self { q, r: view(&self.r)?, rows: self.rows })
    }
}

/// Orthonormal columns, followed by more up to this number.
pub fn completed(q: &Matrices, columns: usize) -> Result<Matrices> {
    if columns == q.columns() {
        return Ok(q.clone());
    }
    let whole = Matrices::padded(q.device(), q.dtype, [q.count(), q.rows(), columns])?;
    whole.diagonals().assign(q.scalar(1.0))?;
    if !q.is_empty() {
        Reflectors::factor(&q.padded_copy()?)?.apply(&whole.block(.., q.columns()..))?;
    }
    whole.block(.., ..q.columns()).assign(Input::Array(q)).map(|()| whole)
}

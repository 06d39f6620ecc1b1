//! Checking a product's shapes, and turning its vectors and batches into stacks of matrices.

use super::batches::{Operand, reordering};
use super::overlap::shares_elements;
use super::product::{Options, Product};
use crate::Result;
use crate::array::{Shape, Untyped, broadcast_shapes};
use crate::engine::operand::Input;
use crate::error::{ensure, error};

/// The operands' inner size, once both have at least one axis.
pub fn inner_size(a: &[usize], b: &[usize]) -> Result<usize> {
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

pub struct Shapes {
    /// The batch axes of both operands, broadcast.
    pub batch: Shape,
    pub result: Shape,
    m: usize,
    n: usize,
    k: usize,
}

impl Shapes {
    pub fn of(a: &[usize], b: &[usize]) -> Result<Self> {
        let k = inner_size(a, b)?;
        let (a_batch, rows) = a[..a.len() - 1].split_at(a.len().saturating_sub(2));
        let (b_batch, columns) = (&b[..b.len().saturating_sub(2)], &b[(b.len() - 1).max(1)..]);
        let batch = broadcast_shapes(a_batch, b_batch).ok_or_else(|| {
            error!(
                Shape,
                "cannot multiply {a:?} by {b:?}: batches {a_batch:?} and {b_batch:?} do not broadcast"
            )
        })?;
        let result = batch.iter().chain(rows).chain(columns).copied().collect();
        let [m, n] = [rows, columns].map(|axis| axis.iter().product());
        Ok(Self { batch, result, m, n, k })
    }

    /// Has `run` compute the product of these arrays, which is not empty. It goes through a separate
    /// array if `c` shares elements with an operand, or if its batch axes cannot be merged.
    pub fn with_product(
        &self,
        options: &Options,
        c: &Untyped,
        [a, b]: [&Untyped; 2],
        run: &mut dyn FnMut(Product) -> Result<()>,
    ) -> Result<()> {
        let Self { m, n, k, .. } = *self;
        let full = |matrix: [usize; 2]| self.batch.iter().copied().chain(matrix).collect::<Shape>();
        let right = if b.shape().len() == 1 { b.layout.with_new_axis(1)? } else { b.layout };
        let mut left = a.layout.broadcast_to(&full([m, k]))?;
        let (mut right, mut out) = (right.broadcast_to(&full([k, n]))?, c.layout);
        if let Some(order) = reordering(&left, &right) {
            out = out.reshaped(&full([m, n]))?.expect("it only gains axes of length 1");
            (left, right, out) =
                (left.permuted(&order)?, right.permuted(&order)?, out.permuted(&order)?);
        }
        let operands = [Operand::new(a, left)?, Operand::new(b, right)?];

        let stack = [self.batch.iter().product(), m, n];
        let is_apart = !shares_elements(c, a) && !shares_elements(c, b);
        if let Some(layout) = out.reshaped(&stack)?.filter(|_| is_apart) {
            return run(Product::new(c.view(layout), operands, options.triangle)?);
        }
        let c = c.view(out);
        let separate = match options.beta.is_zero() && options.triangle.is_none() {
            true => Untyped::empty(c.device(), c.dtype, c.shape())?,
            false => c.copy()?,
        };
        run(Product::new(separate.reshape(&stack)?, operands, options.triangle)?)?;
        c.assign(Input::Array(&separate))
    }
}

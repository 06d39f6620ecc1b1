//! The shapes of a system of equations, A·X = B.

use super::matrices::{Matrices, square_shape};
use crate::Result;
use crate::array::{Shape, Untyped, broadcast_shapes};
use crate::error::{ensure, error};

pub struct System {
    /// What the batches of A and B broadcast to.
    pub batch: Shape,
    pub b: Matrices,
    is_vector: bool,
    /// If one A serves a whole batch: the shape of the stack that `b` has side by side.
    folded: Option<[usize; 3]>,
}

impl System {
    pub fn new(operation: &str, a: &Untyped, b: &Untyped) -> Result<Self> {
        Untyped::common_device(operation, [a, b])?;
        let (a_batch, _) = square_shape(operation, a)?;
        let system = Self::of_shape(operation, a.shape(), b)?;
        let (b, shape @ [count, rows, columns]) = (&system.b, system.b.dimensions());
        if count <= 1 || a_batch.iter().any(|&len| len != 1) {
            return Ok(system);
        }
        let b = b.view(b.layout.swapped(0, 1)).reshape(&[rows, count * columns])?;
        Ok(Self { b: Matrices::of(&b, &[])?, folded: Some(shape), ..system })
    }

    /// For matrices of this shape, which need not be square.
    pub fn of_shape(operation: &str, a_shape: &[usize], b: &Untyped) -> Result<Self> {
        let (a_batch, &[n, _]) = a_shape.split_last_chunk().expect("they are matrices");
        let is_vector = b.shape().len() == 1;
        let columns = if is_vector { b.view(b.layout.with_new_axis(1)?) } else { b.clone() };
        let (b_batch, rows) = match columns.shape().split_last_chunk() {
            Some((batch, &[rows, _])) => (batch, Some(rows)),
            None => (&[][..], None),
        };
        ensure!(
            rows == Some(n),
            Shape,
            "`{operation}` cannot pair shapes {:?} and {:?}: the right-hand side must be one vector of {n} elements, or matrices of {n} rows; give a batch of vectors a last axis of length 1",
            a_shape,
            b.shape()
        );
        let batch = broadcast_shapes(a_batch, b_batch).ok_or_else(|| {
            error!(
                Shape,
                "`{operation}` cannot pair shapes {:?} and {:?}: batches {a_batch:?} and {b_batch:?} do not broadcast",
                a_shape,
                b.shape()
            )
        })?;
        Ok(Self { b: Matrices::of(&columns, &batch)?, batch, is_vector, folded: None })
    }

    /// One matrix for each of B, from an array with the batch of A.
    pub fn broadcast(&self, a: &Untyped) -> Result<Matrices> {
        let own_batch = &a.shape()[..a.shape().len() - 2];
        Matrices::of(a, if self.folded.is_some() { own_batch } else { &self.batch })
    }

    /// The result, from matrices that are shaped like those of B.
    pub fn solution(&self, x: &Matrices) -> Result<Untyped> {
        let x = match self.folded {
            Some([count, rows, columns]) => {
                let apart = x.reshape(&[rows, count, columns])?;
                Matrices::of(&apart.view(apart.layout.swapped(0, 1)), &[count])?
            }
            None => x.clone(),
        };
        let x = x.with_batch(&self.batch)?.contiguous()?;
        x.reshape(&x.shape()[..x.shape().len() - usize::from(self.is_vector)])
    }
}

//! A row of a panel, or a right-hand side, in one thread's registers.
//!
//! Registers need constant indices, and a loop that was unrolled over every column would be huge. So
//! each step of an elimination also moves the line up by one place, which costs nothing: the current
//! column is always the first, the *head*. Behind the elements that are still *live*, junk follows.

use cuda_std::prelude::*;

/// The columns of a panel, and the side of a triangle in a leaf. A line of `f64` takes half of a
/// thread's registers.
pub const WIDTH: usize = 64;

/// Lines are updated, loaded and stored in chunks of this many elements.
pub const CHUNK: usize = 16;

/// Elements that move to and from shared memory 16 bytes at a time.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Chunk<T>(pub [T; CHUNK]);

pub struct Line<T>(pub [T; WIDTH]);

impl<T: Float> Line<T> {
    #[inline(always)]
    pub fn head(&self) -> T {
        self.0[0]
    }

    /// Subtracts a multiple of `other`, which `factor` gives from the head of that, and drops the head.
    #[inline(always)]
    pub unsafe fn advance(&mut self, live: u32, other: Shared<T>, factor: impl FnOnce(T) -> T) {
        // SAFETY: the caller's promise.
        let read = |chunk: usize| unsafe { other.cast::<Chunk<T>>().read(chunk).0 };
        // The first chunk is on its way while the factor is found.
        let first = read(0);
        let factor = -factor(first[0]);
        for chunk in 0..WIDTH / CHUNK {
            let (values, start) = (if chunk == 0 { first } else { read(chunk) }, chunk * CHUNK);
            for i in start.max(1)..start + CHUNK {
                self.0[i - 1] = factor.mul_add(values[i - start], self.0[i]);
            }
            if live as usize <= start + CHUNK {
                break;
            }
        }
    }

    /// Writes at least the live elements.
    #[inline(always)]
    pub unsafe fn share(&self, live: u32, to: Shared<T>) {
        for chunk in 0..WIDTH / CHUNK {
            let mut values = Chunk([T::ZERO; CHUNK]);
            for i in 0..CHUNK {
                values.0[i] = self.0[chunk * CHUNK + i];
            }
            // SAFETY: the caller's promise.
            unsafe { to.cast().write(chunk, values) };
            if live as usize <= (chunk + 1) * CHUNK {
                break;
            }
        }
    }
}

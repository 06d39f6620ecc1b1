//! Where kernels leave the first failure of each matrix, and of the whole batch.

use cuda_std::prelude::*;

/// Why a matrix has no result.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// A pivot is NaN or infinite.
    NotFinitePivot,
    /// A pivot is zero.
    Singular,
    /// A pivot of a Cholesky factorisation is not positive.
    Indefinite,
    /// An element is NaN or infinite. No pivot is named.
    NotFinite,
    /// An iteration ran out of steps. No pivot is named.
    NoConvergence,
}

const FAILURE_BITS: u32 = 3;
/// No square matrix of more rows fits in any memory.
const PIVOT_BITS: u32 = 23;

/// The address of a `u64` for the batch, which one for each matrix follows. Zero means no failure.
///
/// A failure is the complement of its matrix, pivot and kind, so the greatest is the first.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct StatusWords {
    pub address: u64,
    /// The numbers of the job's first matrix and first pivot, among all.
    pub first_matrix: usize,
    pub first_pivot: usize,
}

impl StatusWords {
    /// Notes a failure. Any number of threads may.
    #[inline(always)]
    pub unsafe fn report(&self, matrix: usize, pivot: usize, failure: Failure) {
        let (matrix, pivot) = (self.first_matrix + matrix, self.first_pivot + pivot);
        let place = (matrix as u64) << PIVOT_BITS | pivot as u64 & ((1 << PIVOT_BITS) - 1);
        let (words, word) = (self.address as *mut u64, !(place << FAILURE_BITS | failure as u64));
        // SAFETY: the job's promise.
        unsafe {
            atomic::max(words, word);
            atomic::max(words.add(1 + matrix), word);
        }
    }

    /// The matrix, the pivot and the kind of the failure in a word.
    pub fn decode(word: u64) -> Option<(usize, usize, Failure)> {
        use Failure::*;
        let kinds = [NotFinitePivot, Singular, Indefinite, NotFinite, NoConvergence];
        let (place, kind) = (!word >> FAILURE_BITS, !word % (1 << FAILURE_BITS));
        let (matrix, pivot) = (place >> PIVOT_BITS, place % (1 << PIVOT_BITS));
        kinds.get(kind as usize).map(|&failure| (matrix as usize, pivot as usize, failure))
    }
}

//! Eigenvalues and singular values, and what rests on them.
//!
//! ```text
//! small matrices ─► small.rs: Jacobi's method, in one kernel
//! all others ─────► condense.rs ─► divide.rs ─► the reflectors, applied to the band's vectors
//! ```

mod condense;
mod divide;
mod eigh;
mod rank;
mod small;
mod svd;

pub use eigh::{eigh, eigvalsh};
pub use rank::{lstsq, lstsq_rtol, matrix_rank, matrix_rank_rtol, pinv, pinv_rtol};
pub use svd::{singular_values, svd, svd_full, svdvals};

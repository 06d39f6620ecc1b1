//! Dense linear algebra in `f32` and `f64`.
//!
//! ```
//! use cuprum::{Array, ErrorKind, linalg};
//!
//! let a = Array::from_slice(&[4.0, 2.0, 2.0, 5.0])?.reshape([2, 2])?;
//! assert_eq!(linalg::solve(&a, &Array::from_slice(&[8.0, 12.0])?)?.to_vec()?, [1.0, 2.0]);
//! assert_eq!(linalg::cholesky(&a)?.to_vec()?, [2.0, 0.0, 1.0, 2.0]);
//! assert_eq!(linalg::inv(&a.ones_like()?).unwrap_err().kind(), ErrorKind::LinAlg);
//! # Ok::<(), cuprum::Error>(())
//! ```
//!
//! The last two axes of an array are its matrices, and any others are batches, which broadcast. Any
//! view will do, and no input is changed.
//!
//! A function that can fail on a matrix waits for the device to learn whether it did. As a
//! method of [`Status`] it does not, and a graph can capture it.

/// The instance of a `#[kernel]` over `f32` and `f64` for elements of this type.
macro_rules! of_type {
    ($kernel:ty, $parameter:ty, $dtype:expr) => {
        crate::engine::walk::instance!($kernel, $parameter, $dtype, [f32, f64])
    };
}

mod cholesky;
mod cpu;
mod elimination;
mod hardware;
mod leaves;
mod lu;
mod mailbox;
mod matrices;
mod norms;
mod products;
mod qr;
mod scaling;
mod spectral;
mod status;
mod system;
mod triangular;
mod unwaited;

pub use cholesky::{Cholesky, cholesky};
#[doc(hidden)]
pub use hardware::with_kernels as __with_kernels;
pub use lu::{Lu, det, inv, slogdet, solve};
pub use norms::{MatrixNorm, matrix_norm, vector_norm};
pub use products::{cross, matrix_power, trace};
pub use qr::{Qr, qr, qr_complete};
pub use spectral::{
    eigh, eigvalsh, lstsq, lstsq_rtol, matrix_rank, matrix_rank_rtol, pinv, pinv_rtol, svd,
    svd_full, svdvals,
};
pub use status::Status;
pub use triangular::{Triangular, solve_triangular};

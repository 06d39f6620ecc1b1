//! Dense linear algebra in `f32` and `f64`.
//!
//! The last two axes of an array are its matrices, and any others are batches, which broadcast.

#![allow(dead_code, unused_imports, unused_macros)]

/// The instance of a `#[kernel]` over `f32` and `f64` for elements of this type.
macro_rules! of_type {
    ($kernel:ty, $parameter:ty, $dtype:expr) => {{
        use cuda_std::__private::Kernel;
        match $dtype {
            crate::DType::F32 => <$kernel as Kernel<($parameter,), (f32,)>>::kernel(),
            _ => <$kernel as Kernel<($parameter,), (f64,)>>::kernel(),
        }
    }};
}

mod cholesky;
mod cpu;
mod elimination;
mod hardware;
mod leaves;
mod lu;
mod mailbox;
mod matrices;
mod qr;
mod scaling;
mod spectral;
mod status;
mod system;
mod triangular;

pub use cholesky::{Cholesky, cholesky};
#[doc(hidden)]
pub use hardware::with_kernels as __with_kernels;
pub use lu::{Lu, det, inv, slogdet, solve};
pub use qr::{Qr, qr, qr_complete};
pub use spectral::{
    eigh, eigvalsh, lstsq, lstsq_rtol, matrix_rank, matrix_rank_rtol, pinv, pinv_rtol, svd,
    svd_full, svdvals,
};
pub use status::{Status, with_status};
pub use triangular::{Triangular, solve_triangular};

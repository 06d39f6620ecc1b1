//! Matmul on the CPU, through the `gemm` crate.

use cuprum_kernels::matmul::Problem;
use gemm::Parallelism;

use super::workers;
use crate::{Float, Result};

/// Smaller products than this, in multiply-adds, are spread by matrix rather than within each.
const SHARED_PRODUCT: usize = 1 << 21;

/// # Safety
///
/// `T` must be `f32` or `f64`, and the problem must describe live memory of that type, which
/// nothing else uses meanwhile. Its tiling is ignored.
pub unsafe fn matmul<T: Float>(problem: &Problem, batches: usize) -> Result<()> {
    let Problem { a, b, c, m, n, k, alpha, beta, picks, .. } = *problem;
    // SAFETY: the caller's promise. `gemm` has its own names for alpha and beta, the other way round.
    let multiply = |batch: usize, parallelism| unsafe {
        let [in_a, in_b] = picks.map(|pick| batch / pick.repeats % pick.matrices);
        let (c_at, a_at, b_at) = (c.at::<T>(batch, 0, 0), a.at(in_a, 0, 0), b.at(in_b, 0, 0));
        gemm::gemm(
            m,
            n,
            k,
            c_at,
            c.element_stride,
            c.line_stride,
            !beta.is_zero(),
            a_at,
            a.element_stride,
            a.line_stride,
            b_at,
            b.line_stride,
            b.element_stride,
            beta.get(),
            alpha.get(),
            false,
            false,
            false,
            parallelism,
        );
    };
    let work = (m * n).saturating_mul(k);
    match workers::pool() {
        Some(pool) if work >= SHARED_PRODUCT => {
            pool.install(|| (0..batches).for_each(|batch| multiply(batch, Parallelism::Rayon(0))));
            Ok(())
        }
        _ => workers::spread(
            batches as u64,
            work.saturating_mul(batches) / SHARED_PRODUCT,
            &|batches| {
                batches.for_each(|batch| multiply(batch as usize, Parallelism::None));
                Ok(())
            },
        ),
    }
}

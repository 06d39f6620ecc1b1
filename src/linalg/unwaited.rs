//! The forms that leave their checks to a [`Status`].

use super::{Cholesky, Lu, MatrixNorm, Qr, Status, Triangular};
use crate::{Array, Component, Result};

macro_rules! methods {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty = $function:path;)*) => {
        impl Status {$(
            #[doc = concat!("Like [this function](", stringify!($function), "()), but does not wait.")]
            pub fn $name<T: Component>(&mut self, $($argument: $type),*) -> Result<$result> {
                self.keeping(|| $function($($argument),*))
            }
        )*}
    };
}

methods! {
    solve(a: &Array<T>, b: &Array<T>) -> Array<T> = super::solve;
    solve_triangular(t: &Array<T>, b: &Array<T>, part: Triangular) -> Array<T> = super::solve_triangular;
    inv(a: &Array<T>) -> Array<T> = super::inv;
    cholesky(a: &Array<T>) -> Array<T> = super::cholesky;
    matrix_power(a: &Array<T>, exponent: i64) -> Array<T> = super::matrix_power;
    matrix_norm(a: &Array<T>, norm: MatrixNorm) -> Array<T> = super::matrix_norm;
    qr(a: &Array<T>) -> (Array<T>, Array<T>) = super::qr;
    qr_complete(a: &Array<T>) -> (Array<T>, Array<T>) = super::qr_complete;
    eigh(a: &Array<T>) -> (Array<T>, Array<T>) = super::eigh;
    eigvalsh(a: &Array<T>) -> Array<T> = super::eigvalsh;
    svd(a: &Array<T>) -> (Array<T>, Array<T>, Array<T>) = super::svd;
    svd_full(a: &Array<T>) -> (Array<T>, Array<T>, Array<T>) = super::svd_full;
    svdvals(a: &Array<T>) -> Array<T> = super::svdvals;
    lstsq(a: &Array<T>, b: &Array<T>) -> Array<T> = super::lstsq;
    lstsq_rtol(a: &Array<T>, b: &Array<T>, rtol: f64) -> Array<T> = super::lstsq_rtol;
    pinv(a: &Array<T>) -> Array<T> = super::pinv;
    pinv_rtol(a: &Array<T>, rtol: f64) -> Array<T> = super::pinv_rtol;
    matrix_rank(a: &Array<T>) -> Array<u64> = super::matrix_rank;
    matrix_rank_rtol(a: &Array<T>, rtol: f64) -> Array<u64> = super::matrix_rank_rtol;
    cholesky_factor(a: &Array<T>) -> Cholesky<T> = Cholesky::new;
    lu_factor(a: &Array<T>) -> Lu<T> = Lu::new;
    qr_factor(a: &Array<T>) -> Qr<T> = Qr::new;
    qr_solve(qr: &Qr<T>, b: &Array<T>) -> Array<T> = Qr::solve;
}

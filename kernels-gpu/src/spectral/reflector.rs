//! Householder reflectors.

use cuda_std::number::Component;

use super::of_type;

/// I − τ·v·vᵀ, which turns a vector into `beta` followed by zeros. The signs are LAPACK's.
#[derive(Clone, Copy)]
pub struct Reflector<T> {
    pub beta: T,
    pub tau: T,
    /// The first element of v: 1, or 0 for the identity, whose v is all zeros.
    pub head: T,
    /// What the vector's tail is multiplied by to give that of v.
    pub scale: T,
}

impl<T: Component> Reflector<T> {
    /// From the vector's first element, and the sum of the squares of the others.
    #[inline(always)]
    pub fn new(alpha: T, tail_squares: T) -> Self {
        // Below this a sum has lost bits to underflow, and in a scaled matrix is far less than ε².
        let negligible: T =
            of_type(f32::MIN_POSITIVE / f32::EPSILON, f64::MIN_POSITIVE / f64::EPSILON);
        if tail_squares < negligible {
            return Self { beta: alpha, tau: T::ZERO, head: T::ZERO, scale: T::ZERO };
        }
        let beta = alpha.mul_add(alpha, tail_squares).sqrt().copysign(-alpha);
        Self { beta, tau: (beta - alpha) / beta, head: T::ONE, scale: T::ONE / (alpha - beta) }
    }

    /// The multiple of v that reflecting takes from another vector, given that one's first element
    /// and the product of the two tails.
    #[inline(always)]
    pub fn weight(&self, first: T, tails: T) -> T {
        self.tau * self.scale.mul_add(tails, first)
    }
}

//! Arithmetic on every number type.

use cuprum_kernels::arithmetic;

use super::forms::{call, methods, operators, unary_operator};
use crate::{AnyNumber, AnyOperand, Array, Complex, Number, Operand, Result, bf16, f16};

operators! { AnyNumber, AnyOperand<Value>
    [u8, i8, u16, i16, i32, u32, i64, u64, f16, bf16, f32, f64, Complex<f32>, Complex<f64>]:
    /// Integers wrap.
    "+" Add::add, AddAssign::add_assign, try_add, try_add_assign, add_into = arithmetic::add;
    /// Integers wrap.
    "-" Sub::sub, SubAssign::sub_assign, try_sub, try_sub_assign, sub_into = arithmetic::sub;
    /// Integers wrap.
    "*" Mul::mul, MulAssign::mul_assign, try_mul, try_mul_assign, mul_into = arithmetic::mul;
    /// Integers truncate, as in Rust, and an integer divided by zero is 0. A complex quotient
    /// overflows only if its exact value does.
    "/" Div::div, DivAssign::div_assign, try_div, try_div_assign, div_into = arithmetic::div;
}

operators! { Number, Operand<Element> [u8, i8, u16, i16, i32, u32, i64, u64, f16, bf16, f32, f64]:
    /// It has the sign of `self`, as in Rust. An integer divisor of zero gives 0.
    "%" Rem::rem, RemAssign::rem_assign, try_rem, try_rem_assign, rem_into = arithmetic::rem;
}

methods! { Number:
    /// The quotient rounded toward negative infinity, as NumPy's `//` gives it. An integer divided
    /// by zero is 0.
    floor_div(divisor) -> T, floor_div_into = arithmetic::floor_div;
    /// The remainder of [`floor_div`](Array::floor_div), as NumPy's `%` gives it: it has the sign of
    /// `divisor`. An integer divisor of zero gives 0.
    remainder(divisor) -> T, remainder_into = arithmetic::remainder;
    /// The absolute values. The least signed integer gives itself.
    abs() -> T, abs_into = arithmetic::abs;
}

methods! { AnyNumber, AnyOperand<Value>:
    /// Each element to the power `exponent`. Integers wrap, and a negative integer exponent gives 0
    /// unless the base is 1 or -1.
    pow(exponent) -> T, pow_into = arithmetic::pow;
    /// `-self`. Integers wrap, unsigned ones too.
    try_neg() -> T, neg_into = arithmetic::neg;
    /// -1, 0 or 1, as in NumPy: either zero gives 0, and NaN gives NaN. A complex number is divided by
    /// its magnitude.
    sign() -> T, sign_into = arithmetic::sign;
}

impl<T: AnyNumber> Array<T> {
    /// The squares. Integers wrap.
    #[doc(alias = "square")]
    pub fn pow2(&self) -> Result<Self> {
        self.try_mul(self)
    }
}

/// [`pow2`](Array::pow2), into `out`.
pub fn pow2_into<T: AnyNumber>(out: &mut Array<T>, x: impl AnyOperand<Value = T>) -> Result<()> {
    call!(arithmetic::mul, [x, x] => out).map_err(|error| error.renamed("mul", "pow2"))
}

unary_operator!(AnyNumber: Neg::neg = try_neg);

/// [`Array::floor_div`], for a dividend that may be a scalar.
pub fn floor_div<T: Number>(
    x: impl Operand<Element = T>,
    divisor: impl Operand<Element = T>,
) -> Result<Array<T>> {
    call!(arithmetic::floor_div, [x, divisor] -> T)
}

/// [`Array::pow`], for a base that may be a scalar.
pub fn pow<T: AnyNumber>(
    x: impl AnyOperand<Value = T>,
    exponent: impl AnyOperand<Value = T>,
) -> Result<Array<T>> {
    call!(arithmetic::pow, [x, exponent] -> T)
}

/// [`Array::remainder`], for a dividend that may be a scalar.
pub fn remainder<T: Number>(
    x: impl Operand<Element = T>,
    divisor: impl Operand<Element = T>,
) -> Result<Array<T>> {
    call!(arithmetic::remainder, [x, divisor] -> T)
}

//! Elements with their type erased, so that references and comparisons are compiled once.

use cuprum::{DType, Element, bf16, f16};

/// Any element, exactly. `bool` is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Value {
    Whole(i128),
    Real(f64),
}

impl Value {
    pub fn of<T: Element>(x: T) -> Self {
        match T::DTYPE {
            DType::F16 | DType::BF16 | DType::F32 | DType::F64 => Self::Real(x.cast()),
            DType::U64 => Self::Whole(x.cast::<u64>().into()),
            _ => Self::Whole(x.cast::<i64>().into()),
        }
    }

    pub fn real(self) -> f64 {
        match self {
            Self::Whole(x) => x as f64,
            Self::Real(x) => x,
        }
    }

    pub fn is_nan(self) -> bool {
        self.real().is_nan()
    }

    /// Wrapped or rounded to `dtype`.
    fn narrowed(self, dtype: DType) -> Self {
        match (self, dtype) {
            (Self::Whole(x), DType::Bool) => Self::Whole(x & 1),
            (Self::Whole(x), DType::U8) => Self::Whole((x as u8).into()),
            (Self::Whole(x), DType::I8) => Self::Whole((x as i8).into()),
            (Self::Whole(x), DType::U16) => Self::Whole((x as u16).into()),
            (Self::Whole(x), DType::I16) => Self::Whole((x as i16).into()),
            (Self::Whole(x), DType::I32) => Self::Whole((x as i32).into()),
            (Self::Whole(x), DType::U32) => Self::Whole((x as u32).into()),
            (Self::Whole(x), DType::I64) => Self::Whole((x as i64).into()),
            (Self::Whole(x), _) => Self::Whole((x as u64).into()),
            (Self::Real(x), DType::F16) => Self::Real(f16::from_f64(x).into()),
            (Self::Real(x), DType::BF16) => Self::Real(bf16::from_f64(x).into()),
            (Self::Real(x), DType::F32) => Self::Real((x as f32).into()),
            (Self::Real(_), _) => self,
        }
    }
}

impl From<bool> for Value {
    fn from(x: bool) -> Self {
        Self::Whole(x.into())
    }
}

/// What an operation returned.
pub struct Outcome {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub values: Vec<Value>,
}

impl Outcome {
    /// Checks the values against exact ones, allowing a relative error of so many epsilons.
    pub fn assert_near(&self, shape: &[usize], exact: &[Value], epsilons: f64, what: &str) {
        let epsilon = match self.dtype {
            DType::F16 => f16::EPSILON.into(),
            DType::BF16 => bf16::EPSILON.into(),
            DType::F32 => f32::EPSILON.into(),
            _ => f64::EPSILON,
        };
        self.assert_each(shape, exact, what, &|got, exact| match exact.narrowed(self.dtype) {
            Value::Real(x) if x.is_nan() => got.is_nan(),
            Value::Real(x) if x.is_finite() => {
                (got.real() - x).abs() <= epsilons * epsilon * x.abs()
            }
            expected => got == expected,
        });
    }

    /// Checks for the same bits, NaN payloads aside.
    pub fn assert_identical(&self, other: &Self, what: &str) {
        self.assert_each(&other.shape, &other.values, what, &|a, b| {
            a == b && a.real().to_bits() == b.real().to_bits() || a.is_nan() && b.is_nan()
        });
    }

    fn assert_each(
        &self,
        shape: &[usize],
        expected: &[Value],
        what: &str,
        agree: &dyn Fn(Value, Value) -> bool,
    ) {
        assert_eq!((&self.shape[..], self.values.len()), (shape, expected.len()), "{what}");
        for (i, (&got, &expected)) in self.values.iter().zip(expected).enumerate() {
            assert!(agree(got, expected), "{what}: element {i} is {got:?}, not {expected:?}");
        }
    }
}

//! An array of any element type, for programs that are made up at run time.

use cuprum::{Array, DType, Element, Result, bf16, f16};

macro_rules! any {
    ($($variant:ident $type:ty),*) => {
        #[derive(Clone)]
        pub enum Any {
            $($variant(Array<$type>),)*
        }

        $(impl From<Array<$type>> for Any {
            fn from(array: Array<$type>) -> Self {
                Self::$variant(array)
            }
        })*

        impl Any {
            pub const TYPES: &[DType] = &[$(DType::$variant),*];

            fn cast_from<T: Element>(array: &Array<T>, dtype: DType) -> Result<Self> {
                match dtype {
                    $(DType::$variant => array.cast().map(Self::$variant),)*
                    other => unreachable!("{other} is not listed"),
                }
            }
        }
    };
}

any!(F32 f32, F64 f64, F16 f16, BF16 bf16, U8 u8, I32 i32, U32 u32, I64 i64, U64 u64, Bool bool);

/// Evaluates an expression on the arrays inside some [`Any`]s of one type, if that is in the set.
macro_rules! typed {
    (floats $($rest:tt)*) => { typed!([F32 F64 F16 BF16] $($rest)*) };
    (numbers $($rest:tt)*) => { typed!([F32 F64 F16 BF16 U8 I32 U32 I64 U64] $($rest)*) };
    (all $($rest:tt)*) => { typed!([F32 F64 F16 BF16 U8 I32 U32 I64 U64 Bool] $($rest)*).unwrap() };
    ([$($variant:ident)*] |$x:ident| $body:expr) => {
        match $x {
            $(Any::$variant($x) => Some($body),)*
            #[allow(unreachable_patterns)]
            _ => None,
        }
    };
    ([$($variant:ident)*] |$x:ident, $y:ident| $body:expr) => {
        match ($x, $y) {
            $((Any::$variant($x), Any::$variant($y)) => Some($body),)*
            _ => None,
        }
    };
}
pub(super) use typed;

impl Any {
    pub fn shape(&self) -> &[usize] {
        let x = self;
        typed!(all | x | x.shape())
    }

    pub fn dtype(&self) -> DType {
        let x = self;
        typed!(all | x | x.dtype())
    }

    /// This very array if it has that type.
    pub fn to_type(&self, dtype: DType) -> Result<Self> {
        let x = self;
        if dtype == x.dtype() { Ok(x.clone()) } else { typed!(all | x | Self::cast_from(x, dtype)) }
    }

    /// The elements' bits. All NaNs count as one, as the order of an instruction's operands decides
    /// which of two it passes on.
    pub fn bits(&self) -> Result<Vec<u64>> {
        fn of<T: Element>(x: T) -> u64 {
            match T::DTYPE {
                _ if x.is_nan() => u64::MAX,
                DType::F16 | DType::BF16 | DType::F32 | DType::F64 => x.cast::<f64>().to_bits(),
                _ => x.cast(),
            }
        }
        let x = self;
        Ok(typed!(all | x | x.to_vec()?.into_iter().map(of).collect()))
    }
}

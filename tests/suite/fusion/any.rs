//! An array of any element type, for programs that are made up at run time.

use cuprum::{AnyElement, Array, Complex, DType, Element, Result, bf16, f16};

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

            fn cast_from<T: AnyElement>(array: &Array<T>, dtype: DType) -> Result<Self> {
                match dtype {
                    $(DType::$variant => array.cast().map(Self::$variant),)*
                    other => unreachable!("{other} is not listed"),
                }
            }
        }
    };
}

any! {
    F32 f32, F64 f64, F16 f16, BF16 bf16, U8 u8, I8 i8, U16 u16, I16 i16, I32 i32, U32 u32, I64 i64, U64 u64,
    Bool bool, ComplexF32 Complex<f32>, ComplexF64 Complex<f64>
}

/// Evaluates an expression on the arrays inside some [`Any`]s of one type, if that is in the set.
macro_rules! typed {
    (floats $($rest:tt)*) => { typed!([F32 F64 F16 BF16 ComplexF32 ComplexF64] $($rest)*) };
    (complex $($rest:tt)*) => { typed!([ComplexF32 ComplexF64] $($rest)*) };
    (numbers $($rest:tt)*) => { typed!(@with [ComplexF32 ComplexF64] $($rest)*) };
    (ordered $($rest:tt)*) => { typed!(@with [Bool] $($rest)*).unwrap() };
    (all $($rest:tt)*) => { typed!(@with [Bool ComplexF32 ComplexF64] $($rest)*).unwrap() };
    (@with [$($more:ident)*] $($rest:tt)*) => {
        typed!([F32 F64 F16 BF16 U8 I8 U16 I16 I32 U32 I64 U64 $($more)*] $($rest)*)
    };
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

    /// A view of the real and one of the imaginary parts; or twice this array, if it is real.
    pub fn parts(&self) -> [Self; 2] {
        let x = self;
        typed!(complex | x | [x.real().into(), x.imag().into()])
            .unwrap_or_else(|| [x.clone(), x.clone()])
    }

    /// This very array if it has that type, or if its real parts do, a view of them.
    pub fn to_type(&self, dtype: DType) -> Result<Self> {
        let x = if dtype.is_complex() { self } else { &self.parts()[0] };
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
        let both =
            typed!(complex | x | x.to_vec()?.iter().flat_map(|z| [of(z.re), of(z.im)]).collect());
        if let Some(bits) = both {
            return Ok(bits);
        }
        Ok(typed!(ordered | x | x.to_vec()?.into_iter().map(of).collect()))
    }
}

//! How element types stand in for one another.

use crate::DType;

/// The one type of each size that copies are compiled for. Every element's address is a multiple of
/// its size, so a `Complex<f32>` can move as a `u64`.
pub fn carrier(dtype: DType) -> DType {
    match dtype.size() {
        1 => DType::U8,
        2 => DType::U16,
        4 => DType::U32,
        8 => DType::U64,
        _ => DType::ComplexF64,
    }
}

/// The unsigned twin of a signed integer; any other type itself.
pub fn unsigned(dtype: DType) -> DType {
    match dtype {
        DType::I8 | DType::I16 | DType::I32 | DType::I64 => carrier(dtype),
        other => other,
    }
}

/// Whether this is one of the integers that only the common functions are compiled for.
pub fn is_narrow_integer(dtype: DType) -> bool {
    matches!(dtype, DType::I8 | DType::I16 | DType::U16)
}

/// The type that does the rarer work of this one, and holds all its values; or else this one.
pub fn wider(dtype: DType) -> DType {
    match dtype {
        DType::I8 | DType::I16 => DType::I32,
        DType::U16 => DType::U32,
        DType::F16 | DType::BF16 => DType::F32,
        DType::ComplexF32 => DType::ComplexF64,
        other => other,
    }
}

/// The type of a complex number's parts; a real type itself.
pub fn component(dtype: DType) -> DType {
    match dtype {
        DType::ComplexF32 => DType::F32,
        DType::ComplexF64 => DType::F64,
        other => other,
    }
}

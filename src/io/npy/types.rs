//! The element types of `.npy` files, and how NumPy mixes them.

use std::fmt;

use crate::DType;

/// The element type that a `.npy` file stores. It displays as the type's Rust name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum NpyType {
    /// NumPy's `bool`.
    Bool,
    /// `uint8`
    U8,
    /// `int8`
    I8,
    /// `uint16`
    U16,
    /// `int16`
    I16,
    /// `uint32`
    U32,
    /// `int32`
    I32,
    /// `uint64`
    U64,
    /// `int64`
    I64,
    /// `float16`
    F16,
    /// `float32`
    F32,
    /// `float64`
    F64,
    /// `complex64`
    ComplexF32,
    /// `complex128`
    ComplexF64,
}

impl NpyType {
    /// In the order in which promotion tries them.
    pub(super) const ALL: [Self; 14] = {
        use NpyType::*;
        [Bool, U8, I8, U16, I16, U32, I32, U64, I64, F16, F32, F64, ComplexF32, ComplexF64]
    };

    /// NumPy's letter for the kind, and the size in bytes.
    pub(super) const fn code(self) -> (char, usize) {
        match self {
            Self::Bool => ('b', 1),
            Self::U8 => ('u', 1),
            Self::I8 => ('i', 1),
            Self::U16 => ('u', 2),
            Self::I16 => ('i', 2),
            Self::U32 => ('u', 4),
            Self::I32 => ('i', 4),
            Self::U64 => ('u', 8),
            Self::I64 => ('i', 8),
            Self::F16 => ('f', 2),
            Self::F32 => ('f', 4),
            Self::F64 => ('f', 8),
            Self::ComplexF32 => ('c', 8),
            Self::ComplexF64 => ('c', 16),
        }
    }

    /// The size of one stored element in bytes.
    pub const fn size(self) -> usize {
        self.code().1
    }

    /// Its [`dtype`](Self::dtype), except that `i8` and `i16` widen to `i32`, and `u16` to `u32`.
    pub const fn widened(self) -> DType {
        match self {
            Self::I8 | Self::I16 => DType::I32,
            Self::U16 => DType::U32,
            other => other.dtype(),
        }
    }

    /// The element type that is exactly this one.
    pub const fn dtype(self) -> DType {
        match self {
            Self::Bool => DType::Bool,
            Self::U8 => DType::U8,
            Self::I8 => DType::I8,
            Self::U16 => DType::U16,
            Self::I16 => DType::I16,
            Self::U32 => DType::U32,
            Self::I32 => DType::I32,
            Self::U64 => DType::U64,
            Self::I64 => DType::I64,
            Self::F16 => DType::F16,
            Self::F32 => DType::F32,
            Self::F64 => DType::F64,
            Self::ComplexF32 => DType::ComplexF32,
            Self::ComplexF64 => DType::ComplexF64,
        }
    }

    /// The type of an operation on both, as `numpy.promote_types` gives it.
    ///
    /// ```
    /// use cuprum::{DType, NpyType};
    ///
    /// assert_eq!(NpyType::I32.promote(NpyType::F32), NpyType::F64);
    /// assert_eq!(NpyType::I8.promote(NpyType::U8), NpyType::I16);
    /// assert_eq!(NpyType::I16.widened(), DType::I32);
    /// ```
    #[must_use]
    pub fn promote(self, other: Self) -> Self {
        let holds_both = |wide: &Self| wide.holds(self) && wide.holds(other);
        let is_complex = self.dtype().is_complex() || other.dtype().is_complex();
        Self::ALL.into_iter().find(holds_both).unwrap_or(if is_complex {
            Self::ComplexF64
        } else {
            Self::F64
        })
    }

    /// Whether every value of `other` is one of this type.
    fn holds(self, other: Self) -> bool {
        let ((kind, size), (other_kind, other_size)) = (self.code(), other.code());
        match (kind, other_kind) {
            (_, 'b') => true,
            ('i', 'u') | ('f', 'i' | 'u') => size > other_size,
            ('c', 'i' | 'u') => size / 2 > other_size,
            ('c', 'f') => size / 2 >= other_size,
            _ => kind == other_kind && size >= other_size,
        }
    }

    /// The stored type that is exactly `dtype`; NumPy has no `bf16`.
    pub(super) fn of(dtype: DType) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.dtype() == dtype)
    }
}

impl fmt::Display for NpyType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.dtype().name())
    }
}

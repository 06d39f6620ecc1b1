//! The types that may cross between the host and a device.

use crate::Complex;
use crate::number::{AnyElement, Component, DType, Element, Portable};
use crate::signature::Fingerprint;

/// A type whose bytes mean the same on the host and the GPU, so a kernel may take it by value and a
/// `cuprum::Buffer` may hold it.
///
/// Derive it for a struct, an enum or a union that has a `#[repr]`, and whose fields have it. It
/// may have padding, and zeros need not be a value of it.
///
/// # Safety
///
/// The type must have one layout in both compilations, and hold no reference to host memory.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be copied to a device",
    note = "for a type of your own, add `#[repr(C)]` and `#[derive(Clone, Copy, DeviceCopy)]`"
)]
pub unsafe trait DeviceCopy: Copy + 'static {
    /// The element type that it is, if any.
    #[doc(hidden)]
    const __DTYPE: Option<DType> = None;
    #[doc(hidden)]
    const __FINGERPRINT: Fingerprint = Fingerprint::of_layout::<Self>();
}

macro_rules! elements {
    ($($type:ty),*) => {$(
        // SAFETY: a plain number, and both targets are 64-bit and little-endian.
        unsafe impl DeviceCopy for $type {
            const __DTYPE: Option<DType> = Some(Self::DTYPE);
            const __FINGERPRINT: Fingerprint = Fingerprint::named::<Self>(Self::DTYPE.name());
        }
    )*};
}

elements!(bool, u8, i8, u16, i16, i32, u32, i64, u64, half::f16, half::bf16, f32, f64);

// SAFETY: `repr(C)`, and made of two `T`s.
unsafe impl<T: Component> DeviceCopy for Complex<T> {
    const __DTYPE: Option<DType> = Some(Self::ELEMENT_TYPE);
    const __FINGERPRINT: Fingerprint = Fingerprint::named::<Self>(Self::ELEMENT_TYPE.name());
}

macro_rules! plain {
    ($($type:ty),*) => {$(
        // SAFETY: numbers in a fixed order. glam aligns its types alike with and without SIMD.
        unsafe impl DeviceCopy for $type {
            const __FINGERPRINT: Fingerprint = Fingerprint::named::<Self>(stringify!($type));
        }
    )*};
}

plain!(char, u128, i128, usize, isize);

#[cfg(feature = "glam")]
mod glam_types {
    use glam::*;

    use super::{DeviceCopy, Fingerprint};

    plain!(Vec2, Vec3, Vec3A, Vec4, Mat2, Mat3, Mat3A, Mat4, Quat, Affine2, Affine3A);
    plain!(DVec2, DVec3, DVec4, DMat2, DMat3, DMat4, DQuat, DAffine2, DAffine3);
    plain!(I8Vec2, I8Vec3, I8Vec4, U8Vec2, U8Vec3, U8Vec4);
    plain!(I16Vec2, I16Vec3, I16Vec4, U16Vec2, U16Vec3, U16Vec4);
    plain!(IVec2, IVec3, IVec4, UVec2, UVec3, UVec4);
    plain!(I64Vec2, I64Vec3, I64Vec4, U64Vec2, U64Vec3, U64Vec4);
    plain!(USizeVec2, USizeVec3, USizeVec4, BVec2, BVec3, BVec4);
}

macro_rules! vek_types {
    ($($name:ident),*) => {$(
        // SAFETY: `repr(C)`, and made of `T` alone.
        unsafe impl<T: DeviceCopy> DeviceCopy for vek::$name<T> {
            const __FINGERPRINT: Fingerprint =
                Fingerprint::named::<Self>(stringify!($name)).and(T::__FINGERPRINT);
        }
    )*};
}

vek_types!(Vec2, Vec3, Vec4, Mat2, Mat3, Mat4, Quaternion);

// SAFETY: an array's layout follows from its element's.
unsafe impl<T: DeviceCopy, const N: usize> DeviceCopy for [T; N] {
    const __FINGERPRINT: Fingerprint = Fingerprint::of_layout::<Self>().and(T::__FINGERPRINT);
}

// SAFETY: transparent over `T`.
unsafe impl<T: DeviceCopy> DeviceCopy for Portable<T> {
    const __DTYPE: Option<DType> = T::__DTYPE;
    const __FINGERPRINT: Fingerprint = T::__FINGERPRINT;
}

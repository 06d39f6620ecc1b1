//! The complex numbers of a transform, and how they move.

use core::ops::{Add, Mul, Sub};

use cuda_std::prelude::*;
use cuda_std::tensor::opaque;

/// A complex number with the layout of an array's. Unlike those, it multiplies with fused
/// operations, and moves with one instruction.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Point<T> {
    pub re: T,
    pub im: T,
}

#[repr(C, align(8))]
#[derive(Clone, Copy)]
struct Narrow<T>(Point<T>);

#[repr(C, align(16))]
#[derive(Clone, Copy)]
struct Wide<T>(Point<T>);

#[repr(C, align(16))]
#[derive(Clone, Copy)]
struct Pair<T>([Point<T>; 2]);

impl<T: Float> Point<T> {
    pub const ZERO: Self = Self { re: T::ZERO, im: T::ZERO };
    pub const BYTES: u64 = size_of::<Self>() as u64;
    const IS_WIDE: bool = Self::BYTES == 16;

    #[inline(always)]
    pub fn real(re: T) -> Self {
        Self { re, im: T::ZERO }
    }

    #[inline(always)]
    pub fn conj(self) -> Self {
        Self { re: self.re, im: -self.im }
    }

    /// Times −i.
    #[inline(always)]
    pub fn quarter_turned(self) -> Self {
        Self { re: self.im, im: -self.re }
    }

    /// `self * factor + addend`.
    #[inline(always)]
    pub fn mul_add(self, factor: T, addend: Self) -> Self {
        Self { re: self.re.mul_add(factor, addend.re), im: self.im.mul_add(factor, addend.im) }
    }

    #[inline(always)]
    pub fn scaled(self, re: T, im: T) -> Self {
        Self { re: self.re * re, im: self.im * im }
    }

    #[inline(always)]
    pub unsafe fn load(address: u64) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            match Self::IS_WIDE {
                true => (address as *const Wide<T>).read().0,
                false => (address as *const Narrow<T>).read().0,
            }
        }
    }

    /// Entry `index` of the table at `address`.
    #[inline(always)]
    pub unsafe fn look_up(address: u64, index: u32) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::load(address + u64::from(index) * Self::BYTES) }
    }

    #[inline(always)]
    pub unsafe fn store(self, address: u64) {
        // SAFETY: the caller's promise.
        unsafe {
            match Self::IS_WIDE {
                true => (address as *mut Wide<T>).write(Wide(self)),
                false => (address as *mut Narrow<T>).write(Narrow(self)),
            }
        }
    }
}

impl<T: Float> Add for Point<T> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl<T: Float> Sub for Point<T> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl<T: Float> Mul for Point<T> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self {
            re: self.re.mul_add(other.re, -(self.im * other.im)),
            im: self.re.mul_add(other.im, self.im * other.re),
        }
    }
}

/// Points in the block's dynamic shared memory. Its accesses are single instructions on a GPU, and
/// inlined there anyway; forcing that natively, where they are checked, would slow the build.
#[derive(Clone, Copy)]
pub struct Slots<T>(Shared<Point<T>>);

impl<T: Float> Slots<T> {
    #[inline(always)]
    pub fn all() -> Self {
        Self(Shared::dynamic())
    }

    /// The slots from `first` on. Their address is hidden, or LLVM would keep each one that a loop
    /// uses in a register of its own.
    #[inline(always)]
    pub fn skip(self, first: u32) -> Self {
        Self(opaque(self.0.slice(first as usize, self.0.len().wrapping_sub(first as usize))))
    }

    #[inline]
    pub unsafe fn read(self, slot: u32) -> Point<T> {
        // SAFETY: the caller's promise.
        unsafe {
            match Point::<T>::IS_WIDE {
                true => self.0.cast::<Wide<T>>().read(slot as usize).0,
                false => self.0.cast::<Narrow<T>>().read(slot as usize).0,
            }
        }
    }

    #[inline]
    pub unsafe fn write(self, slot: u32, point: Point<T>) {
        // SAFETY: the caller's promise.
        unsafe {
            match Point::<T>::IS_WIDE {
                true => self.0.cast().write(slot as usize, Wide(point)),
                false => self.0.cast().write(slot as usize, Narrow(point)),
            }
        }
    }

    /// Writes slots `2·pair` and the next at once. The first slot must be aligned to 16 bytes.
    #[inline]
    pub unsafe fn write_pair(self, pair: usize, points: [Point<T>; 2]) {
        // SAFETY: the caller's promise.
        unsafe { self.0.cast().write(pair, Pair(points)) }
    }
}

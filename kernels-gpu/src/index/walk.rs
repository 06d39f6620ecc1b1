//! Visits every position of a shape in three strided operands at once. Unlike an elementwise loop
//! it hands out addresses, so a kernel can displace them by an index.

use cuda_std::__private::Divisor;
use cuda_std::number::AnyElement;
use cuda_std::prelude::*;

pub const THREADS: u32 = 256;

/// The loads that a thread has in flight: 32 bytes of `f32`, which keeps Hopper's memory busy.
pub const BATCH: usize = 8;

pub const MAX_AXES: usize = 8;

/// An address in each operand, or the distances between two such; those wrap when negative.
pub type Addresses = [u64; 3];

/// A shape whose positions are threads. Each visits several elements along one axis, the shared one.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Walk {
    pub start: Addresses,
    pub threads: u64,
    /// Innermost first.
    pub lengths: [Divisor; MAX_AXES],
    pub strides: [Addresses; MAX_AXES],
    pub axis_count: usize,
    pub shared_axis: usize,
    /// From one of a thread's elements to its next.
    pub step: Addresses,
    /// Threads before this coordinate on the shared axis visit `extra` elements beyond `short`.
    pub long_before: u64,
    pub short: usize,
    pub extra: usize,
}

#[inline(always)]
pub fn advanced(from: Addresses, stride: Addresses, steps: u64) -> Addresses {
    core::array::from_fn(|i| from[i].wrapping_add(stride[i].wrapping_mul(steps)))
}

/// This thread's number in a one-dimensional grid, which may have more than 2³² threads.
#[inline(always)]
pub fn thread_number() -> u64 {
    u64::from(thread::block_idx_x()) * u64::from(thread::block_dim_x())
        + u64::from(thread::thread_idx_x())
}

impl Walk {
    /// A thread's first element, and how many it has.
    #[inline(always)]
    pub fn locate(&self, mut thread: u64) -> (Addresses, usize) {
        let (mut at, mut is_long) = (self.start, false);
        // With constant indices the parameter is read in place; a loop would copy it to the stack.
        macro_rules! along {
            ($($axis:literal)*) => {$(
                if $axis < self.axis_count {
                    let (outer, coordinate) = self.lengths[$axis].divide(thread);
                    (thread, at) = (outer, advanced(at, self.strides[$axis], coordinate));
                    if $axis == self.shared_axis {
                        is_long = coordinate < self.long_before;
                    }
                }
            )*};
        }
        along!(0 1 2 3 4 5 6 7);
        // Anything left over is a thread past the last.
        (at, if thread > 0 { 0 } else { self.short + usize::from(is_long) * self.extra })
    }

    /// Hands a thread's elements to `visitor`, in batches and then one by one.
    ///
    /// # Safety
    ///
    /// The walk's addresses must be what the visitor expects.
    #[inline(always)]
    pub unsafe fn run(&self, thread: u64, visitor: &impl Visitor) {
        let ((mut at, count), step) = (self.locate(thread), self.step);
        for _ in 0..count / BATCH {
            // SAFETY: the caller's promise.
            unsafe { visitor.visit::<BATCH>(at, step) };
            at = advanced(at, step, BATCH as u64);
        }
        for _ in 0..count % BATCH {
            // SAFETY: the caller's promise.
            unsafe { visitor.visit::<1>(at, step) };
            at = advanced(at, step, 1);
        }
    }
}

/// What a kernel does with its elements.
pub trait Visitor {
    /// Handles `N` elements, and should load them all before it stores any.
    ///
    /// # Safety
    ///
    /// The addresses must be those of the walk that the visitor was made for.
    unsafe fn visit<const N: usize>(&self, first: Addresses, step: Addresses);
}

/// The `N` values that lie `step` bytes apart, each passed through `convert`.
///
/// # Safety
///
/// They must all be readable.
#[inline(always)]
pub unsafe fn load<T: Copy, U: AnyElement, const N: usize>(
    mut at: u64,
    step: u64,
    convert: impl Fn(T) -> U,
) -> [U; N] {
    let mut values = [U::default(); N];
    for value in &mut values {
        // SAFETY: the caller's promise.
        *value = convert(unsafe { *(at as *const T) });
        at = at.wrapping_add(step);
    }
    values
}

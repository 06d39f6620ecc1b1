//! Reading through an array of indices.

use core::marker::PhantomData;

use cuda_std::Complex;
use cuda_std::number::AnyElement;
use cuda_std::prelude::*;

use super::walk::{Addresses, THREADS, Visitor, Walk, load, thread_number};

#[reduction(T = [u8, i8, u16, i16, i32, u32, i64, u64], identity = true, reduce = |a, b| a & b)]
pub fn all_within<T: Integer>(index: T, low: T, high: T) -> bool {
    (low <= index) & (index <= high)
}

/// How indices name places along an axis. Their type is a value, so one kernel serves them all.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Lookup {
    /// The axis's length, and its stride in bytes.
    pub len: u64,
    pub stride: u64,
    pub index_bytes: u32,
    pub signed: bool,
}

impl Lookup {
    /// `N` indices as places, which are at least `len` where they miss the axis.
    ///
    /// # Safety
    ///
    /// The indices must be readable.
    #[inline(always)]
    pub unsafe fn places<const N: usize>(&self, at: u64, step: u64) -> [u64; N] {
        // SAFETY: the caller's promise.
        let mut places: [u64; N] = unsafe {
            match (self.index_bytes, self.signed) {
                (1, false) => load(at, step, |index: u8| index.into()),
                (1, true) => load(at, step, |index: i8| index as u64),
                (2, false) => load(at, step, |index: u16| index.into()),
                (2, true) => load(at, step, |index: i16| index as u64),
                (4, false) => load(at, step, |index: u32| index.into()),
                (4, true) => load(at, step, |index: i32| index as u64),
                _ => load(at, step, |index: u64| index),
            }
        };
        // A huge `u64` looks negative, but does not count from the end.
        let wrap = if self.signed { self.len } else { 0 };
        for place in &mut places {
            *place = place.wrapping_add(if (*place as i64) < 0 { wrap } else { 0 });
        }
        places
    }
}

/// The parameter of [`gather`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Gather {
    /// Over the indexed array at index 0, the indices, and the output.
    pub walk: Walk,
    pub lookup: Lookup,
    /// Its first bytes are the element that an index outside the axis gives.
    pub fill: [u64; 2],
}

struct Gathering<'a, T>(&'a Gather, PhantomData<T>);

impl<T: AnyElement> Visitor for Gathering<'_, T> {
    #[inline(always)]
    unsafe fn visit<const N: usize>(&self, first: Addresses, step: Addresses) {
        let (Gather { lookup, fill, .. }, [mut from, indices, mut to]) = (self.0, first);
        // SAFETY: the kernel's promise, and only places inside the axis are read.
        unsafe {
            let places = lookup.places::<N>(indices, step[1]);
            let mut values = [core::mem::transmute_copy::<[u64; 2], T>(fill); N];
            for i in 0..N {
                if places[i] < lookup.len {
                    values[i] =
                        *(from.wrapping_add(places[i].wrapping_mul(lookup.stride)) as *const T);
                }
                from = from.wrapping_add(step[0]);
            }
            for &value in &values {
                *(to as *mut T) = value;
                to = to.wrapping_add(step[2]);
            }
        }
    }
}

/// Copies the elements that indices name.
///
/// # Safety
///
/// The addresses must be as [`Gather`] describes them. The indices may have any values.
#[kernel(T = [u8, u16, u32, u64, Complex<f64>], max_threads = THREADS, min_blocks = 4)]
pub unsafe fn gather<T: AnyElement>(job: Gather) {
    // SAFETY: the caller's promise.
    unsafe { job.walk.run(thread_number(), &Gathering::<T>(&job, PhantomData)) }
}

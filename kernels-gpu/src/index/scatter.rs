//! Writing through an array of indices. An index outside the axis is skipped.
//!
//! Atomics on one address take turns, so [`scatter`] is slow where many values meet.
//! Where they may, each block of [`scatter_binned`] first combines its share in shared memory.

use core::marker::PhantomData;

use cuda_std::Complex;
use cuda_std::number::{AnyElement, DType, Portable};
use cuda_std::prelude::*;

use super::claims::Claims;
use super::gather::Lookup;
use super::walk::{Addresses, THREADS, Visitor, Walk, load, thread_number};

/// The blocks of [`scatter_binned`] on a multiprocessor: with more, its batches would spill.
pub const BINNED_BLOCKS: u32 = 3;
/// Likewise, of [`scatter_claiming`].
pub const CLAIMING_BLOCKS: u32 = 2;

/// The bins of a block: so many blocks' worth fit 100 KiB of shared memory.
pub const BIN_BYTES: usize = 32 << 10;

/// The slots of [`scatter_claiming`]. They take half of [`BIN_BYTES`] at most, and their [`Claims`] follow.
pub const CLAIMED_SLOTS: u32 = (BIN_BYTES / 2 / size_of::<u64>()) as u32;

/// What a value does to the element that it reaches.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combine {
    Replace,
    Add,
    Min,
    Max,
}

impl Combine {
    /// The value that changes nothing, not even the sign of a zero. `Replace` has none.
    #[inline(always)]
    pub fn identity<A: Number>(self) -> A {
        match self {
            Self::Min => A::HIGHEST,
            Self::Max => A::LOWEST,
            _ => (-0.0f32).cast(),
        }
    }

    #[inline(always)]
    fn apply<A: Number>(self, old: A, value: A) -> A {
        match self {
            Self::Replace => value,
            // Unlike `+`, this wraps in any profile.
            Self::Add => (Portable(old) + Portable(value)).0,
            Self::Min => old.minimum(value),
            Self::Max => old.maximum(value),
        }
    }

    /// # Safety
    ///
    /// As for any [`atomic`] update.
    #[inline(always)]
    unsafe fn apply_atomically<A: Number>(self, target: *mut A, value: A) {
        // SAFETY: the caller's promise. To a GPU, a volatile store is a relaxed atomic one.
        unsafe {
            match self {
                Self::Replace => target.write_volatile(value),
                Self::Add => _ = atomic::add(target, value),
                Self::Min => _ = atomic::min(target, value),
                Self::Max => _ = atomic::max(target, value),
            }
        }
    }
}

/// What values of this type are best combined in: no atomic instruction is narrower than 32 bits.
pub const fn accumulator(dtype: DType) -> DType {
    match dtype {
        DType::F16 | DType::BF16 => DType::F32,
        _ if dtype.size() < 4 => DType::I32,
        _ => dtype,
    }
}

/// Calls `$function::<T, A>`, where `A` is the [`accumulator`] of `T` if `$widened`, and else `T`.
macro_rules! with_accumulator {
    ($function:ident::<$type:ty>($($argument:expr),*), $widened:expr) => {
        if const { size_of::<$type>() >= 4 } {
            $function::<$type, $type>($($argument),*)
        } else if !$widened {
            $function::<$type, $type>($($argument),*)
        } else if const { matches!(accumulator(<$type>::DTYPE), DType::F32) } {
            $function::<$type, f32>($($argument),*)
        } else {
            $function::<$type, i32>($($argument),*)
        }
    };
}

/// The parameter of the scatters.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Scatter {
    /// Over the target at index 0, the indices, and the values.
    pub walk: Walk,
    pub lookup: Lookup,
    pub combine: Combine,
    /// Whether the target holds the values' [`accumulator`] rather than their own type.
    pub widened: bool,
    /// For [`scatter_binned`]: the target's elements, and the base-2 logarithm of the copies that a
    /// block keeps of each. With 32 copies, no two lanes of a warp meet in a bank.
    pub bins: u32,
    pub copy_bits: u32,
    /// The address of a `bool` that is set if an index is skipped, or 0.
    pub skipped: u64,
}

/// Gives `update` each value that is not skipped, with its target's address.
struct Scattering<'a, T, F> {
    job: &'a Scatter,
    update: F,
    values: PhantomData<T>,
}

impl<T: AnyElement, F: Fn(Combine, u64, T)> Visitor for Scattering<'_, T, F> {
    #[inline(always)]
    unsafe fn visit<const N: usize>(&self, first: Addresses, step: Addresses) {
        let (lookup, [mut to, indices, values]) = (self.job.lookup, first);
        // SAFETY: the kernel's promise.
        let (values, places) = unsafe {
            (load::<T, T, N>(values, step[2], |it| it), lookup.places::<N>(indices, step[1]))
        };
        if self.job.skipped != 0 && places.iter().fold(false, |any, &it| any | (it >= lookup.len)) {
            // SAFETY: the kernel's promise. To a GPU, a volatile store is a relaxed atomic one.
            unsafe { (self.job.skipped as *mut bool).write_volatile(true) };
        }
        // A batch branches once on what to do, rather than each element.
        macro_rules! batch {
            ($($combine:path),*) => {
                match self.job.combine {$(
                    $combine => for i in 0..N {
                        if places[i] < lookup.len {
                            let offset = places[i].wrapping_mul(lookup.stride);
                            (self.update)($combine, to.wrapping_add(offset), values[i]);
                        }
                        to = to.wrapping_add(step[0]);
                    },
                )*}
            };
        }
        batch!(Combine::Replace, Combine::Add, Combine::Min, Combine::Max);
    }
}

impl Scatter {
    /// # Safety
    ///
    /// The walk must be over values of `T`.
    #[inline(always)]
    unsafe fn run<T: AnyElement>(&self, thread: u64, update: impl Fn(Combine, u64, T)) {
        // SAFETY: the caller's promise.
        unsafe { self.walk.run(thread, &Scattering { job: self, update, values: PhantomData }) }
    }
}

/// Combines each value with its target, atomically.
///
/// # Safety
///
/// The addresses must be as [`Scatter`] describes them. The indices may have any values.
#[kernel(T = [f32, f64, f16, bf16, u8, i8, u16, i16, i32, u32, i64, u64], max_threads = THREADS, min_blocks = 3)]
pub unsafe fn scatter<T: Number>(job: Scatter) {
    // SAFETY: the caller's promise.
    unsafe { with_accumulator!(directly::<T>(&job), job.widened) }
}

#[inline(always)]
unsafe fn directly<T: Number, A: Number>(job: &Scatter) {
    // SAFETY: the kernel's promise, and every thread updates the target atomically.
    unsafe {
        job.run(
            thread_number(),
            #[inline(always)]
            |combine, to, value: T| combine.apply_atomically(to as *mut A, value.cast()),
        );
    }
}

/// Like [`scatter`], through bins in shared memory. Any number of blocks covers the walk.
///
/// # Safety
///
/// As for [`scatter`]. The target must be contiguous and `widened`, its copies must fit
/// [`BIN_BYTES`], blocks must have [`THREADS`] threads, and `combine` must not be `Replace`.
#[kernel(T = [f32, f64, f16, bf16, u8, i8, u16, i16, i32, u32, i64, u64], max_threads = THREADS, min_blocks = BINNED_BLOCKS)]
pub unsafe fn scatter_binned<T: Number>(job: Scatter) {
    // SAFETY: the caller's promise.
    unsafe { with_accumulator!(through_bins::<T>(&job, true), true) }
}

/// Like [`scatter_binned`] for more bins than fit, of which each block keeps those that it meets
/// first. It adds, whatever its `combine`.
///
/// # Safety
///
/// As for [`scatter_binned`], with one copy of any number of bins.
#[kernel(T = [f32, f64, f16, bf16, u8, i8, u16, i16, i32, u32, i64, u64], max_threads = THREADS, min_blocks = CLAIMING_BLOCKS)]
pub unsafe fn scatter_claiming<T: Number>(job: Scatter) {
    let job = Scatter { combine: Combine::Add, copy_bits: 0, ..job };
    // SAFETY: the caller's promise.
    unsafe { with_accumulator!(through_bins::<T>(&job, false), true) }
}

#[inline(always)]
unsafe fn through_bins<T: Number, A: Number>(job: &Scatter, all_fit: bool) {
    let memory = shared![u64; BIN_BYTES / size_of::<u64>()];
    let slots = memory.cast::<A>();
    let kept = if all_fit { job.bins } else { CLAIMED_SLOTS };
    let (thread, target) = (thread::thread_idx_x(), job.walk.start[0]);
    let (identity, last_copy) = (job.combine.identity::<A>(), (1 << job.copy_bits) - 1);
    // SAFETY: the kernel's promise. Between the barriers, the slots are only updated atomically.
    unsafe {
        let owners = memory.cast::<u32>().slice(2 * CLAIMED_SLOTS as usize, CLAIMED_SLOTS as usize);
        let (claims, mut slot) = (Claims::<CLAIMED_SLOTS>(owners), thread);
        while slot < kept << job.copy_bits {
            slots.write(slot as usize, identity);
            if !all_fit {
                owners.write(slot as usize, 0);
            }
            slot += THREADS;
        }
        thread::sync_threads();

        let copy = (thread & last_copy) as usize;
        let own_copy = slots.slice(copy, slots.len() - copy);
        let mut number = thread_number();
        while number < job.walk.threads {
            job.run(
                number,
                #[inline(always)]
                |combine, to, value: T| {
                    if combine == Combine::Replace {
                        return;
                    }
                    let bin = (to.wrapping_sub(target) / size_of::<A>() as u64) as u32;
                    let slot = if all_fit { Some(bin << job.copy_bits) } else { claims.claim(bin) };
                    match (slot.map(|slot| slot as usize), combine) {
                        (Some(slot), Combine::Add) => own_copy.atomic_add(slot, value.cast()),
                        (Some(slot), _) => {
                            combine.apply_atomically(own_copy.as_ptr().add(slot), value.cast())
                        }
                        (None, _) => combine.apply_atomically(to as *mut A, value.cast()),
                    }
                },
            );
            number += u64::from(thread::grid_dim_x()) * u64::from(THREADS);
        }
        thread::sync_threads();

        let mut bin = thread;
        while bin < kept {
            // Neighbouring threads start at different copies, which lie in different banks.
            let total = (0..last_copy + 1).fold(identity, |total, copy| {
                let slot = (bin << job.copy_bits) + ((bin + copy) & last_copy);
                job.combine.apply(total, slots.read(slot as usize))
            });
            if total != identity {
                let bin = if all_fit { bin } else { claims.owner(bin) };
                job.combine.apply_atomically((target as *mut A).add(bin as usize), total);
            }
            bin += THREADS;
        }
    }
}

/// The whole of a [`scatter`] on the calling thread, which then needs no atomics. On a CPU those
/// cost more than further threads would gain.
///
/// # Safety
///
/// As for [`scatter`], and nothing else may use the target meanwhile.
pub unsafe fn scatter_alone<T: Number>(job: &Scatter) {
    // SAFETY: the caller's promise.
    unsafe { with_accumulator!(in_turn::<T>(job), job.widened) }
}

unsafe fn in_turn<T: Number, A: Number>(job: &Scatter) {
    for thread in 0..job.walk.threads {
        // SAFETY: the caller's promise.
        unsafe {
            job.run(thread, |combine, to, value: T| {
                *(to as *mut A) = combine.apply(*(to as *mut A), value.cast());
            });
        }
    }
}

/// A [`scatter`] that replaces elements of 16 bytes, whatever its `combine`.
///
/// # Safety
///
/// As for [`scatter`].
#[kernel(max_threads = THREADS, min_blocks = 2)]
pub unsafe fn put_wide(job: Scatter) {
    // SAFETY: the caller's promise.
    unsafe { replace_wide(&job, thread_number()) }
}

/// The whole of a [`put_wide`] on the calling thread.
///
/// # Safety
///
/// As for [`scatter_alone`].
pub unsafe fn put_wide_alone(job: &Scatter) {
    // SAFETY: the caller's promise.
    (0..job.walk.threads).for_each(|thread| unsafe { replace_wide(job, thread) });
}

#[inline(always)]
unsafe fn replace_wide(job: &Scatter, thread: u64) {
    let job = Scatter { combine: Combine::Replace, ..*job };
    // SAFETY: the kernel's promise. One store writes both parts, so they come from one value.
    unsafe {
        job.run(
            thread,
            #[inline(always)]
            |_, to, z: Complex<f64>| {
                let bits = u128::from(z.im.to_bits()) << 64 | u128::from(z.re.to_bits());
                (to as *mut u128).write_volatile(bits);
            },
        );
    }
}

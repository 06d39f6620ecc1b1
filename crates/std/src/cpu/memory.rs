//! A block's shared memory on the CPU.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use super::check::{Access, Checker};
use super::{position, with_block};

/// More than any card gives a block.
const CAPACITY: usize = 256 << 10;

/// What fresh shared memory holds: a NaN in every float type.
const POISON: u8 = 0xff;

#[repr(align(1024))]
struct Arena(#[expect(dead_code, reason = "reached through pointers")] [u8; CAPACITY]);

thread_local! {
    static SPARE: Cell<Option<Box<MaybeUninit<Arena>>>> = const { Cell::new(None) };
}

/// The dynamic part comes first; static arrays follow as the block meets them.
pub struct SharedMemory {
    arena: NonNull<MaybeUninit<Arena>>,
    dynamic_bytes: u32,
    used: usize,
    /// The identity, size and alignment of each static array, and its address.
    arrays: Vec<((u64, usize, usize), u32)>,
    pub(super) checker: Option<Checker>,
}

impl SharedMemory {
    pub(super) fn new(dynamic_bytes: u32, threads: usize, checked: bool) -> Self {
        // A thread that is shutting down has no spare, and keeps none.
        let spare = SPARE.try_with(Cell::take).ok().flatten();
        let arena = NonNull::from(Box::leak(spare.unwrap_or_else(Box::new_uninit)));
        let checker = checked.then(|| Checker::new(threads));
        let mut memory = Self { arena, dynamic_bytes, used: 0, arrays: Vec::new(), checker };
        memory.reserve(dynamic_bytes as usize, 1);
        memory
    }

    fn reserve(&mut self, bytes: usize, align: usize) -> u32 {
        let start = self.used.next_multiple_of(align);
        self.used = start + bytes;
        assert!(
            self.used <= CAPACITY,
            "{} bytes of shared memory exceed the limit of {CAPACITY}",
            self.used
        );
        // SAFETY: inside the arena, as just checked.
        unsafe { self.pointer(start as u32).write_bytes(POISON, bytes) };
        start as u32
    }

    pub fn allocate(&mut self, id: u64, bytes: usize, align: usize) -> u32 {
        let key = (id, bytes, align);
        if let Some(&(_, address)) = self.arrays.iter().find(|array| array.0 == key) {
            return address;
        }
        let address = self.reserve(bytes, align);
        self.arrays.push((key, address));
        address
    }

    pub fn dynamic_bytes(&self) -> u32 {
        self.dynamic_bytes
    }

    pub fn pointer(&self, address: u32) -> *mut u8 {
        self.arena.as_ptr().cast::<u8>().wrapping_add(address as usize)
    }
}

impl Drop for SharedMemory {
    fn drop(&mut self) {
        // SAFETY: leaked in `new`, and the block's threads are gone.
        let arena = unsafe { Box::from_raw(self.arena.as_ptr()) };
        _ = SPARE.try_with(|spare| spare.set(Some(arena)));
    }
}

#[inline]
pub fn with_shared<R>(action: impl FnOnce(&mut SharedMemory) -> R) -> R {
    with_block(|block| action(&mut block.shared))
}

/// A pointer to `bytes` bytes at `address`, once the access has passed the checks.
#[track_caller]
pub fn access(address: u32, bytes: usize, align: usize, kind: Access) -> *mut u8 {
    let range = address as usize..address as usize + bytes;
    assert!(
        range.start.is_multiple_of(align),
        "shared address {address} is not aligned to {align} bytes"
    );
    let outcome = with_shared(|memory| {
        if range.end > memory.used {
            return Err(format!("shared bytes {range:?} lie outside the block's {}", memory.used));
        }
        if let Some(checker) = &mut memory.checker {
            checker.access(position().thread, range, kind)?;
        }
        Ok(memory.pointer(address))
    });
    match outcome {
        Ok(pointer) => pointer,
        Err(report) => panic!("{report}"),
    }
}

/// # Safety
///
/// The bytes at `address` must be a valid `T`.
#[track_caller]
pub unsafe fn read_shared<T>(address: u32) -> T {
    // SAFETY: in range and aligned, as `access` checks.
    unsafe { access(address, size_of::<T>(), align_of::<T>(), Access::Read).cast::<T>().read() }
}

/// # Safety
///
/// No reference to those bytes may be live.
#[track_caller]
pub unsafe fn write_shared<T>(address: u32, value: T) {
    // SAFETY: in range and aligned, as `access` checks.
    unsafe {
        access(address, size_of::<T>(), align_of::<T>(), Access::Write).cast::<T>().write(value)
    }
}

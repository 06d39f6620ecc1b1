//! Memory that the threads of a block share. It starts uninitialised and ends with the block.

#[cfg(target_arch = "nvptx64")]
use core::arch::asm;
use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};

#[cfg(not(target_arch = "nvptx64"))]
use crate::cpu;
#[cfg(target_arch = "nvptx64")]
use crate::number::DType;
use crate::number::Number;
#[cfg(not(target_arch = "nvptx64"))]
use crate::number::Portable;

/// A [`Shared`](crate::shared::Shared) array of the block: `shared![f32; 256]`.
///
/// Each use of the macro is one array, however often it is reached.
#[macro_export]
macro_rules! shared {
    ($element:ty; $len:expr) => {
        $crate::__private::allocate::<$element, { $len }, { $crate::__private::unique_id!() }>()
    };
}

/// A raw pointer to an array of the block: `shared_array![f32; 256]`.
///
/// Prefer [`shared!`](crate::shared!), whose accesses are faster and can be checked on the CPU.
#[macro_export]
macro_rules! shared_array {
    ($element:ty; $len:expr) => {
        $crate::__private::allocate_raw::<[$element; $len], { $crate::__private::unique_id!() }>()
            .cast::<$element>()
    };
}

/// A raw pointer to the shared memory whose size the launch gave.
#[inline(always)]
pub fn dynamic_shared_mem<T>() -> *mut T {
    Shared::<u8>::dynamic().as_ptr().cast()
}

/// An array in the block's shared memory, from [`shared!`](crate::shared!) or [`Shared::dynamic`].
///
/// The CPU device checks every index. With `CUPRUM_CHECK=1` it also reports races and reads of
/// elements that nothing wrote.
#[derive(Clone, Copy, Debug)]
pub struct Shared<T> {
    address: u32,
    len: u32,
    element: PhantomData<*mut T>,
}

#[doc(hidden)]
#[inline(always)]
pub fn allocate<T: Copy, const LEN: usize, const ID: u64>() -> Shared<T> {
    Shared { address: address_of::<[T; LEN], ID>(), len: LEN as u32, element: PhantomData }
}

#[doc(hidden)]
#[inline(always)]
pub fn allocate_raw<T, const ID: u64>() -> *mut T {
    pointer_to(address_of::<T, ID>()).cast()
}

#[inline(always)]
fn address_of<T, const ID: u64>() -> u32 {
    per_target! {
        // SAFETY: the builder declares the symbol from its name. Declaring it here would make a
        // second array wherever LLVM copied the `asm!`.
        gpu: unsafe {
            let address;
            asm!(
                "mov.u32 {}, __cuprum_shared_{}_{}_{};",
                out(reg32) address, const ID, const size_of::<T>(),
                const if align_of::<T>() > 16 { align_of::<T>() } else { 16 },
                options(pure, nomem, nostack),
            );
            address
        },
        cpu: cpu::with_shared(|memory| memory.allocate(ID, size_of::<T>(), align_of::<T>().max(16))),
    }
}

#[inline(always)]
fn pointer_to(address: u32) -> *mut u8 {
    per_target! {
        // SAFETY: only converts an address.
        gpu: unsafe {
            let pointer;
            asm!(
                "cvta.shared.u64 {}, {};",
                out(reg64) pointer, in(reg64) u64::from(address),
                options(pure, nomem, nostack),
            );
            pointer
        },
        cpu: cpu::with_shared(|memory| memory.pointer(address)),
    }
}

impl<T: Copy> Shared<T> {
    /// The shared memory whose size the launch gave, aligned to 1,024 bytes.
    #[inline(always)]
    pub fn dynamic() -> Self {
        let (address, bytes): (u32, u32) = per_target! {
            // SAFETY: the builder declares the symbol.
            gpu: unsafe {
                let (address, bytes);
                asm!("mov.u32 {}, __cuprum_dynamic_shared;", out(reg32) address, options(pure, nomem, nostack));
                asm!("mov.u32 {}, %dynamic_smem_size;", out(reg32) bytes, options(pure, nomem, nostack));
                (address, bytes)
            },
            cpu: (0, cpu::with_shared(|memory| memory.dynamic_bytes())),
        };
        Self { address, len: bytes / size_of::<T>() as u32, element: PhantomData }
    }

    /// The number of elements.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.len as usize
    }

    /// Whether there are no elements.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The `len` elements from `start` on, which must lie inside this array.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    pub fn slice(self, start: usize, len: usize) -> Self {
        Self { address: self.address_of(start, len), len: len as u32, element: PhantomData }
    }

    /// The same bytes as elements of another type, for which they must be aligned.
    #[inline(always)]
    pub fn cast<U: Copy>(self) -> Shared<U> {
        let len = self.len * size_of::<T>() as u32 / size_of::<U>() as u32;
        Shared { address: self.address, len, element: PhantomData }
    }

    /// A raw pointer to the first element, for atomics. Accesses through it are not checked.
    #[inline(always)]
    pub fn as_ptr(self) -> *mut T {
        pointer_to(self.address).cast()
    }

    #[inline(always)]
    pub(crate) fn moved_to(self, address: u32) -> Self {
        Self { address, ..self }
    }

    /// The shared address of `len` elements from `start` on.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    pub(crate) fn address_of(self, start: usize, len: usize) -> u32 {
        per_target! {
            gpu: { let _ = len; },
            cpu: assert!(
                start <= self.len() && len <= self.len() - start,
                "shared memory index {} is out of range for {} elements",
                start.saturating_add(len.max(1) - 1),
                self.len,
            ),
        };
        self.address + start as u32 * size_of::<T>() as u32
    }

    /// Reads an element.
    ///
    /// # Safety
    ///
    /// `index` must be in range and the element written, and a barrier must separate this from
    /// every other thread's write of it.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    pub unsafe fn read(self, index: usize) -> T {
        let address = self.address_of(index, 1);
        // SAFETY: the caller's promise.
        unsafe { per_target!(gpu: words::load(address), cpu: cpu::read_shared(address)) }
    }

    /// Writes an element.
    ///
    /// # Safety
    ///
    /// `index` must be in range, and a barrier must separate this from every other thread's access
    /// to the element.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    pub unsafe fn write(self, index: usize, value: T) {
        let address = self.address_of(index, 1);
        // SAFETY: the caller's promise.
        unsafe {
            per_target!(gpu: words::store(address, value), cpu: cpu::write_shared(address, value))
        }
    }
}

impl<T: Number> Shared<T> {
    /// Adds to an element as [`atomic::add`](crate::atomic::add) does. It is faster than that through
    /// [`as_ptr`](Self::as_ptr), and like that is not checked for races.
    ///
    /// # Safety
    ///
    /// `index` must be in range and the element written, and a barrier must separate this from
    /// every other thread's [`read`](Self::read) or [`write`](Self::write) of it.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    pub unsafe fn atomic_add(self, index: usize, value: T) {
        let address = self.address_of(index, 1);
        // SAFETY: the caller's promise. On the CPU, a block's threads take turns.
        unsafe {
            per_target! {
                gpu: match T::DTYPE {
                    DType::I32 | DType::U32 => asm!("red.shared.add.u32 [{}], {};", in(reg32) address, in(reg32) value.cast::<u32>(), options(nostack)),
                    DType::I64 | DType::U64 => asm!("red.shared.add.u64 [{}], {};", in(reg32) address, in(reg64) value.cast::<u64>(), options(nostack)),
                    DType::F32 => asm!("red.shared.add.f32 [{}], {};", in(reg32) address, in(reg32) value.cast::<f32>(), options(nostack)),
                    DType::F64 => asm!("red.shared.add.f64 [{}], {};", in(reg32) address, in(reg64) value.cast::<f64>(), options(nostack)),
                    _ => _ = crate::atomic::add(pointer_to(address).cast(), value),
                },
                cpu: {
                    let element = pointer_to(address).cast::<T>();
                    *element = (Portable(*element) + Portable(value)).0;
                },
            }
        }
    }
}

/// Moves a value in words as wide as its alignment. Through a pointer, LLVM would use the generic
/// instructions and 64-bit addresses.
#[cfg(target_arch = "nvptx64")]
mod words {
    use core::arch::asm;
    use core::mem::MaybeUninit as Word;

    #[inline(always)]
    pub unsafe fn load<T>(address: u32) -> T {
        let mut value = Word::<T>::uninit();
        let width = align_of::<T>().min(16);
        for i in 0..size_of::<T>() / width {
            let from = address + (i * width) as u32;
            // SAFETY: `to` is aligned for a word of `width` bytes, and the caller vouches for `from`.
            unsafe {
                let to = value.as_mut_ptr().byte_add(i * width);
                match width {
                    1 => {
                        let byte: u16;
                        asm!("ld.shared.u8 {}, [{}];", out(reg16) byte, in(reg32) from, options(readonly, nostack));
                        to.cast::<u8>().write(byte as u8);
                    }
                    2 => {
                        asm!("ld.shared.b16 {}, [{}];", out(reg16) *to.cast::<u16>(), in(reg32) from, options(readonly, nostack))
                    }
                    4 => {
                        asm!("ld.shared.b32 {}, [{}];", out(reg32) *to.cast::<u32>(), in(reg32) from, options(readonly, nostack))
                    }
                    8 => {
                        asm!("ld.shared.b64 {}, [{}];", out(reg64) *to.cast::<u64>(), in(reg32) from, options(readonly, nostack))
                    }
                    _ => {
                        let to = to.cast::<u64>();
                        asm!("ld.shared.v2.b64 {{{}, {}}}, [{}];", out(reg64) *to, out(reg64) *to.add(1), in(reg32) from, options(readonly, nostack));
                    }
                }
            }
        }
        // SAFETY: every byte was loaded from a `T`.
        unsafe { value.assume_init() }
    }

    #[inline(always)]
    pub unsafe fn store<T>(address: u32, value: T) {
        let width = align_of::<T>().min(16);
        for i in 0..size_of::<T>() / width {
            let to = address + (i * width) as u32;
            // SAFETY: as in `load`; padding travels as `MaybeUninit`.
            unsafe {
                let from = (&raw const value).byte_add(i * width);
                match width {
                    1 => {
                        let mut byte = Word::<u16>::zeroed();
                        byte.as_mut_ptr().cast::<Word<u8>>().write(*from.cast());
                        asm!("st.shared.u8 [{}], {};", in(reg32) to, in(reg16) byte, options(nostack));
                    }
                    2 => {
                        asm!("st.shared.b16 [{}], {};", in(reg32) to, in(reg16) *from.cast::<Word<u16>>(), options(nostack))
                    }
                    4 => {
                        asm!("st.shared.b32 [{}], {};", in(reg32) to, in(reg32) *from.cast::<Word<u32>>(), options(nostack))
                    }
                    8 => {
                        asm!("st.shared.b64 [{}], {};", in(reg32) to, in(reg64) *from.cast::<Word<u64>>(), options(nostack))
                    }
                    _ => {
                        let from = from.cast::<Word<u64>>();
                        asm!("st.shared.v2.b64 [{}], {{{}, {}}};", in(reg32) to, in(reg64) *from, in(reg64) *from.add(1), options(nostack));
                    }
                }
            }
        }
    }
}

/// What `#[address_space(shared)]` turns a `static mut` into: a handle to the block's own copy.
#[doc(hidden)]
pub struct SharedStatic<T, const ID: u64>(PhantomData<T>);

impl<T, const ID: u64> SharedStatic<T, ID> {
    /// # Safety
    ///
    /// The handle must be used under the rules of a `static mut` that starts uninitialised.
    pub const unsafe fn new() -> Self {
        Self(PhantomData)
    }

    #[inline(always)]
    pub fn __pointer(&self) -> *mut T {
        allocate_raw::<T, ID>()
    }
}

impl<T, const ID: u64> Deref for SharedStatic<T, ID> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the promise made to `new`.
        unsafe { &*self.__pointer() }
    }
}

impl<T, const ID: u64> DerefMut for SharedStatic<T, ID> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the promise made to `new`.
        unsafe { &mut *self.__pointer() }
    }
}

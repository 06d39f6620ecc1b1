//! Up to 16 bytes of neighbouring elements, in registers.

#[cfg(target_arch = "nvptx64")]
use core::arch::asm;

use super::geometry::Mode;
use super::operand::Cursor;
use crate::number::AnyElement;

/// The most elements in a packet. Each one repeats the function's code, so bytes stop short of 16.
pub const MAX_LANES: usize = 8;

/// Elements stay packed until they are used, so that no load has to wait for the one before it.
#[derive(Clone, Copy, Default)]
pub struct Packet([u32; 4]);

/// # Safety
///
/// The first bytes of `bits` must be a valid `T`.
#[inline(always)]
unsafe fn from_bits<T: AnyElement>(bits: [u64; 2]) -> T {
    const { assert!(size_of::<T>() <= size_of::<Packet>()) };
    // SAFETY: the caller's promise.
    unsafe { (&raw const bits).cast::<T>().read() }
}

/// An element's bytes, followed by zeros.
#[inline(always)]
pub fn bits_of<T: AnyElement>(value: T) -> [u64; 2] {
    const { assert!(size_of::<T>() <= size_of::<Packet>()) };
    let mut bits = [0u64; 2];
    // SAFETY: it fits, and no element has padding.
    unsafe { (&raw mut bits).cast::<T>().write(value) };
    bits
}

impl Packet {
    /// # Safety
    ///
    /// The lane must hold a `T`.
    #[inline(always)]
    pub unsafe fn get<T: AnyElement>(&self, lane: usize) -> T {
        let byte = lane * size_of::<T>();
        let low = u64::from(self.0[byte / 4] >> (byte % 4 * 8));
        let high = if size_of::<T>() >= 8 { u64::from(self.0[byte / 4 + 1]) << 32 } else { 0 };
        let rest = u64::from(self.0[3]) << 32 | u64::from(self.0[2]);
        // SAFETY: the caller's promise.
        unsafe { from_bits([high | low, rest]) }
    }

    /// Fills a lane that is still zero.
    #[inline(always)]
    pub fn set<T: AnyElement>(&mut self, lane: usize, value: T) {
        let (byte, [bits, rest]) = (lane * size_of::<T>(), bits_of(value));
        self.0[byte / 4] |= (bits as u32) << (byte % 4 * 8);
        if size_of::<T>() >= 8 {
            self.0[byte / 4 + 1] = (bits >> 32) as u32;
        }
        if size_of::<T>() == 16 {
            (self.0[2], self.0[3]) = (rest as u32, (rest >> 32) as u32);
        }
    }

    /// Loads `lanes` elements. Those from `valid` on repeat the last valid one, so the function
    /// never sees a value that is not in its input.
    ///
    /// # Safety
    ///
    /// The cursor must describe at least `valid` elements, and `valid` must not be 0.
    #[inline(always)]
    pub unsafe fn load<T: AnyElement>(from: Cursor, lanes: usize, valid: usize) -> Self {
        let mut packet = Self::default();
        // SAFETY: the caller's promise.
        unsafe {
            if from.mode == Mode::Vector && valid == lanes {
                packet.load_vector(from.address, lanes * size_of::<T>());
            } else if matches!(from.mode, Mode::Scalar | Mode::Repeat) {
                let value: T = match from.mode {
                    Mode::Scalar => from_bits([from.extra, from.address]),
                    _ => *from.element(0),
                };
                (0..lanes).for_each(|lane| packet.set(lane, value));
            } else {
                for lane in 0..lanes {
                    packet.set::<T>(lane, *from.element(lane.min(valid - 1)));
                }
            }
        }
        packet
    }

    /// Stores the first `valid` of `lanes` elements.
    ///
    /// # Safety
    ///
    /// The packet must hold `T`s, and the cursor must describe `valid` writable ones.
    #[inline(always)]
    pub unsafe fn store<T: AnyElement>(&self, to: Cursor, lanes: usize, valid: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            if to.mode == Mode::Vector && valid == lanes {
                self.store_vector(to.address, lanes * size_of::<T>());
            } else {
                for lane in 0..lanes {
                    if lane < valid {
                        *to.element::<T>(lane) = self.get(lane);
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn load_vector(&mut self, address: u64, bytes: usize) {
        let words = &mut self.0;
        // SAFETY: `Mode::Vector` promises that many aligned bytes.
        unsafe {
            per_target! {
                gpu: match bytes {
                    2 => asm!("ld.global.u16 {}, [{}];", out(reg32) words[0], in(reg64) address, options(readonly, nostack)),
                    4 => asm!("ld.global.b32 {}, [{}];", out(reg32) words[0], in(reg64) address, options(readonly, nostack)),
                    8 => asm!(
                        "ld.global.v2.b32 {{{}, {}}}, [{}];",
                        out(reg32) words[0], out(reg32) words[1], in(reg64) address, options(readonly, nostack),
                    ),
                    16 => asm!(
                        "ld.global.v4.b32 {{{}, {}, {}, {}}}, [{}];",
                        out(reg32) words[0], out(reg32) words[1], out(reg32) words[2], out(reg32) words[3],
                        in(reg64) address, options(readonly, nostack),
                    ),
                    _ => words[0] = u32::from(*(address as *const u8)),
                },
                cpu: {
                    assert!(address.is_multiple_of(bytes as u64), "misaligned vector load");
                    (address as *const u8).copy_to(words.as_mut_ptr().cast(), bytes)
                },
            }
        }
    }

    #[inline(always)]
    unsafe fn store_vector(&self, address: u64, bytes: usize) {
        let words = &self.0;
        // SAFETY: `Mode::Vector` promises that many aligned bytes.
        unsafe {
            per_target! {
                gpu: match bytes {
                    2 => asm!("st.global.u16 [{}], {};", in(reg64) address, in(reg32) words[0], options(nostack)),
                    4 => asm!("st.global.b32 [{}], {};", in(reg64) address, in(reg32) words[0], options(nostack)),
                    8 => asm!(
                        "st.global.v2.b32 [{}], {{{}, {}}};",
                        in(reg64) address, in(reg32) words[0], in(reg32) words[1], options(nostack),
                    ),
                    16 => asm!(
                        "st.global.v4.b32 [{}], {{{}, {}, {}, {}}};", in(reg64) address,
                        in(reg32) words[0], in(reg32) words[1], in(reg32) words[2], in(reg32) words[3],
                        options(nostack),
                    ),
                    _ => *(address as *mut u8) = words[0] as u8,
                },
                cpu: {
                    assert!(address.is_multiple_of(bytes as u64), "misaligned vector store");
                    (address as *mut u8).copy_from(words.as_ptr().cast(), bytes)
                },
            }
        }
    }
}

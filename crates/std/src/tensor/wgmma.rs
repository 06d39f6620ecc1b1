//! `wgmma`: four warps multiply 64 rows of A by up to 256 columns of B, both in shared memory, over
//! 32 bytes of K. Only on sm_90a.
//!
//! Warp `w` holds rows `16·w..16·w + 16` of the sum, as one [`mma`](super::mma) fragment for every
//! eight columns.

use super::converge;
use super::tma::ROW_BYTES;
use crate::number::Element;
use crate::shared::Shared;

/// The threads that issue an instruction together.
pub const WARPGROUP: u32 = 128;

/// The rows of a *slab*: one TMA box, and the rows of A in one instruction.
pub const SLAB_ROWS: usize = 64;
pub const SLAB_BYTES: usize = SLAB_ROWS * ROW_BYTES;

/// The instructions that cover a slab's K.
pub const STEPS: usize = 4;

/// A warp's part of the sum. Narrower instructions use the first fragments only.
pub type Fragments = [[f32; 4]; 32];

/// The upper half of every descriptor: groups of eight rows lie 1,024 bytes apart, swizzled.
const DESCRIPTOR_HIGH: u32 = (8 * ROW_BYTES as u32) >> 4 | 1 << 30;

/// Where an instruction's operand starts, in consecutive slabs: the lower half of its descriptor.
#[derive(Clone, Copy)]
pub struct Descriptor {
    low: u32,
    step_bytes: usize,
}

impl Descriptor {
    /// With `k_major`, a slab's rows run along K; otherwise, which only 16-bit types allow, each
    /// row is one K and runs along M or N.
    #[inline(always)]
    pub fn new(slabs: Shared<u8>, k_major: bool) -> Self {
        let (step_bytes, slab_stride) =
            if k_major { (ROW_BYTES / STEPS, 16) } else { (SLAB_BYTES / STEPS, SLAB_BYTES as u32) };
        let start = slabs.address_of(0, slabs.len()) & 0x3ffff;
        Self { low: super::opaque_word(start >> 4 | slab_stride >> 4 << 16), step_bytes }
    }

    /// The same, `bytes` further on in shared memory and at this step of K.
    #[inline(always)]
    pub fn at(self, bytes: usize, step: usize) -> Self {
        Self { low: self.low + (bytes + step * self.step_bytes) as u32 / 16, ..self }
    }
}

/// Spells out an instruction with one operand for each of the sum's registers.
#[cfg(target_arch = "nvptx64")]
macro_rules! wgmma {
    ($n:literal, [$($i:literal)*], $sum:ident, $a:ident, $b:ident, $add:ident, $types:literal, $tail:literal $(, $flag:ident = $value:expr)*) => {
        core::arch::asm!(
            concat!(
                "{{ .reg .pred p; .reg .b64 a, b; setp.ne.u32 p, {add}, 0; mov.b64 a, {{{a}, {high}}}; mov.b64 b, {{{b}, {high}}};",
                " wgmma.mma_async.sync.aligned.m64n", $n, $types,
                " {{{0}", $(", {", $i, "}",)* "}}, a, b, p, 1, 1", $tail, "; }}"
            ),
            inout(reg32) $sum[0][0], $(inout(reg32) $sum[$i / 4][$i % 4],)*
            a = in(reg32) $a.low, b = in(reg32) $b.low, high = const DESCRIPTOR_HIGH, add = in(reg32) u32::from($add), $($flag = const $value,)*
            options(nostack),
        )
    };
}

#[cfg(target_arch = "nvptx64")]
macro_rules! by_width {
    ($columns:ident, $($rest:tt)*) => {
        match $columns {
            64 => wgmma!(64, [
                1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
            ], $($rest)*),
            128 => wgmma!(128, [
                1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32
                33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63
            ], $($rest)*),
            _ => wgmma!(256, [
                1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32
                33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63
                64 65 66 67 68 69 70 71 72 73 74 75 76 77 78 79 80 81 82 83 84 85 86 87 88 89 90 91 92 93 94 95
                96 97 98 99 100 101 102 103 104 105 106 107 108 109 110 111 112 113 114 115 116 117 118 119 120 121 122 123 124 125 126 127
            ], $($rest)*),
        }
    };
}

/// Which operands' slabs are K-major.
pub trait Majors {
    const A_K_MAJOR: bool;
    const B_K_MAJOR: bool;
}

/// Starts `sum = a·b`, or with `add`, `sum += a·b`, over 64, 128 or 256 `columns`. `T` is `f16`, `bf16`,
/// or `f32` for tf32.
#[inline(always)]
pub unsafe fn start<T: Element, M: Majors>(
    sum: &mut Fragments,
    columns: usize,
    a: Descriptor,
    b: Descriptor,
    add: bool,
) {
    converge();
    per_target! {
        // SAFETY: the caller's promise.
        gpu: unsafe {
            match T::DTYPE {
                crate::number::DType::F32 => by_width!(columns, sum, a, b, add, "k8.f32.tf32.tf32", ""),
                crate::number::DType::F16 => by_width!(
                    columns, sum, a, b, add, "k16.f32.f16.f16", ", {ta}, {tb}", ta = !M::A_K_MAJOR as u8, tb = !M::B_K_MAJOR as u8
                ),
                _ => by_width!(
                    columns, sum, a, b, add, "k16.f32.bf16.bf16", ", {ta}, {tb}", ta = !M::A_K_MAJOR as u8, tb = !M::B_K_MAJOR as u8
                ),
            }
        },
        cpu: emulate::<T>(&mut sum[..columns / 8], [(a, M::A_K_MAJOR), (b, M::B_K_MAJOR)], add),
    }
}

#[cfg(not(target_arch = "nvptx64"))]
#[inline(never)]
fn emulate<T: Element>(sum: &mut [[f32; 4]], [a, b]: [(Descriptor, bool); 2], add: bool) {
    use crate::cpu;
    let ((g, t), size) = (super::quad(), size_of::<T>());
    let memory = cpu::with_shared(|memory| memory.pointer(0));
    // One row of A or column of B. Only one of the lanes that read it goes through the checks.
    let line = |(operand, k_major): (Descriptor, bool), line: usize, checked: bool| {
        let bits = u64::from(DESCRIPTOR_HIGH) << 32 | u64::from(operand.low);
        let [start, slab_stride, group_stride] =
            [0, 16, 32].map(|shift| (bits >> shift & 0x3fff) as usize * 16);
        let mut values = [0f32; 16];
        for (k, value) in values[..32 / size].iter_mut().enumerate() {
            let address = super::swizzle(match k_major {
                true => start + line / 8 * group_stride + line % 8 * ROW_BYTES + k * size,
                false => {
                    start
                        + line / 64 * slab_stride
                        + k / 8 * group_stride
                        + k % 8 * ROW_BYTES
                        + line % 64 * size
                }
            });
            // SAFETY: any bits are a float, and the checked lane finds an address out of range.
            let element: T = unsafe {
                if checked {
                    cpu::read_shared(address as u32)
                } else {
                    *memory.add(address & 0x3ffff).cast()
                }
            };
            *value = f32::from_bits(element.cast::<f32>().to_bits() & !0x1fff);
        }
        values
    };
    let warp = cpu::position().thread % WARPGROUP as usize / 32;
    let rows = [0, 8].map(|below| line(a, 16 * warp + g + below, t == 0));
    for (j, fragment) in sum.iter_mut().enumerate() {
        let columns = [0, 1].map(|right| line(b, 8 * j + 2 * t + right, g == 0));
        for (i, sum) in fragment.iter_mut().enumerate() {
            let products =
                rows[i / 2].iter().zip(&columns[i % 2]).map(|(&a, &b)| f64::from(a) * f64::from(b));
            *sum = (products.sum::<f64>() + if add { f64::from(*sum) } else { 0.0 }) as f32;
        }
    }
}

/// Goes before the first instruction of a group.
#[inline(always)]
pub unsafe fn begin() {
    converge();
    instruction!(gpu: ("wgmma.fence.sync.aligned;", options(nostack)), cpu: ())
}

/// Closes a group of instructions.
#[inline(always)]
pub unsafe fn commit() {
    converge();
    instruction!(gpu: ("wgmma.commit_group.sync.aligned;", options(nostack)), cpu: ())
}

/// Waits until at most `PENDING` groups are unfinished; the others have read their slabs.
#[inline(always)]
pub unsafe fn wait<const PENDING: usize>() {
    converge();
    instruction!(gpu: ("wgmma.wait_group.sync.aligned {};", const PENDING, options(nostack)), cpu: crate::cpu::sync_warp(u32::MAX))
}

/// Waits for every group, after which the first `columns` of `sum` may be read.
#[inline(always)]
pub unsafe fn finish(sum: &mut Fragments, columns: usize) {
    // SAFETY: the caller's promise.
    unsafe { wait::<0>() };
    // LLVM believes that the registers were written at the start, and would read them early.
    for i in 0..columns / 2 {
        instruction!(gpu: ("// {}", inout(reg32) sum[i / 4][i % 4], options(nostack)), cpu: _ = (i, &sum));
    }
}

/// Gives all but `KEPT` of each thread's registers back to the block. For a whole warpgroup.
#[inline(always)]
pub unsafe fn release_registers<const KEPT: u32>() {
    converge();
    instruction!(gpu: ("setmaxnreg.dec.sync.aligned.u32 {};", const KEPT, options(nostack)), cpu: ())
}

/// Waits until each thread of the warpgroup can have `WANTED` registers.
#[inline(always)]
pub unsafe fn claim_registers<const WANTED: u32>() {
    converge();
    instruction!(gpu: ("setmaxnreg.inc.sync.aligned.u32 {};", const WANTED, options(nostack)), cpu: ())
}

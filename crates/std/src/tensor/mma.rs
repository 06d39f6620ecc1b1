//! `mma.sync`: a warp adds the product of a 16×K and a K×8 matrix to a 16×8 one.
//!
//! With `(g, t)` from [`quad`](super::quad), a lane holds these (row, column) elements. Of 16-bit
//! types each register holds two, neighbours along K.
//!
//! | Matrix | Register `i` |
//! |---|---|
//! | A | (g + 8·(i % 2), t + 4·(i / 2)) |
//! | B | (t + 4·i, g) |
//! | sum | (g + 8·(i / 2), 2·t + i % 2) |

use super::converge;
#[cfg(not(target_arch = "nvptx64"))]
use crate::cpu;
use crate::number::{DType, Element};
use crate::shared::Shared;

/// `multiply_add` gets a register of A, the matching one of B, and the sum so far.
#[cfg(not(target_arch = "nvptx64"))]
#[inline(never)]
fn emulate<R: Copy, S: Copy, const A: usize, const B: usize>(
    sum: &mut [S; 4],
    a: [R; A],
    b: [R; B],
    multiply_add: fn(R, R, S) -> S,
) {
    let (g, t) = super::quad();
    cpu::exchange(u32::MAX, (a, b), |lanes| {
        let lane =
            |g: usize, t: usize| lanes.get((4 * g + t) as u32).expect("a whole warp takes part");
        for k in 0..4 * B {
            let (rows, columns) =
                (lane(g, k % 4).0, [0, 1].map(|j| lane(2 * t + j, k % 4).1[k / 4]));
            (0..4).for_each(|i| {
                sum[i] = multiply_add(rows[i / 2 + 2 * (k / 4)], columns[i % 2], sum[i])
            });
        }
    });
}

/// K = 4, as two 8×8×4 instructions. From sm_80.
#[inline(always)]
pub unsafe fn f64_k4(sum: &mut [f64; 4], a: [f64; 2], b: [f64; 1]) {
    converge();
    instruction! {
        gpu: (
            "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {{{0}, {1}}}, {{{4}}}, {{{6}}}, {{{0}, {1}}};",
            "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {{{2}, {3}}}, {{{5}}}, {{{6}}}, {{{2}, {3}}};",
            inout(reg64) sum[0], inout(reg64) sum[1], inout(reg64) sum[2], inout(reg64) sum[3],
            in(reg64) a[0], in(reg64) a[1], in(reg64) b[0], options(nomem, nostack),
        ),
        cpu: emulate(sum, a, b, f64::mul_add),
    }
}

/// The instructions with four registers of A and two of B.
macro_rules! mma {
    ($name:literal, $class:ident, $sum:ident, $a:ident, $b:ident, $multiply_add:expr) => {{
        converge();
        instruction! {
            gpu: (
                concat!("mma.sync.aligned.", $name, " {{{0}, {1}, {2}, {3}}}, {{{4}, {5}, {6}, {7}}}, {{{8}, {9}}}, {{{0}, {1}, {2}, {3}}};"),
                inout($class) $sum[0], inout($class) $sum[1], inout($class) $sum[2], inout($class) $sum[3],
                in($class) $a[0], in($class) $a[1], in($class) $a[2], in($class) $a[3], in($class) $b[0], in($class) $b[1],
                options(nomem, nostack),
            ),
            cpu: emulate($sum, $a, $b, $multiply_add),
        }
    }};
}

/// K = 8. From sm_90, where it is twice as fast.
#[inline(always)]
pub unsafe fn f64_k8(sum: &mut [f64; 4], a: [f64; 4], b: [f64; 2]) {
    mma!("m16n8k8.row.col.f64.f64.f64.f64", reg64, sum, a, b, f64::mul_add)
}

/// K = 16. From sm_90.
#[inline(always)]
pub unsafe fn f64_k16(sum: &mut [f64; 4], a: [f64; 8], b: [f64; 4]) {
    converge();
    instruction! {
        gpu: (
            "mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64 {{{0}, {1}, {2}, {3}}},",
            "{{{4}, {5}, {6}, {7}, {8}, {9}, {10}, {11}}}, {{{12}, {13}, {14}, {15}}}, {{{0}, {1}, {2}, {3}}};",
            inout(reg64) sum[0], inout(reg64) sum[1], inout(reg64) sum[2], inout(reg64) sum[3],
            in(reg64) a[0], in(reg64) a[1], in(reg64) a[2], in(reg64) a[3],
            in(reg64) a[4], in(reg64) a[5], in(reg64) a[6], in(reg64) a[7],
            in(reg64) b[0], in(reg64) b[1], in(reg64) b[2], in(reg64) b[3], options(nomem, nostack),
        ),
        cpu: emulate(sum, a, b, f64::mul_add),
    }
}

/// K = 8, on the results of [`round_to_tf32`]. From sm_80.
#[inline(always)]
pub unsafe fn tf32_k8(sum: &mut [f32; 4], a: [u32; 4], b: [u32; 2]) {
    #[cfg(not(target_arch = "nvptx64"))]
    fn multiply_add(a: u32, b: u32, sum: f32) -> f32 {
        f32::from_bits(a & !0x1fff) * f32::from_bits(b & !0x1fff) + sum
    }
    mma!("m16n8k8.row.col.f32.tf32.tf32.f32", reg32, sum, a, b, multiply_add)
}

/// K = 16, for `f16` or `bf16`. From sm_80.
#[inline(always)]
pub unsafe fn half_k16<T: Element>(sum: &mut [f32; 4], a: [u32; 4], b: [u32; 2]) {
    #[cfg(not(target_arch = "nvptx64"))]
    fn dot<T: crate::Number>(a: u32, b: u32, sum: f32) -> f32 {
        let [a, b] = [a, b].map(|pair| bytemuck::cast::<u32, [T; 2]>(pair).map(T::cast::<f32>));
        sum + a[0] * b[0] + a[1] * b[1]
    }
    match T::DTYPE {
        DType::F16 => mma!("m16n8k16.row.col.f32.f16.f16.f32", reg32, sum, a, b, dot::<crate::f16>),
        _ => mma!("m16n8k16.row.col.f32.bf16.bf16.f32", reg32, sum, a, b, dot::<crate::bf16>),
    }
}

/// The nearest value with ten bits of mantissa, once the tensor cores have dropped the other bits.
/// `cvt.rna.tf32.f32` would leave a NaN as it is, and one with only those bits would become infinite.
#[inline(always)]
pub fn round_to_tf32(x: f32) -> u32 {
    if x.is_nan() { u32::MAX } else { x.to_bits() + 0x1000 }
}

/// Two values rounded to `f16` or `bf16`, the first in the low half. From sm_80.
#[inline(always)]
pub unsafe fn round_pair<T: Element>([low, high]: [f32; 2]) -> u32 {
    let bits;
    match T::DTYPE {
        DType::F16 => instruction! {
            gpu: ("cvt.rn.f16x2.f32 {}, {}, {};", out(reg32) bits, in(reg32) high, in(reg32) low, options(pure, nomem, nostack)),
            cpu: bits = bytemuck::cast([low, high].map(crate::f16::from_f32)),
        },
        _ => instruction! {
            gpu: ("cvt.rn.bf16x2.f32 {}, {}, {};", out(reg32) bits, in(reg32) high, in(reg32) low, options(pure, nomem, nostack)),
            cpu: bits = bytemuck::cast([low, high].map(crate::bf16::from_f32)),
        },
    }
    bits
}

/// `ldmatrix`: four 8×8 matrices of 16-bit elements, one to a register. Lane `8·i + r` gives the
/// index of row `r` of matrix `i`. From sm_75.
#[inline(always)]
pub unsafe fn load_matrices<T: Copy>(from: Shared<T>, index: usize, transposed: bool) -> [u32; 4] {
    let (address, mut matrices) = (from.address_of(index, 8), [0; 4]);
    converge();
    macro_rules! load {
        ($suffix:literal) => {
            instruction! {
                gpu: (
                    concat!("ldmatrix.sync.aligned.m8n8.x4", $suffix, ".shared.b16 {{{}, {}, {}, {}}}, [{}];"),
                    out(reg32) matrices[0], out(reg32) matrices[1], out(reg32) matrices[2], out(reg32) matrices[3],
                    in(reg32) address, options(readonly, nostack),
                ),
                cpu: emulate_load(&mut matrices, address, transposed),
            }
        };
    }
    match transposed {
        true => load!(".trans"),
        false => load!(""),
    }
    matrices
}

#[cfg(not(target_arch = "nvptx64"))]
fn emulate_load(matrices: &mut [u32; 4], address: u32, transposed: bool) {
    let (g, t) = super::quad();
    // SAFETY: any 16 bytes are a `u128`, and the access is checked.
    let row: [u16; 8] = bytemuck::cast(unsafe { cpu::read_shared::<u128>(address) });
    cpu::exchange(u32::MAX, row, |lanes| {
        for (i, matrix) in matrices.iter_mut().enumerate() {
            let at = |row: usize, column: usize| {
                lanes.get((8 * i + row) as u32).expect("a whole warp takes part")[column]
            };
            *matrix = bytemuck::cast(
                [2 * t, 2 * t + 1].map(|k| if transposed { at(k, g) } else { at(g, k) }),
            );
        }
    });
}

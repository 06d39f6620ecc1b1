//! Instructions that the built-in kernels do not use, with the results that the PTX manual gives.
//! The cases also run on a GPU, which holds the interpreter to the hardware.

use cuprum::{Device, Result};

use super::interpreter::run;
use super::{EXECUTE, with_mock};
use crate::support::{on_each_gpu, skip_for_gpu};

/// Each writes one of `h`, `r` and `d`, of 16, 32 and 64 bits, or `p` and `q` as bits 0 and 1.
/// `x` and `y` have 16 bits, and `a` and `b` 32.
const CASES: &[(&str, u64)] = &[
    ("add.sat.s32 r, 0x7ffffff0, 100", 0x7fff_ffff),
    ("mul.hi.s32 r, -2, 3", 0xffff_ffff),
    ("mul.hi.u64 d, -1, -1", u64::MAX - 1),
    ("mad.wide.s32 d, -2, 3, 0x100000000", 0xffff_fffa),
    ("mul24.hi.u32 r, 0xff800000, 0x800000", 0x4000_0000),
    ("div.s32 r, -7, 2", 0xffff_fffd),
    ("rem.s32 r, -7, 2", 0xffff_ffff),
    ("sad.s32 r, -3, 4, 010", 15),
    ("add.cc.u32 a, -1, 1; addc.u32 r, 5, 0", 6),
    ("sub.cc.u32 a, 0, 1; subc.u32 r, 5, 1", 3),
    ("mad.lo.cc.u32 a, -1, -1, -1; madc.hi.u32 r, -1, 2, 0", 2),
    ("shl.b32 r, 1, 32", 0),
    ("shr.s16 h, -2, 100", 0xffff),
    ("shf.l.wrap.b32 r, 0x89abcdef, 0x01234567, 36", 0x1234_5678),
    ("shf.r.clamp.b32 r, 0x89abcdef, 0x01234567, 36", 0x0123_4567),
    ("prmt.b32 r, 0x33221100, 0x77669944, 0xd517", 0xff99_1177),
    ("prmt.b32.b4e r, 0x33221100, 0x77665544, 1", 0x6677_0011),
    ("bfe.s32 r, 0x00000f50, 4, 8", 0xffff_fff5),
    ("bfe.u32 r, 0xf0000000, 30, 8", 3),
    ("bfe.s32 r, 0x80000000, 40, 3", 0xffff_ffff),
    ("bfi.b32 r, 0xabc, 0x11111111, 24, 12", 0xbc11_1111),
    ("lop3.b32 r, 0xff00, 0xf0f0, 0xcccc, 0xca", 0xf0cc),
    ("bfind.s32 r, -5", 2),
    ("bfind.shiftamt.u32 r, 1", 31),
    ("brev.b32 r, 0b110", 0x6000_0000),
    ("clz.b32 r, 0", 32),
    ("add.rp.f32 r, 1.0, 1e-30", 0x3f80_0001),
    ("sub.rz.f32 r, 1.0, 1e-30", 0x3f7f_ffff),
    ("sub.rm.f32 r, 1.0, 1.0", 0x8000_0000),
    ("mul.rz.f32 r, 1e30, 1e30", 0x7f7f_ffff),
    ("mul.rp.f64 d, 1e-300, 1e-300", 1),
    ("mul.ftz.f32 r, 0f80800000, 0.5", 0x8000_0000),
    ("add.sat.f32 r, 0.75, 0.75", 0x3f80_0000),
    ("fma.rm.f64 d, 1e-100, -1e-100, 1.0", 0x3fef_ffff_ffff_ffff),
    ("div.rz.f32 r, 1.0, 3.0", 0x3eaa_aaaa),
    ("rcp.rp.f64 d, 3.0", 0x3fd5_5555_5555_5556),
    ("sqrt.rp.f32 r, 2.0", 0x3fb5_04f4),
    ("ex2.approx.f32 r, 0.0", 0x3f80_0000),
    ("min.f32 r, 0f00000000, 0f80000000", 0x8000_0000),
    ("max.f32 r, 0f7fc00000, 2.0", 0x4000_0000),
    ("max.NaN.f32 r, 0f7fc00000, 2.0", 0x7fff_ffff),
    ("testp.subnormal.f32 p, 0f00000001", 1),
    ("mov.b16 x, 0x3c01; mov.b16 y, 0x1000; add.rn.f16 h, x, y", 0x3c02),
    ("mov.b16 x, 0x3f81; mov.b16 y, 0xbf82; fma.rn.bf16 h, x, x, y", 0x3880),
    ("mov.b32 a, 0x4000c200; mul.rn.f16x2 r, a, a", 0x4400_4880),
    ("mov.b32 a, 0x4000c200; fma.rn.relu.f16x2 b, a, a, a; neg.f16x2 r, b", 0xc600_c600),
    ("cvt.rn.f16.f32 h, 65520.0", 0x7c00),
    ("cvt.rz.f16.f32 h, 1e10", 0x7bff),
    ("cvt.rn.f16.f64 h, 0d3FF0020000000001", 0x3c01),
    ("cvt.rn.bf16x2.f32 r, 1.0, -2.0", 0x3f80_c000),
    ("cvt.rn.relu.f16.f32 h, -1.0", 0),
    ("cvt.rna.tf32.f32 r, 0f3f801000", 0x3f80_2000),
    ("cvt.rm.f32.s32 r, -16777217", 0xcb80_0001),
    ("cvt.rz.f64.u64 d, -1", 0x43ef_ffff_ffff_ffff),
    ("cvt.rni.s32.f32 r, 2.5", 2),
    ("cvt.rmi.s32.f32 r, -1e20", 0x8000_0000),
    ("cvt.rpi.u32.f64 r, -5.0", 0),
    ("cvt.rzi.s32.f32 r, 0f7fc00000", 0),
    ("cvt.sat.u8.s32 r, 300", 255),
    ("mov.b32 a, 0x180; cvt.s32.s8 r, a", 0xffff_ff80),
    ("setp.lo.u32 p|q, -1, 1", 2),
    ("setp.ltu.f32 p|q, 0f7fc00000, 1.0", 1),
    ("setp.eq.and.s32 p|q, 1, 2, !p", 2),
    ("setp.eq.s32 q, 1, 1; @q setp.eq.xor.s32 q|p, 1, 1, q", 1),
    ("mov.b32 a, 0x40003c00; mov.b32 b, 0x3e003e00; setp.gt.f16x2 p|q, a, b", 2),
    ("set.lt.f32.s32 r, -1, 0", 0x3f80_0000),
    ("@p mov.b32 r, 1; @!p add.u32 r, r, 2", 2),
    (
        "mov.b64 {_, a}, 0x1111222233334444; mov.b32 {x, y}, a; mov.b64 d, {x, y, y, x}",
        0x2222_1111_1111_2222,
    ),
    ("ld.const.s16 r, [table + 2]", 0xffff_fffe),
    ("ld.global.u64 d, [pointer]; ld.u16 a, [d + 2]; cvt.u64.u32 d, a", 3),
    ("st.local.v2.u32 [own], {1, 2}; cvta.local.u64 d, own; ld.u64 d, [d]", 0x2_0000_0001),
    (
        "mov.u32 a, tile; st.shared.u32 [a + 4], 7; atom.shared.inc.u32 b, [tile + 4], 7; red.shared.dec.u32 [a + 4], 9; ld.shared.u32 r, [a + 4]",
        9,
    ),
];

const DECLARATIONS: &str = "
.const .align 2 .s16 table[] = {1, -2, 3};
.global .align 2 .u16 copy[3] = {1, 2, 3};
.global .u64 pointer = generic(copy) + 2;
.shared .align 8 .b8 tile[8];";

fn each_case_gives_its_result() -> Result<()> {
    let scope = |(i, (case, _)): (usize, &(&str, u64))| {
        format!(
            "{{ .reg .b16 h, x, y; .reg .b32 r, a, b; .reg .b64 d, e; .reg .pred p, q; .local .b64 own;
            mov.b16 h, 0; mov.b32 r, 0; mov.b64 d, 0; mov.pred p, 0; mov.pred q, 0;
            {case};
            cvt.u64.u16 e, h; or.b64 d, d, e; cvt.u64.u32 e, r; or.b64 d, d, e;
            @p or.b64 d, d, 1; @q or.b64 d, d, 2; st.u64 [out + {}], d; }}\n",
            8 * i
        )
    };
    let body: String = CASES.iter().enumerate().map(scope).collect();
    let results = run::<u64>(DECLARATIONS, &body, 1, CASES.len())?;
    let wrong = CASES.iter().zip(results).filter(|((_, expected), got)| got != expected);
    let wrong: Vec<_> = wrong.map(|((case, _), got)| format!("{case} gives {got:#x}")).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
    Ok(())
}

/// Each leaves in `r` what the function gives for its thread, which is in `t`.
type Collective = (&'static str, fn(u32) -> u32);

const COLLECTIVES: [Collective; 9] = [
    ("shfl.sync.up.b32 r, t, 3, 0, -1", |t| if t % 32 < 3 { t } else { t - 3 }),
    ("shfl.sync.down.b32 r|p, t, 2, 0x181f, -1; @!p mov.b32 r, 99", |t| {
        if t % 8 < 6 { t + 2 } else { 99 }
    }),
    ("shfl.sync.bfly.b32 r, t, 5, 31, -1", |t| t ^ 5),
    ("shfl.sync.idx.b32 r, t, 1, 0x1c1f, -1", |t| t & !3 | 1),
    ("setp.lt.u32 p, t, 36; vote.sync.ballot.b32 r, !p, -1", |t| if t < 32 { 0 } else { !15 }),
    ("setp.lt.u32 p, t, 36; vote.sync.uni.pred p, p, -1; selp.b32 r, 1, 0, p", |t| (t < 32).into()),
    ("setp.lt.u32 p, t, 36; bar.red.popc.u32 r, 1, p", |_| 36),
    ("mov.u32 r, %lanemask_lt", |t| (1 << (t % 32)) - 1),
    (
        "mov.u32 a, tile; mad.lo.u32 a, t, 4, a; st.shared.u32 [a], t; bar.warp.sync -1; xor.b32 a, a, 4; ld.shared.u32 r, [a]",
        |t| t ^ 1,
    ),
];

fn lanes_cooperate() -> Result<()> {
    for (case, expected) in COLLECTIVES {
        let body = format!(
            ".reg .b32 r, a; .reg .pred p; {case}; mad.wide.u32 out, t, 4, out; st.u32 [out], r;"
        );
        let results = run::<u32>(".shared .align 8 .b32 tile[64];", &body, 64, 64)?;
        assert_eq!(results, Vec::from_iter((0..64).map(expected)), "{case}");
    }
    Ok(())
}

#[test]
fn the_interpreter_gives_the_manuals_results() {
    with_mock(&[EXECUTE], || each_case_gives_its_result().and_then(|()| lanes_cooperate()));
}

#[test]
fn a_gpu_gives_the_manuals_results() {
    on_each_gpu(|| {
        if Device::current()?.properties().compute_capability < Some((8, 0)) {
            skip_for_gpu("it needs compute capability 8.0");
            return Ok(());
        }
        each_case_gives_its_result().and_then(|()| lanes_cooperate())
    });
}

//! The mock's interpreter: scopes and calls, the order of threads, and what it refuses.

use std::env;
use std::panic::catch_unwind;
use std::process::Command;

use cuprum::ErrorKind::Fault;
use cuprum::{Array, Element, Grid, Module, Result};

use super::{EXECUTE, install, with_mock};
use crate::refusal::assert_fails;
use crate::support::{rust_src_was_missing, skip};

/// Runs `body` in one block, with the thread's number in `t` and the address of `len` zeros in `out`.
pub fn run<T: Element>(
    declarations: &str,
    body: &str,
    threads: usize,
    len: usize,
) -> Result<Vec<T>> {
    let ptx = format!(
        ".version 8.0\n.target sm_80\n.address_size 64\n{declarations}
        .visible .entry case(.param .u64 address) {{
            .reg .b32 t; .reg .b64 out; mov.u32 t, %tid.x; ld.param.u64 out, [address];
            {body}
        }}"
    );
    let (kernel, mut out) = (Module::from_ptx(&ptx)?.kernel("case")?, Array::<T>::zeros([len])?);
    // SAFETY: the kernel's one argument. Only the mock gets bodies that break the rules.
    unsafe { kernel.launch(Grid::new(1, threads).shared_memory(16), (&mut out,)) }?;
    out.to_vec()
}

#[test]
fn inner_scopes_hide_outer_names_and_repeat_those_of_siblings() {
    // It adds 3 to `$in0` in a loop, with the names of the code around it.
    let pasted = "{
        .reg .b32 %r<2>; .reg .pred %p; .local .b32 depot;
        mov.b32 %r1, 0; st.local.b32 [depot], $in0;
        $L0: add.u32 %r1, %r1, 1; setp.eq.u32 %p, %r1, 3; @%p bra $end; { bra $L0; }
        $end: ld.local.b32 %r0, [depot]; add.u32 $in0, %r0, %r1;
    }";
    let body = format!(
        ".reg .b32 %r<3>, $in0; .reg .pred %p; .local .b32 depot;
        mov.b32 %r1, 0; mov.b32 $in0, 0; st.local.b32 [depot], 77;
        $end: $L0: {pasted} {pasted}
        .reg .b32 %v3_0;
        setp.eq.u32 %p, %r1, 0; @%p mov.b32 %v3_0, 100; add.u32 %v3_0, %v3_0, 1;
        add.u32 %r1, %r1, 1; setp.lt.u32 %p, %r1, 5; @%p bra $L0;
        ld.local.b32 %r2, [depot]; st.v4.b32 [out], {{$in0, %r1, %r2, %v3_0}};"
    );
    with_mock(&[EXECUTE], || {
        assert_eq!(run::<u32>("", &body, 1, 4)?, [30, 5, 77, 105]);
        Ok(())
    });
}

#[test]
fn functions_call_themselves_and_branch_by_index() {
    let factorial = "
    .func (.param .b32 result) factorial(.param .b32 n) {
        .reg .b32 %r<3>; ld.param.b32 %r0, [n]; min.u32 %r1, %r0, 1;
        table: .branchtargets zero, more; brx.idx %r1, table;
        zero: st.param.b32 [result], 1; ret;
        more: { .param .b32 x; .param .b32 y; sub.u32 %r1, %r0, 1; st.param.b32 [x], %r1;
            call (y), factorial, (x); ld.param.b32 %r2, [y]; }
        mul.lo.u32 %r2, %r2, %r0; st.param.b32 [result], %r2; /* no `ret` */
    }";
    let body = ".param .b32 x; .param .b32 y; st.param.b32 [x], t; call (y), factorial, (x);
        mad.wide.u32 out, t, 4, out; ld.param.b32 t, [y]; st.b32 [out], t;";
    with_mock(&[EXECUTE], || {
        assert_eq!(run::<u32>(factorial, body, 6, 6)?, [1, 1, 2, 6, 24, 120]);
        Ok(())
    });
}

#[test]
fn the_last_thread_runs_first_and_one_that_polls_lets_others_run() {
    let ticket =
        ".reg .b32 r; atom.add.u32 r, [out], 1; mad.wide.u32 out, t, 4, out; st.u32 [out + 4], r;";
    let poll = ".reg .b32 r; .reg .pred p;
        again: ld.volatile.u32 r, [out]; setp.ne.u32 p, r, t; @p bra again; red.add.u32 [out], 1;";
    with_mock(&[EXECUTE], || {
        assert_eq!(run::<u32>("", ticket, 40, 41)?, Vec::from_iter((0..=40).rev()));
        assert_eq!(run::<u32>("", poll, 3, 1)?, [3]);
        Ok(())
    });
}

#[test]
fn a_trap_fails_the_launch() {
    with_mock(&[EXECUTE], || {
        assert_fails(run::<u32>("", "trap;", 1, 1), Fault, &["(719)"]);
        Ok(())
    });
}

#[test]
fn misuse_ends_the_process_and_is_named() {
    let declarations = ".shared .b32 tile[2];\n.extern .shared .b32 dynamic[];";
    let cases = [
        ("frobnicate.b32 r, t;", "unknown instruction, in `frobnicate.b32 r, t`"),
        ("add.wrap.u32 r, t, t;", "`add` with `.wrap`"),
        ("{ .reg .b32 inner; } mov.b32 r, inner;", "`inner` is not declared"),
        ("{ inner: } bra inner;", "no label `inner`"),
        (".reg .b32 r;", "`r` is declared twice"),
        ("ld.global.u32 r, [out + 1048576];", "(Global) is out of bounds"),
        ("st.global.v2.u32 [out + 4], {t, t};", "is misaligned"),
        ("st.shared.u32 [tile + 8], t;", "(Shared) is out of bounds"),
        ("st.shared.u32 [dynamic + 16], t;", "(Shared) is out of bounds"),
        ("mov.u64 out, tile; st.u32 [out], t;", "(Generic) is out of bounds"),
        ("ld.shared.u32 r, [tile];", "shared memory that nothing wrote"),
        (
            "@p st.shared.u32 [tile], t; @!p ld.shared.u32 r, [tile];",
            "races with a write by thread 63",
        ),
        (
            "@p st.shared.u32 [tile], t; bar.sync 0; ld.shared.u32 r, [tile]; setp.eq.u32 p, t, 0; @p st.shared.u32 [tile], t;",
            "races with a read by thread 63",
        ),
        ("@p bar.sync 0;\nbar.sync 0;", "waits at another barrier"),
        ("@p bar.sync 0; @!p bar.sync 1;", "threads that never come"),
        ("@p bar.warp.sync -1; bar.sync 0;", "threads that never come"),
        ("bar.warp.sync 1;", "leaves out its own lane"),
    ];
    for (case, reason) in cases {
        let body = format!(".reg .b32 r; .reg .pred p; setp.eq.u32 p, t, 63;\n{case}");
        // The setting only tells the children apart.
        let child = || {
            with_mock(&[EXECUTE, ("CASE", case)], || {
                run::<u32>(declarations, &body, 64, 4).map(drop)
            })
        };
        match catch_unwind(child) {
            Ok(printed) => assert_eq!(printed, None, "`{case}` was accepted"),
            Err(panic) => {
                let report = panic.downcast_ref::<String>().unwrap();
                assert!(report.contains("status: 70") && report.contains(reason), "{report}");
            }
        }
    }
}

/// Those that compute-sanitizer runs on a GPU cover each kind of kernel, the suite's own among them.
#[test]
fn the_suites_small_tests_pass() {
    if rust_src_was_missing() {
        return skip("rust-src was missing, so the suite's kernels have no PTX");
    }
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["sanitize", "--skip", "matmul"]);
    // The interpreter has no clusters.
    let settings = [EXECUTE, ("CUPRUM_REQUIRE_GPU", "1"), ("CUPRUM_ARCH", "sm_80")];
    let _folder = install(&mut command, &settings);
    let output = command.output().unwrap();
    let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && !report.contains(" 0 passed"), "{report}");
}

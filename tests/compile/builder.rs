//! Errors that only the GPU's compilation finds.

use std::fs;
use std::path::Path;
use std::process::Command;

use cuda_builder::{CudaBuilder, CudaBuilderError, NvvmArch};

use super::child::in_child;
use super::skip::skip;
use super::{assert_errors_are_marked, case};

/// Runs `script` in a child process that stands in for a build script, and returns what it said.
/// That is `None` in the child, and where rust-src is missing.
fn in_build_script(
    name: &str,
    script: impl FnOnce(&Path) -> Result<(), CudaBuilderError>,
) -> Option<String> {
    // Inside the real one, so that `core` and the dependencies are not compiled again.
    let out_dir = Path::new(env!("OUT_DIR")).join(name);
    let prepare = |command: &mut Command| {
        fs::create_dir_all(&out_dir).unwrap();
        command
            .envs([("TARGET", "host"), ("RUSTC", env!("TESTS_RUSTC"))])
            .envs([
                ("CARGO_MANIFEST_DIR", env!("CARGO_MANIFEST_DIR")),
                ("CARGO_TERM_COLOR", "never"),
            ])
            .env("OUT_DIR", &out_dir);
    };
    let report = in_child(name, prepare, || match script(&out_dir) {
        Err(CudaBuilderError::RustSrcMissing) => skip("rust-src is missing"),
        Err(error) => eprintln!("{error}"),
        Ok(()) => eprintln!("it builds"),
    });
    report.filter(|report| !report.contains("SKIPPED"))
}

fn build(name: &str) -> Option<String> {
    in_build_script(name, |out_dir| {
        CudaBuilder::new(case(name)).copy_to(out_dir.join("out.ptx")).build().map(drop)
    })
}

#[test]
fn an_undefined_function_is_named() {
    let Some(report) = build("undefined") else { return };
    assert!(report.contains("`call_it`: it needs `nowhere_defined`"), "{report}");
}

#[test]
fn too_much_static_shared_memory_names_the_limit() {
    let Some(report) = build("static_shared") else { return };
    assert!(
        report.contains("`hoard` declares 102400 bytes") && report.contains("49152"),
        "{report}"
    );
}

#[test]
fn the_compilers_errors_point_at_the_users_line() {
    let Some(report) = build("needs_std") else { return };
    let lines: Vec<_> = report.lines().collect();
    let errors = lines.windows(2).filter(|pair| pair[0].starts_with("error")).filter_map(|pair| {
        let (number, _) = pair[1].split_once("needs_std.rs:")?.1.split_once(':')?;
        Some((number.parse().ok()?, pair[0]))
    });
    assert_errors_are_marked(&case("needs_std"), &errors.collect::<Vec<_>>());
}

#[test]
fn shared_memory_is_refused_in_a_function_of_elements() {
    let Some(report) = build("shared_in_elementwise") else { return };
    assert!(
        report.contains("`peek` uses shared memory") && report.contains("#[kernel]"),
        "{report}"
    );
}

#[test]
fn a_barrier_is_refused_in_a_reduction() {
    let Some(report) = build("barrier_in_reduction") else { return };
    assert!(
        report.contains("`total` waits at a barrier") && report.contains("#[kernel]"),
        "{report}"
    );
}

#[test]
fn shared_memory_and_barriers_are_refused_in_a_function_of_rows() {
    for (case, text) in [
        ("shared_in_rowwise", "`peek` uses shared memory"),
        ("barrier_in_rowwise", "`stall` waits at a barrier"),
    ] {
        let Some(report) = build(case) else { continue };
        assert!(report.contains(text) && report.contains("#[rowwise]"), "{report}");
    }
}

/// Neither crate says `no_std`, and their folder has a blank in its name.
#[test]
fn a_build_script_for_todays_rust_cuda_works() {
    const KERNELS: &str = r#"
        #![deny(warnings)]
        #[panic_handler]
        fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
        #[no_mangle]
        pub extern "ptx-kernel" fn count(n: &mut u32) { *n = helper::fibonacci(*n) }"#;
    const HELPER: &str = r#"
        #[cfg(all(target_feature = "compute_120f", not(target_feature = "compute_121")))]
        pub fn fibonacci(n: u32) -> u32 { if n < 2 { n } else { fibonacci(n - 1) + fibonacci(n - 2) } }"#;
    let manifest = |name: &str| {
        format!("[package]\nname = '{name}'\nedition = '2021'\n[lib]\npath = 'lib.rs'\n")
    };
    let report = in_build_script("two crates", |dir| {
        let root = manifest("kernels") + "[dependencies]\nhelper.path = 'helper'\n[workspace]\n";
        fs::create_dir_all(dir.join("helper")).unwrap();
        for (file, text) in [
            ("Cargo.toml", &*root),
            ("lib.rs", KERNELS),
            ("helper/Cargo.toml", &manifest("helper")),
            ("helper/lib.rs", HELPER),
        ] {
            fs::write(dir.join(file), text).unwrap();
        }
        let ptx = CudaBuilder::new(dir)
            .arch(NvvmArch::Compute120a)
            .stack_size(50_000)
            .copy_to(dir.join("out.ptx"))
            .final_module_path(dir.join("final.ll"))
            .emit_llvm_ir(true)
            .build()?;
        let [ptx, ir, emitted] = [ptx, dir.join("final.ll"), dir.join("out.ll")]
            .map(|file| fs::read_to_string(file).unwrap());
        assert_eq!(emitted, ir);
        assert!(ptx.starts_with(".version 8.7\n.target sm_120a\n"), "{ptx}");
        assert!(ptx.contains("// cuprum.stack 50000 50000\n"), "{ptx}");
        assert!(ir.contains("ptx_kernel void @count("), "{ir}");
        Ok(())
    });
    assert!(report.as_ref().is_none_or(|report| report.contains("it builds")), "{report:?}");
}

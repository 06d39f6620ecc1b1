use cuprum_archive::Archive;

use super::{Fingerprints, by_family};
use crate::files;
use crate::ptx::{Module, Target};

const LOCK: &str = r#"
package = [
    { name = "half", version = "2.0.0", source = "registry", dependencies = ["cfg-if"] },
    { name = "cfg-if", version = "1.0.0", source = "registry" },
    { name = "clap", version = "4.0.0", source = "registry" },
]"#;

/// The fingerprints of a small repository, in a new folder each time, with one file added or replaced.
fn fingerprint_with(path: &str, text: &str) -> String {
    let dir = tempfile::tempdir().unwrap();
    for (path, text) in [
        ("Cargo.toml", "workspace.dependencies.half = '2'"),
        ("Cargo.lock", LOCK),
        ("kernels-gpu/Cargo.toml", "dependencies.half.workspace = true"),
        ("kernels-gpu/src/lib.rs", "mod a;\nmod b;\n"),
        ("kernels-gpu/src/a/mod.rs", ""),
        ("kernels-gpu/src/b/mod.rs", ""),
        ("ptx/a.bin", ""),
        ("crates/std/Cargo.toml", ""),
        ("crates/macros/Cargo.toml", ""),
        (path, text),
    ] {
        files::update(&dir.path().join(path), text).unwrap();
    }
    Fingerprints::of(dir.path()).unwrap().to_string()
}

#[test]
fn only_what_reaches_the_gpu_changes_the_fingerprint() {
    let original = fingerprint_with("README.md", "");
    for (path, text, changes) in [
        ("kernels-gpu/src/lib.rs", "mod a;\r\nmod b;\r\n", false),
        ("kernels-gpu/src/gemm/tests.rs", "", false),
        ("crates/std/Cargo.toml", "dev-dependencies.clap = '4'", false),
        ("Cargo.lock", &LOCK.replace("4.0.0", "4.0.1"), false),
        ("kernels-gpu/src/lib.rs", "mod a;\n", true),
        ("crates/std/src/warp/mod.rs", "", true),
        ("crates/build/src/lib.rs", "", true),
        ("ptx/a.bin", "damaged", true),
        ("ptx/stray.bin", "", true),
        ("Cargo.toml", "workspace.dependencies.half = { version = '2', features = ['x'] }", true),
        ("Cargo.lock", &LOCK.replace("1.0.0", "1.0.1"), true),
    ] {
        assert_eq!(fingerprint_with(path, text) != original, changes, "{path}: {text}");
    }
}

#[test]
fn changes_to_two_families_are_on_lines_that_git_can_merge() {
    let original = fingerprint_with("README.md", "");
    let [a, b] = ["a", "b"].map(|family| {
        let changed = fingerprint_with(&format!("kernels-gpu/src/{family}/mod.rs"), "// new");
        let lines = original.lines().zip(changed.lines()).enumerate();
        lines.filter(|(_, (old, new))| old != new).map(|(number, _)| number).collect::<Vec<_>>()
    });
    assert!(matches!((&*a, &*b), ([a], [b]) if a.abs_diff(*b) > 1), "{a:?} and {b:?}");
}

/// A module with these kernels, each given as its name, the fields of its marker and its code.
fn module(kernels: &[(&str, &str, &str)]) -> Module {
    let mut text = ".version 8.0\n.target sm_70\n".to_owned();
    for (name, fields, code) in kernels {
        text += &format!(".visible .entry {name}()\n{{\n// cuprum.entry {fields}\n{code}\n}}\n");
    }
    Module::parse(&text, "", Target::BASE).unwrap()
}

#[test]
fn an_archive_changes_only_with_the_ptx_of_its_family() {
    let archives = |add_fields, sum_code| {
        let kernels = [
            ("add", add_fields, "ret;"),
            ("exp", "module=k::elementwise", "ret;"),
            ("sum", "module=k::reduce::totals", sum_code),
        ];
        by_family("k", &module(&kernels)).unwrap()
    };
    let old = archives("digest=1 module=k::elementwise::arithmetic", "ret;");
    let new = archives("digest=2 module=k::elementwise::moved", "trap;");
    assert!(old.keys().eq(["elementwise", "reduce"]));
    assert!(
        Archive::parse(&old["elementwise"]).unwrap().entries().eq([("k", "add"), ("k", "exp")])
    );
    assert_eq!(old["elementwise"], new["elementwise"]);
    assert_ne!(old["reduce"], new["reduce"]);
}

#[test]
fn a_kernel_outside_every_family_is_named() {
    let error = by_family("k", &module(&[("stray", "module=k", "ret;")])).unwrap_err();
    assert!(error.to_string().contains("`stray` has no family"), "{error}");
}

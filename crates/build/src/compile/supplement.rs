//! Joins `core_supplement.rs` to the source of `core`, and sends what the back end cannot do to it.
//!
//! Mending `core` rather than `cuprum-std` reaches every crate of the GPU build, whatever it depends on.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::error::{CudaBuilderError, Result};
use crate::{files, hash};

const SOURCE: &str = include_str!("core_supplement.rs");

/// The functions of `core::sync::atomic` that every read-modify-write goes through. The back end keeps the
/// orderings of loads, stores and compare-exchanges by itself.
const READ_MODIFY_WRITES: [&str; 11] =
    ["swap", "add", "sub", "and", "nand", "or", "xor", "max", "min", "umax", "umin"];

const FENCED: &str =
    "let _fences = crate::supplement::Fences::around(order); let order = Ordering::Relaxed;";
const COMPILER_FENCE: &str =
    "if !matches!(order, Ordering::Relaxed) { return crate::supplement::compiler_fence(); }";

/// Each intrinsic, and the function of the supplement that is called instead.
const RENAMED: &[(&str, &str)] = &[
    ("llvm.trunc.f32", "__core_trunc_f32"),
    ("llvm.trunc.f64", "__core_trunc_f64"),
    ("llvm.fptoui.sat.i128.f32", "__core_f32_to_u128"),
    ("llvm.fptoui.sat.i128.f64", "__core_f64_to_u128"),
    ("llvm.fptosi.sat.i128.f32", "__core_f32_to_i128"),
    ("llvm.fptosi.sat.i128.f64", "__core_f64_to_i128"),
];

/// Changes whenever `core` would.
pub(super) fn key() -> String {
    hash::key([SOURCE, include_str!("supplement.rs")])
}

/// Writes the mended `core` under `library`, and returns its root file. Every line keeps its number.
pub(super) fn mended_core(rust_src: &Path, library: &Path) -> Result<PathBuf> {
    let src = library.join("core/src");
    copy_tree(&rust_src.join("core/src"), &src)?;
    files::update(&src.join("supplement.rs"), SOURCE)?;
    let edit = |file: &str, change: &dyn Fn(String) -> Result<String>| {
        files::update(&src.join(file), change(files::read(&src.join(file))?)?)
    };

    // These two name files in other folders of the library, which are too large to copy.
    let outside = format!("{:?}", rust_src.join(""));
    let rebased = |text: String| text.replace("\"../../", &outside[..outside.len() - 1]);
    edit("arch.rs", &|text| Ok(rebased(text)))?;
    edit("lib.rs", &|text| Ok(rebased(text) + "mod supplement;\n"))?;

    edit("ffi/c_str.rs", &|text| {
        Ok(text.replace("fn strlen(s:", "#[link_name = \"__core_strlen\"] fn strlen(s:"))
    })?;
    edit("sync/atomic.rs", &|mut text| {
        for operation in READ_MODIFY_WRITES {
            begin_with(&mut text, &format!("fn atomic_{operation}<"), FENCED)?;
        }
        begin_with(&mut text, "fn compiler_fence(", COMPILER_FENCE)?;
        Ok(text)
    })?;
    Ok(src.join("lib.rs"))
}

/// Puts `statements` at the start of the function that is declared with `head`.
fn begin_with(source: &mut String, head: &str, statements: &str) -> Result<()> {
    let body = source.find(head).and_then(|at| Some(at + source[at..].find('{')? + 1));
    let missing = || CudaBuilderError::Invalid(format!("this compiler's `core` has no `{head}…`"));
    source.insert_str(body.ok_or_else(missing)?, statements);
    Ok(())
}

/// The copies are writable even where the originals are not.
fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    if from.is_dir() {
        let mut names = files::list(from).into_iter();
        names.try_for_each(|path| copy_tree(&path, &to.join(path.file_name().unwrap_or_default())))
    } else {
        files::update(to, fs::read(from).map_err(CudaBuilderError::io(from))?)
    }
}

/// The flags that make a crate call the supplement in place of the intrinsics. They name a file under `work_dir`.
pub(super) fn renaming_flags(work_dir: &Path) -> Result<[String; 2]> {
    let entry = |(source, target): &(&str, &str)| {
        format!("function: {{ source: {source}, target: {target} }}\n")
    };
    let map: String = RENAMED.iter().map(entry).collect();
    let name = format!("cuprum-renames-{}.yaml", hash::key([&map, &*work_dir.to_string_lossy()]));
    // rustc cuts LLVM's arguments at every blank.
    let usable = |path: &PathBuf| !path.to_string_lossy().contains(char::is_whitespace);
    let path = [work_dir.join(&name), env::temp_dir().join(&name)].into_iter().find(usable);
    let path = path.ok_or_else(|| {
        CudaBuilderError::Invalid(format!(
            "LLVM needs a folder with no blank in its path, and both {} and {} have one; \
             set CARGO_TARGET_DIR or the temporary folder to another",
            work_dir.display(),
            env::temp_dir().display()
        ))
    })?;
    files::update(&path, map)?;
    Ok([
        "-Cpasses=rewrite-symbols".to_owned(),
        format!("-Cllvm-args=-rewrite-map-file={}", path.display()),
    ])
}

//! Chooses the archives of built-in kernels that the library embeds.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use cuda_builder::shipped::{self, Fingerprints};

fn main() -> Result<(), Box<dyn Error>> {
    let root =
        PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").ok_or("CARGO_MANIFEST_DIR is not set")?);
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    provide_missing_libcuda(&out_dir)?;

    // A published package has the archives but not the kernels' crate, so there is nothing to compare.
    let packaged = !root.join(shipped::KERNELS).exists();
    let archives: Vec<_> = if packaged || is_current(&root)? {
        let files = shipped::archives(&root);
        files.iter().for_each(|file| watch(file));
        files.iter().map(|file| format!("include_bytes!({file:?})")).collect()
    } else {
        shipped::builder().build()?;
        vec![r#"include_bytes!(env!("CUPRUM_KERNEL_ARCHIVE"))"#.to_owned()]
    };
    fs::write(out_dir.join("archives.rs"), format!("&[{}]", archives.join(", ")))?;
    Ok(())
}

/// Whether the shipped archives were compiled from the sources as they are now.
fn is_current(root: &Path) -> Result<bool, Box<dyn Error>> {
    let fingerprints = Fingerprints::of(root)?;
    fingerprints.inputs.iter().for_each(|input| watch(input));
    watch(&root.join(shipped::FINGERPRINTS));
    Ok(fingerprints.are_recorded(root))
}

fn watch(file: &Path) {
    // Cargo reruns a script on every build if it watches a file that does not exist.
    if file.exists() {
        println!("cargo:rerun-if-changed={}", file.display());
    }
}

/// Unless `find_cuda_helper` is patched, `cust` asks the linker for `-lcuda`. Cuprum defines the driver's symbols
/// that `cust` calls, so an empty library does. But it would hide a toolkit's, which has the rest of `cust::sys`.
fn provide_missing_libcuda(out_dir: &Path) -> Result<(), Box<dyn Error>> {
    let searched = find_cuda_helper::find_cuda_lib_dirs();
    if searched.is_empty() {
        return Ok(());
    }
    for variable in ["CUDA_LIBRARY_PATH", "CUDA_PATH", "CUDA_ROOT", "CUDA_TOOLKIT_ROOT_DIR"] {
        println!("cargo:rerun-if-env-changed={variable}");
    }
    let has_driver =
        |dir: &PathBuf| ["libcuda.so", "cuda.lib"].iter().any(|name| dir.join(name).exists());
    // The toolkit's library is for the host, so it does not serve another target.
    if env::var("TARGET")? == env::var("HOST")? && searched.iter().any(has_driver) {
        return Ok(());
    }
    let dir = out_dir.join("lib");
    let name = if env::var("CARGO_CFG_TARGET_ENV")? == "msvc" { "cuda.lib" } else { "libcuda.a" };
    fs::create_dir_all(&dir)?;
    fs::write(dir.join(name), "!<arch>\n")?;
    println!("cargo:rustc-link-search=native={}", dir.display());
    Ok(())
}

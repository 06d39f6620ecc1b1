//! The archives of built-in kernels that are committed to Cuprum's repository. Not part of the public interface.
//!
//! There is one for each family, which is a top-level module of the kernels' crate. An archive holds nothing but
//! PTX, so its bytes change only when that does.

mod fingerprints;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cuprum_archive::{Kernel, Writer};

pub use fingerprints::Fingerprints;

use crate::compile::{self, Options, Toolchain};
use crate::error::{CudaBuilderError, Result};
use crate::ptx::{Module, Target};
use crate::source::Source;
use crate::{CudaBuilder, files};

/// The crate of built-in kernels, relative to the repository's root.
pub const KERNELS: &str = "kernels-gpu";
/// The record of what the archives were compiled from, relative to the repository's root.
pub const FINGERPRINTS: &str = "ptx/fingerprints.txt";

const FOLDER: &str = "ptx";
const EXTENSION: &str = "bin";

/// The builder of the built-in kernels.
pub fn builder() -> CudaBuilder {
    let mut builder = CudaBuilder::new(KERNELS);
    builder.options.reproducible = true;
    builder
}

/// The archives that the repository or package at `root` has.
pub fn archives(root: &Path) -> Vec<PathBuf> {
    let mut found = files::list(&root.join(FOLDER));
    found.retain(|file| file.extension().is_some_and(|extension| extension == EXTENSION));
    found
}

/// Compiles the kernels outside a build script, and returns the path and the bytes that each archive should have.
/// With `afresh`, an earlier compilation is not reused.
pub fn compile(root: &Path, target_dir: &Path, afresh: bool) -> Result<BTreeMap<PathBuf, Vec<u8>>> {
    let source = Source::open(&root.join(KERNELS), root)?;
    let options = Options { afresh, ..builder().options };
    let output = compile::compile(&source, &Toolchain::find()?, &options, target_dir)?;
    let families =
        by_family(source.package(), &Module::parse(&output.ptx, &output.ir, Target::BASE)?)?;
    let path = |family| root.join(FOLDER).join(family).with_extension(EXTENSION);
    Ok(families.into_iter().map(|(family, bytes)| (path(family), bytes)).collect())
}

fn by_family(package: &str, module: &Module) -> Result<BTreeMap<String, Vec<u8>>> {
    let mut families = BTreeMap::<_, Writer>::new();
    for (name, kernel) in module.split()? {
        let family = module.rust_module(name).split("::").nth(1).ok_or_else(|| {
            CudaBuilderError::Invalid(format!(
                "the built-in kernel `{name}` has no family; define it in a module of {KERNELS}, \
                 and give its entry a `mark_entry!`"
            ))
        })?;
        families.entry(family).or_default().insert(package, name, Kernel { digest: 0, ..kernel });
    }
    Ok(families
        .into_iter()
        .map(|(family, writer)| (family.to_owned(), writer.to_bytes()))
        .collect())
}

#[cfg(test)]
mod tests;

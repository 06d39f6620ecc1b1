//! Reads the markers that `cuprum-std` leaves in the PTX.

use std::collections::BTreeSet;
use std::fmt;

use super::{Item, Kind, Target, parse};
use crate::error::{CudaBuilderError, Result};

pub(super) const PREFIX: &str = "__cuprum_";
pub(super) const PARAMETER: &str = "__cuprum_param_";
pub(super) const STATIC_SHARED: &str = "__cuprum_shared_";
const DYNAMIC_SHARED: &str = "__cuprum_dynamic_shared";

/// If `kernel` is a piece for fusion, the `#[elementwise]` function or `#[reduction]` whose body it is.
pub(super) fn function_of_piece(kernel: &str) -> Option<&str> {
    Some(kernel.strip_prefix("__piece_")?.split_once('_')?.1)
}

/// The `#[rowwise]` function that `kernel` runs, if it is one of those entries.
pub(super) fn function_of_rows(kernel: &str) -> Option<&str> {
    Some(kernel.strip_prefix("__rowwise_")?.split_once('_')?.1)
}

/// What a kernel demands of its launch and its card; 0 is no demand. It displays as PTX directives.
#[derive(Clone, Debug, Default)]
pub(super) struct Bounds {
    max_threads: u32,
    min_blocks: u32,
    cluster: u32,
    arch: u32,
    /// A hash of the kernel's source.
    pub(super) digest: u32,
    /// The path of the Rust module that defines the kernel.
    pub(super) module: String,
}

impl Bounds {
    /// Reads the text after a `//`, if it is a marker.
    pub(super) fn from_comment(comment: &str) -> Result<Option<Self>> {
        let Some(fields) = comment.trim_ascii_start().strip_prefix("cuprum.entry") else {
            return Ok(None);
        };
        let mut bounds = Self::default();
        for field in fields.split_ascii_whitespace() {
            if let Some(module) = field.strip_prefix("module=") {
                bounds.module = module.to_owned();
                continue;
            }
            match field.split_once('=').and_then(|(key, value)| Some((key, value.parse().ok()?))) {
                Some(("max_threads", value)) => bounds.max_threads = value,
                Some(("min_blocks", value)) => bounds.min_blocks = value,
                Some(("cluster", value)) => bounds.cluster = value,
                Some(("arch", value)) => bounds.arch = value,
                Some(("digest", value)) => bounds.digest = value,
                _ => return Err(unknown(comment.trim())),
            }
        }
        Ok(Some(bounds))
    }

    /// Unless the kernel names its largest block, keeps its registers few enough for any.
    pub(super) fn allow_largest_block(&mut self) {
        if self.max_threads == 0 {
            self.max_threads = 1024;
        }
    }

    pub(super) fn target(&self) -> Target {
        let asked = if self.arch == 90 { Target::HOPPER } else { Target::sm(self.arch) };
        if self.cluster > 1 { asked.max(Target::sm(90)) } else { asked }
    }
}

impl fmt::Display for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.max_threads > 0 {
            writeln!(f, ".maxntid {},1,1", self.max_threads)?;
        }
        if self.min_blocks > 0 {
            writeln!(f, ".minnctapersm {}", self.min_blocks)?;
        }
        if self.cluster > 1 {
            writeln!(f, ".explicitcluster\n.reqnctapercluster {},1,1", self.cluster)?;
        }
        Ok(())
    }
}

/// A declaration for each array in shared memory that the items use.
pub(super) fn shared_arrays(items: &[Item]) -> Result<Vec<Item>> {
    let marked = items.iter().filter(|item| item.body.contains(PREFIX));
    let names = marked.flat_map(|item| parse::names(&item.body)).map(|(_, name)| name);
    let shared: BTreeSet<_> =
        names.filter(|&name| name == DYNAMIC_SHARED || name.starts_with(STATIC_SHARED)).collect();
    shared.into_iter().map(shared_array).collect()
}

/// The size of the static array in shared memory that `name` stands for, if it is one.
pub(super) fn static_shared_bytes(name: &str) -> Option<u64> {
    name.strip_prefix(STATIC_SHARED)?.rsplit('_').nth(1)?.parse().ok()
}

fn shared_array(name: &str) -> Result<Item> {
    let head = if name == DYNAMIC_SHARED {
        // The swizzled tiles of Hopper's matrix instructions need this much alignment.
        format!(".extern .shared .align 1024 .b8 {name}[]")
    } else {
        let mut fields = name.rsplit('_').map(str::parse::<u64>);
        let (Some(Ok(align)), Some(Ok(bytes))) = (fields.next(), fields.next()) else {
            return Err(unknown(name));
        };
        // PTX takes an array of no elements for an incomplete one.
        format!(".shared .align {align} .b8 {name}[{}]", bytes.max(1))
    };
    Ok(Item {
        kind: Kind::Variable,
        name: name.to_owned(),
        head,
        body: ";\n".to_owned(),
        bounds: Bounds::default(),
        quotients: Vec::new(),
    })
}

/// The name of the parameter of `item` that a `__cuprum_param_<n>` stands for.
pub(super) fn parameter<'a>(item: &'a Item, marker: &str) -> Result<&'a str> {
    let index = marker[PARAMETER.len()..].parse::<usize>().map_err(|_| unknown(marker))?;
    // The first name is the kernel's own.
    let found = parse::names(&item.head).skip(1).nth(index).filter(|_| item.kind == Kind::Kernel);
    found.map(|(_, name)| name).ok_or_else(|| {
        CudaBuilderError::Invalid(format!(
            "`{}` asks for kernel parameter {index}, but is not a kernel that has one; \
             a function that does so must be #[inline(always)]",
            item.name
        ))
    })
}

fn unknown(marker: &str) -> CudaBuilderError {
    CudaBuilderError::Invalid(format!(
        "the marker `{marker}` is not understood; use the same version of cuprum-build and cuprum-std"
    ))
}

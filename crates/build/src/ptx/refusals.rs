//! The kernels that cannot be made to mean on a GPU what their source says.

use super::{Extras, Item, Target, markers};
use crate::error::{CudaBuilderError, Result};

/// What PTX allows a kernel to declare, unless it is for one architecture alone.
const STATIC_SHARED_LIMIT: u64 = 48 << 10;

/// Checks `kernel`, which reaches `items`.
pub(super) fn check(kernel: &Item, items: &[&Item], target: Target) -> Result<()> {
    let function = markers::function_of_piece(&kernel.name);
    let rowwise = markers::function_of_rows(&kernel.name);
    let name = function.or(rowwise).unwrap_or(&kernel.name);
    let refuse = |reason: &str| Err(CudaBuilderError::Invalid(format!("`{name}` {reason}")));

    if let Some(missing) = items.iter().find(|item| item.is_undefined()) {
        return Err(CudaBuilderError::UndefinedSymbol {
            kernel: name.to_owned(),
            symbol: missing.name.clone(),
        });
    }
    if items.iter().any(|item| !item.quotients.is_empty()) {
        return refuse(
            "has a `%` on floats that the compiler has folded with its constants, and got wrong; \
             call `cuda_std::math::fmod` there",
        );
    }
    // Such a function runs on any thread, and any number of times on each, within loops that have barriers and
    // shared memory of their own.
    if function.is_some() {
        if items.iter().any(|item| item.head.contains(".shared ")) {
            return refuse(
                "uses shared memory, which an #[elementwise] function or a #[reduction] does not have; \
                 use a local variable, or write a #[kernel]",
            );
        }
        if items.iter().any(|item| waits_for_block(item)) {
            return refuse(
                "waits at a barrier, such as `sync_threads`, which the threads of an #[elementwise] \
                 function or a #[reduction] do not reach together; remove it, or write a #[kernel]",
            );
        }
    }
    // A row's threads have dynamic shared memory and `barrier.sync` to themselves, and safe code reaches neither.
    if rowwise.is_some() {
        if items.iter().any(|item| markers::static_shared_bytes(&item.name).is_some()) {
            return refuse(
                "uses shared memory, which a #[rowwise] function does not have; \
                 use the row's `reduce` and scans, or write a #[kernel]",
            );
        }
        if items.iter().any(|item| item.body.contains("bar.sync") || item.body.contains("bar.red"))
        {
            return refuse(
                "waits at a barrier, such as `sync_threads`, which the threads of a #[rowwise] \
                 function do not reach together; remove it, or write a #[kernel]",
            );
        }
    }
    let shared: u64 =
        items.iter().filter_map(|item| markers::static_shared_bytes(&item.name)).sum();
    if shared > STATIC_SHARED_LIMIT && target.extras != Extras::Specific {
        return refuse(&format!(
            "declares {shared} bytes of shared memory, and the limit for static arrays is \
             {STATIC_SHARED_LIMIT}; use `Shared::dynamic()` and `Grid::shared_memory`"
        ));
    }
    Ok(())
}

fn waits_for_block(item: &Item) -> bool {
    item.body.split([' ', '\n', ';', '{']).any(|word| {
        word.starts_with("barrier.") || word.starts_with("bar.") && !word.starts_with("bar.warp.")
    })
}

//! Whether and when operations are fused.

use std::sync::LazyLock;

use crate::error::error;
use crate::runtime::backlog;
use crate::{Error, Result};

/// What `CUPRUM_FUSE` asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    Off,
    /// A chain is compiled in the background when it comes again.
    On,
    /// Likewise, and each new plan is printed.
    Explain,
    /// A chain is compiled the first time, and waited for.
    Always,
}

#[inline]
pub fn current() -> Result<Policy> {
    static POLICY: LazyLock<Result<Policy>> = LazyLock::new(|| {
        let value = std::env::var_os("CUPRUM_FUSE").unwrap_or_default();
        match value.to_str() {
            Some("0") => Ok(Policy::Off),
            Some("" | "1") => Ok(Policy::On),
            Some("explain") => Ok(Policy::Explain),
            Some("always") => Ok(Policy::Always),
            _ => Err(error!(
                InvalidInput,
                "CUPRUM_FUSE is {value:?}; it can be 0, 1, always or explain"
            )),
        }
    });
    POLICY.as_ref().copied().map_err(Error::clone)
}

/// Runs `body` with fusion off on this thread: each operation starts at once, as a kernel of its
/// own. The results are the same. `CUPRUM_FUSE=0` does this for the whole process.
///
/// ```
/// # use cuprum::{Array, Graph};
/// let x = Array::<f32>::ones([1000])?;
/// let (graph, _y) = Graph::capture(|| cuprum::unfused(|| (&x + &x).exp()))?;
/// assert_eq!(graph.kernel_count(), 2);
/// # Ok::<(), cuprum::Error>(())
/// ```
pub fn unfused<R>(body: impl FnOnce() -> R) -> R {
    backlog::eagerly(body)
}

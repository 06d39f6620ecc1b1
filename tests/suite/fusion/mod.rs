//! Fusion: that it keeps every bit, what it joins, and that nobody can tell that work was deferred.

mod any;
#[cfg(target_os = "linux")]
mod assembly;
mod chains;
#[cfg(target_os = "linux")]
mod compiling;
mod exit;
mod failures;
mod graph_memory;
mod grouping;
mod invisible;
mod memory;
mod program;
mod random;
#[cfg(target_os = "linux")]
mod settings;
#[cfg(target_os = "linux")]
mod starting;

//! NCCL, loaded only when ranks on several GPUs ask for it.

mod environment;
mod exit;
mod library;
mod link;
mod watchdog;

pub use library::{reduces, version};
pub use link::{Call, Link, Rendezvous};

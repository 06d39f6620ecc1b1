//! The CPU's stand-in for a block of GPU threads. One OS thread runs a whole block, so the block's
//! state is thread-local.

pub mod asynchronous;
mod check;
mod memory;
mod panics;
mod runner;
mod sync;

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

pub use check::Access;
pub use memory::{SharedMemory, access, read_shared, with_shared, write_shared};
pub use runner::{BlockRunner, Fault, pause};
pub use sync::{active_mask, exchange, sync_block, sync_warp};

/// The shape of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimensions {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    /// Whether all blocks must run at once, because they wait for each other.
    pub cooperative: bool,
}

/// Where the running GPU thread stands.
#[derive(Clone, Copy)]
pub struct Position {
    /// Its number in the block.
    pub thread: usize,
    pub thread_idx: [u32; 3],
    pub block_idx: [u32; 3],
    pub block_dim: [u32; 3],
    pub grid_dim: [u32; 3],
}

/// What the threads of the running block have in common.
struct Block {
    shared: SharedMemory,
    meetings: sync::Meetings,
    units: asynchronous::Units,
}

thread_local! {
    static POSITION: Cell<Option<Position>> = const { Cell::new(None) };
    /// Empty between launches. It has no destructor, so that a kernel can run in another's.
    static BLOCK: ManuallyDrop<RefCell<Option<Block>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

const OUTSIDE: &str = "threads, warps and shared memory exist only inside a launched #[kernel]; for its position, an #[elementwise] function or a #[reduction] takes an `Index`, and a #[rowwise] function calls `enumerate`";

#[inline]
pub fn position() -> Position {
    POSITION.get().expect(OUTSIDE)
}

#[inline]
fn with_block<R>(action: impl FnOnce(&mut Block) -> R) -> R {
    BLOCK.with(|block| action(block.borrow_mut().as_mut().expect(OUTSIDE)))
}

/// Runs code that is launched safely, and so must find no threads and no shared memory.
pub fn outside_block(body: impl FnOnce()) {
    let (position, block) = (POSITION.take(), BLOCK.with(|block| block.take()));
    // After a panic the block is over, and its runner clears both anyway.
    body();
    POSITION.set(position);
    BLOCK.with(|current| current.replace(block));
}

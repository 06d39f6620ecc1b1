//! Carrying out a launch.
//!
//! The last block runs first, and in it the last warp, and in that the last thread, each as far as
//! it can go. So a kernel that counts on the order of its threads gives a wrong result every time.

mod barriers;
mod block;
mod memory;
mod shared;
mod thread;
mod warp;

use self::block::Block;
use self::memory::Memory;
pub use self::memory::Region;
use super::tokens::quote;
use super::{Program, Result};
use crate::launches::Dimensions;

const WARP: usize = 32;

/// Why a launch did not finish.
pub enum Stop {
    Trap,
    Misuse(String),
}

/// A [`Stop`], with the thread that caused it.
struct Failure {
    thread: usize,
    stop: Stop,
}

impl Failure {
    fn misuse(thread: usize, reason: impl Into<String>) -> Self {
        Self { thread, stop: Stop::Misuse(reason.into()) }
    }
}

/// The coordinates of a block in a grid, or of a thread in a block.
fn coordinates(index: u64, sides: [u32; 3]) -> [u64; 3] {
    let [x, y, _] = sides.map(u64::from);
    [index % x, index / x % y, index / x / y]
}

/// Runs a kernel of the program that came from `source`. `find` gives an address's allocation.
pub fn run(
    program: &mut Program,
    source: &str,
    kernel: &str,
    dimensions: Dimensions,
    arguments: &[u8],
    find: &mut dyn FnMut(u64) -> Option<Region>,
) -> Result<(), Stop> {
    let Program { functions, variables, shared } = program;
    let kernel = functions.iter().find(|function| function.name == kernel);
    let kernel = kernel.ok_or_else(|| Stop::Misuse("it is not defined".into()))?;
    let shared = [&[dimensions.shared_bytes as usize], &shared[..]].concat();
    let mut block =
        Block::new(functions, kernel, dimensions, Memory::new(arguments, variables, &shared, find));
    for index in (0..dimensions.grid.map(u64::from).iter().product()).rev() {
        let position = coordinates(index, dimensions.grid);
        block.run(position).map_err(|Failure { thread, stop }| match stop {
            Stop::Trap => Stop::Trap,
            Stop::Misuse(reason) => {
                let place = quote(source, block.origin_of(thread));
                Stop::Misuse(format!(
                    "{reason}, in {place}, by thread {thread} of block {position:?}"
                ))
            }
        })?;
    }
    Ok(())
}

//! What ranks do together, in terms of addresses. NCCL carries it out between GPUs, and a
//! [`Post`](super::cpu::post::Post) between the CPU's threads.

use std::time::Duration;

use crate::DType;

/// How the ranks' elements become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combine {
    Sum,
    Product,
    Min,
    Max,
}

/// One contiguous piece of memory that goes to a peer, or comes from it.
#[derive(Clone, Copy)]
pub struct Message {
    pub peer: usize,
    pub address: u64,
    pub bytes: usize,
}

/// One rank's part in a call. The CPU has only those that move bytes.
pub enum Collective {
    AllReduce {
        at: u64,
        count: usize,
        dtype: DType,
        combine: Combine,
    },
    /// `from` has `count` elements for each rank.
    ReduceScatter {
        to: u64,
        from: u64,
        count: usize,
        dtype: DType,
        combine: Combine,
    },
    /// `to` has room for the `bytes` of each rank.
    AllGather {
        to: u64,
        from: u64,
        bytes: usize,
    },
    Broadcast {
        at: u64,
        bytes: usize,
        root: usize,
    },
    /// None is to or from the rank itself.
    Messages {
        sends: Vec<Message>,
        receives: Vec<Message>,
    },
}

impl Collective {
    /// Whether `peer` has a part in it.
    pub fn involves(&self, peer: usize) -> bool {
        let Self::Messages { sends, receives } = self else { return true };
        sends.iter().chain(receives).any(|message| message.peer == peer)
    }
}

/// Why a call was given up after `limit`.
pub fn overdue(limit: Duration) -> String {
    format!(
        "the time limit of {limit:?} has passed. Another rank has died, is late, or makes other calls; CUPRUM_TIMEOUT and `set_timeout` change the limit"
    )
}

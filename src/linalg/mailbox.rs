//! The memory through which the blocks of a launch exchange values.

use cuprum_kernels::linalg::mailbox::{Mailbox, SLOT_BYTES};

use crate::array::Untyped;
use crate::runtime::Access;
use crate::{DType, Device, Result};

/// Slots that serve one launch after another. Each launch gets rounds of its own, so they are
/// cleared only once.
pub struct Slots {
    memory: Untyped,
    next_round: u32,
}

impl Slots {
    pub fn new(device: Device, slots: usize) -> Result<Self> {
        let memory = Untyped::empty(device, DType::U8, &[slots, SLOT_BYTES])?;
        Ok(Self { memory, next_round: 1 })
    }

    /// The mailbox of the next launch, which counts its rounds from 0 and must list
    /// [`access`](Self::access).
    pub fn mailbox(&mut self, rounds: usize) -> Result<Mailbox> {
        let slots = self.memory.shape()[0];
        if self.next_round as usize + rounds > u32::MAX as usize {
            *self = Self::new(self.memory.device(), slots)?;
        }
        let first_round = self.next_round;
        self.next_round += rounds as u32;
        Ok(Mailbox { address: self.memory.address(), slots: slots as u32, first_round })
    }

    /// Unwritten memory is cleared before an update, in each launch of a graph too.
    pub fn access(&self) -> Access<'_> {
        self.memory.update()
    }
}

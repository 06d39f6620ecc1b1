//! The memory that a launch can reach, with each access checked.

use std::slice;

use super::shared::Shared;
use crate::ptx::Result;
use crate::ptx::program::Space;
use crate::ptx::program::addresses::{ARGUMENTS, GENERIC, LOCAL, SHARED, VARIABLE_STEP, VARIABLES};

/// An allocation, and where the mock keeps it for as long as the launch runs.
#[derive(Clone, Copy)]
pub struct Region {
    pub address: u64,
    pub bytes: usize,
    pub contents: *mut u8,
}

#[derive(Clone, Copy)]
pub struct Request {
    pub thread: usize,
    pub space: Space,
    pub address: u64,
    /// A power of two, up to 16.
    pub bytes: usize,
    pub strong: bool,
    /// Whether it is part of an `atom` or a `red`.
    pub atomic: bool,
}

pub struct Memory<'a> {
    arguments: &'a [u8],
    variables: &'a mut [Vec<u8>],
    pub shared: Shared,
    /// The few that the launch has used, which are quicker to search than all.
    regions: Vec<Region>,
    find: &'a mut dyn FnMut(u64) -> Option<Region>,
}

/// Where an address leads, with the offset there.
enum Place {
    Global,
    Shared(u64),
    Local(usize),
    Arguments(usize),
}

impl Request {
    #[cold]
    pub fn refused(self, reason: &str) -> String {
        let Self { space, address, bytes, .. } = self;
        format!("an access of {bytes} bytes at {address:#x} ({space:?}) {reason}")
    }

    pub fn out_of_bounds(self) -> String {
        self.refused("is out of bounds")
    }

    #[inline(always)]
    fn place(self) -> Result<Place> {
        if self.address & (self.bytes as u64 - 1) != 0 {
            return Err(self.refused("is misaligned"));
        }
        // A 32-bit register's upper bits are arbitrary.
        let (space, short) = (self.space, u64::from(self.address as u32));
        Ok(match (space, short) {
            (Space::Global, _) => Place::Global,
            (Space::Generic, _) if self.address - short != GENERIC => Place::Global,
            (Space::Generic | Space::Param, ARGUMENTS..) => {
                Place::Arguments((short - ARGUMENTS) as usize)
            }
            (Space::Generic | Space::Local, LOCAL..) if self.atomic => {
                return Err(self.refused("is an atomic update of local memory"));
            }
            (Space::Generic | Space::Param | Space::Local, LOCAL..) => {
                Place::Local((short - LOCAL) as usize)
            }
            (Space::Generic | Space::Shared, SHARED..) => Place::Shared(short - SHARED),
            _ => return Err(self.out_of_bounds()),
        })
    }
}

impl<'a> Memory<'a> {
    pub fn new(
        arguments: &'a [u8],
        variables: &'a mut [Vec<u8>],
        shared: &[usize],
        find: &'a mut dyn FnMut(u64) -> Option<Region>,
    ) -> Self {
        Self { arguments, variables, shared: Shared::new(shared), regions: Vec::new(), find }
    }

    /// The bytes from `address` to the end of its allocation or variable.
    fn global(&mut self, address: u64) -> Option<&mut [u8]> {
        let variable = address.wrapping_sub(VARIABLES) / VARIABLE_STEP;
        if let Some(variable) = self.variables.get_mut(variable as usize) {
            return variable.get_mut((address % VARIABLE_STEP) as usize..);
        }
        let holds = |region: &Region| address.wrapping_sub(region.address) < region.bytes as u64;
        let region = match self.regions.iter().copied().find(holds) {
            Some(region) => region,
            None => *self.regions.push_mut((self.find)(address).filter(holds)?),
        };
        let offset = (address - region.address) as usize;
        // SAFETY: inside a live allocation, which the mock's lock keeps other launches away from.
        Some(unsafe {
            slice::from_raw_parts_mut(region.contents.add(offset), region.bytes - offset)
        })
    }

    #[inline(always)]
    pub fn read(&mut self, request: Request, local: &[u8]) -> Result<u128> {
        let rest = match request.place()? {
            Place::Shared(offset) => return self.shared.read(offset, request),
            Place::Global => self.global(request.address).map(|rest| &*rest),
            Place::Local(offset) => local.get(offset..),
            Place::Arguments(offset) => self.arguments.get(offset..),
        };
        let bytes = rest
            .and_then(|rest| rest.get(..request.bytes))
            .ok_or_else(|| request.out_of_bounds())?;
        // The common sizes are spelt out, which makes each one load.
        Ok(match *bytes {
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]).into(),
            _ => bytes.iter().rfold(0, |bits, &byte| bits << 8 | u128::from(byte)),
        })
    }

    pub fn write(&mut self, request: Request, local: &mut [u8], bits: u128) -> Result {
        let rest = match request.place()? {
            Place::Shared(offset) => return self.shared.write(offset, request, bits),
            Place::Global => self.global(request.address),
            Place::Local(offset) => local.get_mut(offset..),
            Place::Arguments(_) => return Err(request.refused("writes a kernel's parameter")),
        };
        let bytes = rest
            .and_then(|rest| rest.get_mut(..request.bytes))
            .ok_or_else(|| request.out_of_bounds())?;
        bytes.copy_from_slice(&bits.to_le_bytes()[..request.bytes]);
        Ok(())
    }
}

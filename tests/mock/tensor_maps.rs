//! Tensor maps. The mock's map holds only the range of memory that it describes.

use crate::devices::capability;
use crate::list;
use crate::machine::{INVALID_VALUE, Status};

const NOT_SUPPORTED: u32 = 801;

const MAP_BYTES: usize = 128;

/// Starts each map, so that a launch can find the maps among its arguments.
const MARK: [u8; 8] = *b"\xfftensor\xfe";

/// The bytes of each `CUtensorMapDataType`, but for the packed ones, and whether it has NaNs.
const TYPES: [(u64, bool); 13] = [
    (1, false),
    (2, false),
    (4, false),
    (4, false),
    (8, false),
    (8, false),
    (2, true),
    (4, true),
    (8, true),
    (2, true),
    (4, true),
    (4, true),
    (4, true),
];

/// The most bytes in a box's row, for each `CUtensorMapSwizzle`.
const ROW_LIMITS: [u64; 4] = [u64::MAX, 32, 64, 128];

/// The address and the bytes that each map in a kernel's argument describes.
pub fn within(argument: &[u8]) -> impl Iterator<Item = (usize, usize)> {
    // A map is aligned to half its size.
    let maps = argument.windows(MAP_BYTES).step_by(MAP_BYTES / 2);
    maps.filter(|map| map.starts_with(&MARK)).map(|map| {
        let words = map.as_chunks().0;
        (usize::from_le_bytes(words[1]), usize::from_le_bytes(words[2]))
    })
}

fn require(condition: bool) -> Status {
    if condition { Ok(()) } else { Err(INVALID_VALUE) }
}

export! {
    fn cuTensorMapEncodeTiled(machine, map: *mut [u64; 16], data_type: u32, rank: u32, address: u64, sizes: *const u64, strides: *const u64, box_sizes: *const u32, element_strides: *const u32, interleave: u32, swizzle: u32, l2_promotion: u32, nan_fill: u32) {
        if capability(machine.context()? as i32 - 1) < 90 {
            return Err(NOT_SUPPORTED);
        }
        if interleave != 0 {
            misuse!("the mock does not know interleaved tensor maps");
        }
        let &(element, has_nans) = TYPES.get(data_type as usize).ok_or(INVALID_VALUE)?;
        let &row_limit = ROW_LIMITS.get(swizzle as usize).ok_or(INVALID_VALUE)?;
        require(!map.is_null() && map.addr().is_multiple_of(MAP_BYTES / 2))?;
        require((1..=5).contains(&rank) && address.is_multiple_of(16))?;
        require(l2_promotion <= 3 && nan_fill <= u32::from(has_nans))?;

        let rank = rank as usize;
        let (sizes, strides, box_sizes) = (list(sizes, rank), list(strides, rank - 1), list(box_sizes, rank));
        require(sizes.iter().all(|size| (1..=1 << 32).contains(size)))?;
        require(strides.iter().all(|&stride| stride.is_multiple_of(16) && stride < 1 << 40))?;
        require(box_sizes.iter().all(|size| (1..=256).contains(size)))?;
        require(list(element_strides, rank).iter().all(|stride| (1..=8).contains(stride)))?;
        let row = u64::from(box_sizes[0]) * element;
        require(row.is_multiple_of(16) && row <= row_limit)?;

        let steps = sizes[1..].iter().zip(strides).map(|(size, &stride)| (size - 1).saturating_mul(stride));
        let mut words = [0; 16];
        words[..3].copy_from_slice(&[u64::from_le_bytes(MARK), address, steps.fold(sizes[0] * element, u64::saturating_add)]);
        // SAFETY: the caller passes room for a map.
        unsafe { map.write(words) };
        Ok(())
    }
}

//! Start-up, cards, contexts and error names.

use std::ffi::{CStr, c_char};

use crate::machine::{CURRENT, Context, Status, setting};
use crate::{Out, give};

pub const MULTIPROCESSORS: u32 = 4;

const NAMES: [(u32, &CStr); 9] = [
    (1, c"CUDA_ERROR_INVALID_VALUE"),
    (2, c"CUDA_ERROR_OUT_OF_MEMORY"),
    (218, c"CUDA_ERROR_INVALID_PTX"),
    (226, c"CUDA_ERROR_CONTAINED"),
    (719, c"CUDA_ERROR_LAUNCH_FAILED"),
    (803, c"CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"),
    (912, c"CUDA_ERROR_INVALID_CLUSTER_SIZE"),
    (914, c"CUDA_ERROR_INVALID_RESOURCE_TYPE"),
    (999, c"CUDA_ERROR_UNKNOWN"),
];

fn name_of(code: u32) -> Status<*const c_char> {
    NAMES.iter().find(|(known, _)| *known == code).map(|(_, name)| name.as_ptr()).ok_or(1)
}

/// The shared memory of a block that opts in to more.
pub const SHARED_LIMIT: usize = 227 << 10;

pub fn capability(device: i32) -> i32 {
    if device == 0 { setting("CAPABILITY", 90) as i32 } else { 90 }
}

pub fn memory_size() -> usize {
    setting("MEMORY", 256 << 20)
}

export! {
    fn cuInit(_, _flags: u32) {
        let hidden = std::env::var("CUDA_VISIBLE_DEVICES").is_ok_and(|cards| cards.is_empty());
        if hidden || setting("CARDS", 1) == 0 { Err(100) } else { Ok(()) }
    }

    fn cuDriverGetVersion(_, version: Out<i32>) {
        give(version, setting("VERSION", 13_000) as i32)
    }

    fn cuGetErrorName(_, code: u32, name: Out<*const c_char>) {
        give(name, name_of(code)?)
    }

    fn cuGetErrorString(_, code: u32, text: Out<*const c_char>) {
        name_of(code).and_then(|_| give(text, c"the mock's explanation".as_ptr()))
    }

    fn cuDeviceGetCount(_, count: Out<i32>) {
        give(count, setting("CARDS", 1) as i32)
    }

    fn cuDeviceGet(_, device: Out<i32>, ordinal: i32) {
        give(device, ordinal)
    }

    fn cuDeviceGetName(_, name: Out<[u8; 5]>, len: i32, _device: i32) {
        if len < 5 { Err(1) } else { give(name, *b"Mock\0") }
    }

    fn cuDeviceGetAttribute(_, value: Out<i32>, attribute: u32, device: i32) {
        match attribute {
            16 => give(value, MULTIPROCESSORS as i32),
            75 => give(value, capability(device) / 10),
            76 => give(value, capability(device) % 10),
            81 => give(value, SHARED_LIMIT as i32 + 1024), // shared memory of a multiprocessor
            87 => give(value, setting("F64_SLOWDOWN", 2) as i32),
            97 => give(value, SHARED_LIMIT as i32),
            _ => Err(1),
        }
    }

    fn cuDeviceTotalMem_v2(_, bytes: Out<usize>, _device: i32) {
        give(bytes, memory_size())
    }

    fn cuDeviceCanAccessPeer(_, can: Out<i32>, _device: i32, _peer: i32) {
        give(can, setting("PEERS", 1) as i32)
    }

    fn cuDevicePrimaryCtxRetain(_, context: Out<Context>, device: i32) {
        give(context, device as usize + 1)
    }

    fn cuDevicePrimaryCtxRelease_v2(_, _device: i32) {
        Ok(())
    }

    // NVRTC asks for the driver's cache of compiled code, and does without.
    fn cuGetExportTable(_, _table: usize, _id: usize) {
        Err(500)
    }

    fn cuCtxGetCurrent(_, context: Out<Context>) {
        give(context, CURRENT.get())
    }

    fn cuCtxSetCurrent(_, context: Context) {
        CURRENT.set(context);
        Ok(())
    }

    // The only limit is that on the stack. The interpreter, whose frames are not a GPU's, ignores it.
    fn cuCtxGetLimit(machine, value: Out<usize>, _limit: u32) {
        give(value, machine.stack_limits.get(&machine.context()?).copied().unwrap_or(1024))
    }

    fn cuCtxSetLimit(machine, _limit: u32, value: usize) {
        let context = machine.context()?;
        machine.stack_limits.insert(context, value);
        Ok(())
    }

    fn cuCtxEnablePeerAccess(machine, peer: Context, _flags: u32) {
        if setting("PEERS", 1) == 0 {
            return Err(217);
        }
        let pair = (machine.context()?, peer);
        if machine.peers.insert(pair) { Ok(()) } else { Err(704) }
    }
}

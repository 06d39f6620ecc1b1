//! DLPack's C structures, and its numbers for types and devices.

use std::ffi::c_void;
use std::ptr::NonNull;

use super::Abi;
use crate::error::{ensure, error};
use crate::{DType, Device, Result};

/// What is exported. Later minor versions only add types and devices.
pub const VERSION: [u32; 2] = [1, 0];

/// `DLPACK_FLAG_BITMASK_READ_ONLY`.
pub const READ_ONLY: u64 = 1;

// `DLDeviceType`.
pub const CPU: i32 = 1;
pub const CUDA: i32 = 2;
pub const CUDA_HOST: i32 = 3;
const CUDA_MANAGED: i32 = 13;

/// `DLTensor`, with its device and its type spelled out.
#[repr(C)]
pub struct Description {
    pub data: *mut c_void,
    pub device_type: i32,
    pub device_id: i32,
    pub ndim: i32,
    pub code: u8,
    pub bits: u8,
    pub lanes: u16,
    pub shape: *const i64,
    pub strides: *const i64,
    pub byte_offset: u64,
}

pub type Deleter = Option<unsafe extern "C" fn(*mut c_void)>;

/// `DLManagedTensor`.
#[repr(C)]
pub struct Unversioned {
    pub tensor: Description,
    pub context: *mut c_void,
    pub deleter: Deleter,
}

/// `DLManagedTensorVersioned`. Every major version keeps the first three fields.
#[repr(C)]
pub struct Versioned {
    pub version: [u32; 2],
    pub context: *mut c_void,
    pub deleter: Deleter,
    pub flags: u64,
    pub tensor: Description,
}

/// Someone's managed tensor, which is deleted on drop.
pub struct Managed(pub NonNull<c_void>, pub Abi);

// SAFETY: DLPack lets any thread call the deleter.
unsafe impl Send for Managed {}
// SAFETY: it is only read.
unsafe impl Sync for Managed {}

impl Managed {
    /// The tensor, and why it must not be written if it must not.
    pub fn contents(&self) -> Result<(&Description, Option<&'static str>)> {
        const UNMARKED: &str = "it came through DLPack without a version, as JAX's immutable arrays do, and so without leave to write";
        const MARKED: &str = "its producer marked it so in DLPack";
        let (old, new) =
            (self.0.cast::<Unversioned>().as_ptr(), self.0.cast::<Versioned>().as_ptr());
        // SAFETY: whoever made this vouched for the structure, of which the version comes first.
        unsafe {
            if self.1 == Abi::Unversioned {
                return Ok((&(*old).tensor, Some(UNMARKED)));
            }
            let [major, minor] = (*new).version;
            ensure!(
                major == VERSION[0],
                Unsupported,
                "cannot import a tensor of DLPack {major}.{minor}; ask its producer for version 1"
            );
            Ok((&(*new).tensor, ((*new).flags & READ_ONLY != 0).then_some(MARKED)))
        }
    }
}

impl Drop for Managed {
    fn drop(&mut self) {
        // SAFETY: this owns the tensor, and deletes it once.
        unsafe {
            let deleter = match self.1 {
                Abi::Versioned => (*self.0.cast::<Versioned>().as_ptr()).deleter,
                Abi::Unversioned => (*self.0.cast::<Unversioned>().as_ptr()).deleter,
            };
            deleter.into_iter().for_each(|deleter| deleter(self.0.as_ptr()));
        }
    }
}

/// The types of each `DLDataTypeCode`.
const TYPES: [(u8, &[DType]); 6] = [
    (0, &[DType::I8, DType::I16, DType::I32, DType::I64]),
    (1, &[DType::U8, DType::U16, DType::U32, DType::U64]),
    (2, &[DType::F16, DType::F32, DType::F64]),
    (4, &[DType::BF16]),
    (5, &[DType::ComplexF32, DType::ComplexF64]),
    (6, &[DType::Bool]),
];

pub fn code_of(dtype: DType) -> u8 {
    TYPES.iter().find(|(_, types)| types.contains(&dtype)).expect("every type is listed").0
}

impl Description {
    pub fn dtype(&self) -> Result<DType> {
        let Self { code, bits, lanes, .. } = *self;
        let family = TYPES.iter().filter(|&&(its, _)| its == code && lanes == 1);
        let mut types = family.flat_map(|(_, types)| types.iter().copied());
        types.find(|dtype| dtype.size() * 8 == usize::from(bits)).ok_or_else(|| {
            error!(
                Unsupported,
                "cannot import a tensor of DLPack type code {code}, with {bits} bits and {lanes} lanes: Cuprum has no such element type; convert it first"
            )
        })
    }
}

/// The device whose kernels work on a `DLDevice`'s memory.
pub fn device((kind, id): (i32, i32)) -> Result<Device> {
    match (kind, usize::try_from(id)) {
        (CPU | CUDA_HOST, _) => Ok(Device::cpu()),
        (CUDA | CUDA_MANAGED, Ok(ordinal)) => Device::cuda(ordinal),
        _ => Err(error!(
            Unsupported,
            "cannot import a tensor on DLPack device ({kind}, {id}); move it to the CPU or a CUDA device first"
        )),
    }
}

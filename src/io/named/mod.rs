//! Files of several arrays, each with a name: NumPy's `.npz`, and safetensors.

mod npz;
mod read;
mod safetensors;
mod write;

pub use read::ArrayFile;
pub use write::NamedArrays;

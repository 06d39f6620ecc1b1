//! The baselines: bare driver calls, cuBLAS and cuFFT, loaded at run time and given Cuprum's own arrays.

mod cublas;
mod cufft;
mod driver;

use std::ffi::{OsString, c_void};

use anyhow::{Context, Result, anyhow};
pub use cublas::Cublas;
pub use cufft::Cufft;
pub use driver::Driver;
use libloading::Library;

/// An opaque pointer of the driver's or of cuBLAS's.
type Handle = *mut c_void;

/// The first of `names` that loads. It stays loaded, so its functions can be kept as plain pointers.
fn load(names: &[OsString]) -> Result<&'static Library> {
    // SAFETY: the initialisers of NVIDIA's libraries have no preconditions.
    let library = names.iter().find_map(|name| unsafe { Library::new(name) }.ok());
    Ok(Box::leak(Box::new(library.ok_or_else(|| anyhow!("none of {names:?} can be loaded"))?)))
}

/// # Safety
///
/// `F` must be the library's signature for `name`.
unsafe fn symbol<F: Copy>(library: &'static Library, name: &str) -> Result<F> {
    // SAFETY: the caller's promise.
    Ok(*unsafe { library.get::<F>(name) }.with_context(|| format!("the library lacks {name}"))?)
}

/// Declares a table of C functions that return 0 on success, with a method to call each.
macro_rules! functions {
    ($table:ident { $($name:ident($($argument:ident: $type:ty),*);)* }) => {
        #[allow(non_snake_case, clippy::type_complexity, reason = "the library's own signatures")]
        struct $table {
            $($name: unsafe extern "C" fn($($type),*) -> u32,)*
        }

        #[allow(non_snake_case, clippy::too_many_arguments, reason = "the library's own signatures")]
        impl $table {
            fn of(library: &'static libloading::Library) -> anyhow::Result<Self> {
                // SAFETY: the signatures are the documented ones.
                unsafe { Ok(Self { $($name: super::symbol(library, stringify!($name))?,)* }) }
            }

            $(
                #[inline]
                unsafe fn $name(&self, $($argument: $type),*) -> anyhow::Result<()> {
                    // SAFETY: the caller keeps the library's contract.
                    let status = unsafe { (self.$name)($($argument),*) };
                    anyhow::ensure!(status == 0, "{} failed with status {status}", stringify!($name));
                    Ok(())
                }
            )*
        }
    };
}
use functions;

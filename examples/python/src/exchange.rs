//! DLPack's Python protocol. Nothing here is particular to this extension.

use std::ffi::CStr;
use std::ptr::NonNull;

use cuprum::interop::dlpack::{self, Abi, Tensor};
use cuprum::{AnyElement, Array, DType};
use pyo3::exceptions::{PyBufferError, PyTypeError, PyValueError};
use pyo3::types::{PyCapsule, PyDict};
use pyo3::{ffi, prelude::*};

/// Each kind of capsule, with its name before and after a consumer has taken it.
const CAPSULES: [(Abi, &CStr, &CStr); 2] = [
    (Abi::Unversioned, c"dltensor", c"used_dltensor"),
    (Abi::Versioned, c"dltensor_versioned", c"used_dltensor_versioned"),
];

pub fn value_error(cause: cuprum::Error) -> PyErr {
    PyValueError::new_err(cause.to_string())
}

fn buffer_error(cause: impl ToString) -> PyErr {
    PyBufferError::new_err(cause.to_string())
}

/// Another library's array, as one of Cuprum's. A `bool` one is refused: a view can put any byte in
/// it, and Rust allows only 0 and 1.
pub fn import<T: AnyElement>(array: &Bound<'_, PyAny>) -> PyResult<Array<T>> {
    let Shared(tensor) = Shared::new(array)?;
    if tensor.dtype() == DType::Bool {
        return Err(PyValueError::new_err("cannot import a bool array; view it as uint8 first"));
    }
    tensor.into_array().map_err(value_error)
}

/// `array`, as an array of the library that `model` is from.
pub fn like<'py, T: AnyElement>(
    model: &Bound<'py, PyAny>,
    array: Array<T>,
) -> PyResult<Bound<'py, PyAny>> {
    let library = match model.getattr_opt("__array_namespace__")? {
        Some(namespace) => namespace.call0()?,
        None => {
            let module = model.get_type().module()?.to_string();
            model.py().import(module.split('.').next().unwrap_or_default())?.into_any()
        }
    };
    library.call_method1("from_dlpack", (Shared(array.into()),))
}

/// An array of any type in Cuprum's hands, which every library's `from_dlpack` takes.
#[pyclass(frozen)]
pub struct Shared(Tensor);

#[pymethods]
impl Shared {
    #[new]
    fn new(array: &Bound<'_, PyAny>) -> PyResult<Self> {
        let device = array.call_method0("__dlpack_device__")?.extract()?;
        let options = PyDict::new(array.py());
        options.set_item("stream", dlpack::stream(device).map_err(buffer_error)?)?;
        options.set_item("max_version", (1, 0))?;
        let capsule = match array.call_method("__dlpack__", (), Some(&options)) {
            // A producer from before DLPack 1.0 does not know that argument.
            Err(cause) if cause.is_instance_of::<PyTypeError>(array.py()) => {
                options.del_item("max_version")?;
                array.call_method("__dlpack__", (), Some(&options))?
            }
            outcome => outcome?,
        };
        let capsule = capsule.cast::<PyCapsule>()?;
        let (abi, name, used) =
            CAPSULES[usize::from(capsule.is_valid_checked(Some(CAPSULES[1].1)))];
        let managed = capsule.pointer_checked(Some(name))?;
        // SAFETY: the new name makes the tensor ours, and its producer has made our stream wait.
        unsafe {
            ffi::PyCapsule_SetName(capsule.as_ptr(), used.as_ptr());
            Tensor::import(managed, abi).map(Self).map_err(buffer_error)
        }
    }

    fn __dlpack_device__(&self) -> (i32, i32) {
        self.0.dlpack_device()
    }

    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<i64>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        if copy == Some(true) || dl_device.is_some_and(|it| it != self.0.dlpack_device()) {
            return Err(buffer_error("this array is only shared; copy or move it afterwards"));
        }
        let (abi, name, _) = CAPSULES[usize::from(max_version >= Some((1, 0)))];
        // SAFETY: the protocol has the consumer name a live stream, and rename what it takes.
        unsafe {
            let managed = self.0.export(abi, stream).map_err(buffer_error)?;
            PyCapsule::new_with_pointer_and_destructor(py, managed, name, Some(delete_if_unused))
        }
    }
}

unsafe extern "C" fn delete_if_unused(capsule: *mut ffi::PyObject) {
    for (abi, name, _) in CAPSULES {
        // SAFETY: while the capsule has its first name, it owns the tensor.
        unsafe {
            if ffi::PyCapsule_IsValid(capsule, name.as_ptr()) == 1 {
                let managed = ffi::PyCapsule_GetPointer(capsule, name.as_ptr());
                dlpack::delete(NonNull::new_unchecked(managed), abi);
            }
        }
    }
}

/// Keeps Cuprum from calling into an interpreter that is shutting down.
pub fn prepare_exit(module: &Bound<'_, PyModule>) -> PyResult<()> {
    #[pyfunction]
    fn stop_deleters(py: Python<'_>) {
        py.detach(dlpack::stop_deleters);
    }
    let stop = wrap_pyfunction!(stop_deleters, module)?;
    module.py().import("atexit")?.call_method1("register", (stop,)).map(drop)
}

//! The one error type.

use std::{fmt, io};

/// The result of anything in Cuprum that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong: a [`kind`](Error::kind) for programs, and one message for people.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    driver_code: Option<u32>,
    io_kind: Option<io::ErrorKind>,
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Shapes that do not fit together, an axis that does not exist, or a size that overflows.
    Shape,
    /// An index or a slice outside an array.
    Index,
    /// Any other argument or setting that cannot be used.
    InvalidInput,
    /// Operands on different devices.
    DeviceMismatch,
    /// No driver, no GPU, or no GPU with that number.
    NoDevice,
    /// A driver, a card or a missing library that cannot do what was asked.
    Unsupported,
    /// Memory ran out. The device stays usable.
    OutOfMemory,
    /// A host guard holds the memory.
    Borrowed,
    /// Something that a graph cannot capture, or a captured result used before the first launch.
    Capture,
    /// A kernel panicked or faulted.
    Fault,
    /// An earlier fault ended the GPU's context, for the rest of the process.
    ContextLost,
    /// A kernel could not be compiled or found.
    Compile,
    /// Any other failure of the CUDA driver.
    Driver,
    /// A file could not be read or written.
    Io,
    /// A file's contents are broken, or of a type that is not supported.
    Format,
    /// A matrix is singular, not positive definite or not finite, or an iteration did not converge.
    LinAlg,
    /// Another rank died, never joined or missed the time limit, or NCCL failed.
    Communication,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: String) -> Self {
        Self(Box::new(Details { kind, message, driver_code: None, io_kind: None }))
    }

    pub(crate) fn io(cause: io::Error) -> Self {
        let mut error = Self::new(ErrorKind::Io, cause.to_string());
        error.0.io_kind = Some(cause.kind());
        error
    }

    pub(crate) fn with_driver_code(mut self, code: u32) -> Self {
        self.0.driver_code = Some(code);
        self
    }

    /// An error of the kernel `from`, as one of the operation `to`.
    pub(crate) fn renamed(self, from: &str, to: &str) -> Self {
        self.reworded(|text| text.replacen(&format!("`{from}"), &format!("`{to}"), 1))
    }

    /// The same error, with a message made from its own.
    pub(crate) fn reworded(mut self, reword: impl FnOnce(&str) -> String) -> Self {
        self.0.message = reword(&self.0.message);
        self
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The `CUresult`, if the error came from the CUDA driver.
    pub fn driver_code(&self) -> Option<u32> {
        self.0.driver_code
    }

    /// The system's reason, if a file could not be read or written.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.0.io_kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

// `unwrap` and a failing `main` print this form, so it stays readable.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.0.kind, self.0.message)
    }
}

impl std::error::Error for Error {}

/// An [`Error`] of this kind, with a formatted message.
macro_rules! error {
    ($kind:ident, $($message:tt)*) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)*))
    };
}

/// Returns an [`error!`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)*) => {
        if !$condition {
            return Err($crate::error::error!($($error)*));
        }
    };
}

pub(crate) use {ensure, error};

//! Asking the mock what has happened, and holding up its streams.

use std::ffi::{CString, c_char, c_void};

use cuprum::{Stream, interop};

use crate::runtime::driver;

fn count_named(probe: &str, name: &str) -> usize {
    type Function = unsafe extern "C" fn(*const c_char, &mut usize) -> u32;
    let (name, mut count) = (CString::new(name).unwrap(), 0);
    // SAFETY: the mock's signature, and terminated text.
    unsafe { driver::<Function>(probe)(name.as_ptr(), &mut count) };
    count
}

fn count(probe: &str) -> usize {
    let mut count = 0;
    // SAFETY: the mock's signature.
    unsafe { driver::<unsafe extern "C" fn(&mut usize) -> u32>(probe)(&mut count) };
    count
}

/// How often the driver's function has been called. The mock also counts each `cubin` from NVRTC
/// that it loads, each `programmatic edge` and `cooperative launch`, each `tensor map` in a launch, and
/// each `skipped kernel` that the interpreter leaves out.
pub fn calls(function: &str) -> usize {
    count_named("mockCalls", function)
}

/// How often kernels with `part` in their name have run.
pub fn launches(part: &str) -> usize {
    count_named("mockLaunches", part)
}

/// The launches and copies that have not run yet.
pub fn queued() -> usize {
    count("mockQueued")
}

/// The threads that are waiting for room in a [`FullQueue`], or for a [`HeldCompiler`].
pub fn blocked() -> usize {
    count("mockBlocked")
}

/// The most bytes that have been allocated at once.
#[derive(Debug, PartialEq)]
pub struct Peak {
    pub device: usize,
    pub host: usize,
}

/// The peak since the last call.
pub fn take_peak() -> Peak {
    type Function = unsafe extern "C" fn(&mut usize, &mut usize) -> u32;
    let mut peak = Peak { device: 0, host: 0 };
    // SAFETY: the mock's signature.
    unsafe { driver::<Function>("mockTakePeak")(&mut peak.device, &mut peak.host) };
    peak
}

/// While this lives, a launch or a copy into the stream blocks its caller.
pub struct FullQueue(*mut c_void);

impl FullQueue {
    pub fn of(stream: &Stream) -> Self {
        // SAFETY: nothing is queued.
        let raw = stream.scope(|| unsafe { interop::with_stream(&[], |raw| raw) });
        let this = Self(raw.unwrap());
        this.tell("mockBlock");
        this
    }

    fn tell(&self, probe: &str) {
        // SAFETY: the mock's signature.
        unsafe { driver::<unsafe extern "C" fn(*mut c_void) -> u32>(probe)(self.0) };
    }
}

impl Drop for FullQueue {
    fn drop(&mut self) {
        self.tell("mockUnblock");
    }
}

/// While this lives, no compile ends.
pub struct HeldCompiler(());

impl HeldCompiler {
    pub fn hold() -> Self {
        Self::tell(true);
        Self(())
    }

    fn tell(held: bool) {
        // SAFETY: the mock's signature.
        unsafe { driver::<unsafe extern "C" fn(bool) -> u32>("mockHoldCompiler")(held) };
    }
}

impl Drop for HeldCompiler {
    fn drop(&mut self) {
        Self::tell(false);
    }
}

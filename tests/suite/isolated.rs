//! Running one test on the real devices and on the mock driver, each time in a process of its own,
//! so that it has the pools, the default streams and the settings to itself.

use cuprum::Result;

use crate::child::in_child;
use crate::hang::unless_hung;
use crate::support::{on_each_device, on_each_gpu};

pub type Settings<'a> = &'a [(&'a str, &'a str)];

/// A chain is compiled in the background when it comes again, as by default.
pub const FUSE: (&str, &str) = ("CUPRUM_FUSE", "1");

/// A chain is compiled the first time.
pub const FUSE_ALWAYS: (&str, &str) = ("CUPRUM_FUSE", "always");

/// Runs `test` on the mock, which interprets the kernels. Returns what it printed, in the parent.
#[cfg(target_os = "linux")]
pub fn on_mock(settings: Settings<'_>, test: impl FnOnce() -> Result<()>) -> Option<String> {
    use crate::runtime::mock::{EXECUTE, with_mock};
    with_mock(&[&[EXECUTE, FUSE], settings].concat(), || unless_hung(test))
}

/// There is no mock on this system.
#[cfg(not(target_os = "linux"))]
pub fn on_mock(_: Settings<'_>, _: impl FnOnce() -> Result<()>) -> Option<String> {
    None
}

fn on_real_driver(settings: Settings<'_>, body: impl FnOnce()) {
    let variables = [&[FUSE], settings].concat();
    let case = format!("the real driver, {settings:?}");
    in_child(&case, |command| _ = command.envs(variables), || unless_hung(body));
}

/// Runs `test` on the mock and on each GPU.
pub fn on_mock_and_gpus(settings: Settings<'_>, test: impl Fn() -> Result<()>) {
    on_mock(settings, &test);
    on_real_driver(settings, || on_each_gpu(test));
}

/// Runs `test` on the mock and on each device.
pub fn on_mock_and_devices(settings: Settings<'_>, test: impl Fn() -> Result<()>) {
    on_mock(settings, &test);
    on_real_driver(settings, || on_each_device(test));
}

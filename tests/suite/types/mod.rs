//! Complex numbers, and the integers of 8 and 16 bits. `operations` runs every built-in on the latter.

mod complex;
mod narrow;
mod special_cases;
mod users;

use cuprum::Result;

use crate::numpy::{Cases, NumPy};
use crate::support::on_each_device;

/// Runs `test` on each device, and on the mock, which interprets the GPU's code.
fn everywhere(test: impl Fn() -> Result<()>) {
    #[cfg(target_os = "linux")]
    {
        use crate::runtime::mock::{EXECUTE, with_mock};
        if with_mock(&[EXECUTE, ("CUPRUM_ARCH", "sm_70")], &test).is_none() {
            return;
        }
    }
    on_each_device(test);
}

/// Has NumPy check what `gather` lists on each device, and on the mock.
fn everywhere_against_numpy(gather: impl Fn(&mut Cases) -> Result<()>) {
    if let Some(numpy) = NumPy::new() {
        everywhere(|| Cases::check_here(&numpy, &gather));
    }
}

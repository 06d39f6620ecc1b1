//! Where to cut an unbroken run of operations.
//!
//! Cutting a loop after a fixed number would meet another point of its body each time, and each
//! would need a kernel of its own. So a list ends early if that repeats the last cut.

use super::record::Function;

/// The operations that may wait. This bounds a kernel, the time to plan it, and how long the device
/// can stand idle while a loop goes on recording.
const MOST_RECORDS: usize = 256;

#[derive(Default)]
pub struct Cadence {
    /// A hash of the last 64 functions, which stands for a point in a loop's body.
    point: u64,
    /// The point at which a list was last too long.
    cut: u64,
    /// The list's length when it last passed that point.
    passed_at: usize,
    is_due: bool,
}

impl Cadence {
    /// Whether the list has to be started before it takes more.
    pub fn is_due(&self) -> bool {
        self.is_due
    }

    /// Notes an operation, which makes the list `len` long.
    #[inline]
    pub fn add(&mut self, function: Function, len: usize) {
        let address = std::ptr::from_ref(function.entry()).addr() as u64;
        self.point =
            (self.point << 1).wrapping_add(address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 8);
        if len == MOST_RECORDS {
            self.cut = self.point;
        }
        if self.point == self.cut {
            let period = len - std::mem::replace(&mut self.passed_at, len);
            self.is_due = len + period > MOST_RECORDS;
        }
    }

    /// Notes that the list has been started.
    pub fn restart(&mut self) {
        (self.passed_at, self.is_due) = (0, false);
    }
}

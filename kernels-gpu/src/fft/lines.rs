//! Which line a thread works on, and where that line lies.

use cuda_std::__private::Divisor32;
use cuda_std::prelude::*;
use cuda_std::tensor::opaque_word;

/// The axes before and after the transformed one, and three for the other passes of a long line.
pub const MAX_LINE_AXES: usize = 5;

/// How a block's threads are dealt to its lines.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Seating {
    /// Whether neighbouring threads take neighbouring lines, as coalescing needs where those are
    /// closer in memory than a line's points. Otherwise they take neighbouring points.
    pub across: bool,
    /// The lines of a block if so, and otherwise the threads of a line.
    pub width: Divisor32,
}

/// A thread's line within its block, and its rank among that line's threads.
#[derive(Clone, Copy, Debug)]
pub struct Seat {
    pub line: u32,
    pub rank: u32,
}

impl Seating {
    #[inline(always)]
    pub fn seat_of(&self, thread: u32) -> Seat {
        let (slow, fast) = self.width.divide(thread);
        if self.across { Seat { line: fast, rank: slow } } else { Seat { line: slow, rank: fast } }
    }

    /// This thread's. It is worked out at each call, which is cheaper than keeping it.
    #[inline(always)]
    pub fn seat(&self) -> Seat {
        self.seat_of(opaque_word(thread::thread_idx_x()))
    }
}

/// One of the axes that number the lines.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct LineAxis {
    pub len: Divisor32,
    /// A step along it moves a line's first point by so many positions along the transformed axis,
    /// and by so many bytes besides.
    pub positions: u32,
    pub bytes: i64,
}

/// Fewer than 2³¹ lines in one array.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Lines {
    pub address: u64,
    pub count: u32,
    /// Innermost first. The unused ones are the default, which moves nothing.
    pub axes: [LineAxis; MAX_LINE_AXES],
}

impl Lines {
    /// The address of a line's position 0, and the position of its first point.
    #[inline(always)]
    pub fn locate(&self, mut line: u32) -> (u64, u32) {
        if self.axes[1].len.value == 0 {
            let LineAxis { positions, bytes, .. } = self.axes[0];
            return (self.address.wrapping_add_signed(i64::from(line) * bytes), line * positions);
        }
        let (mut address, mut position) = (self.address, 0u32);
        // With constant indices the parameter is read in place; a loop would copy it to the stack.
        macro_rules! along {
            ($($axis:literal)*) => {$(
                let (outer, coordinate) = self.axes[$axis].len.divide(line);
                let axis = &self.axes[$axis];
                line = outer;
                address = address.wrapping_add_signed(i64::from(coordinate) * axis.bytes);
                position += coordinate * axis.positions;
            )*};
        }
        along!(0 1);
        if self.axes[2].len.value != 0 {
            along!(2 3 4);
        }
        _ = line;
        (address, position)
    }
}

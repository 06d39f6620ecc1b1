//! What the host tells a matmul kernel, and how it becomes tasks.

use core::marker::PhantomData;

use cuda_std::number::DType;
use cuda_std::prelude::*;
use cuda_std::tensor::wgmma::Majors;

use super::tile_grid::{TileGrid, divide};

/// A type in memory, and the type that its products are summed in.
pub trait Formats {
    type Value: Number;
    type Sum: Number;
}

/// `Value`s summed in `Sum`.
pub struct In<Value, Sum>(PhantomData<(Value, Sum)>);

impl<Value: Number, Sum: Number> Formats for In<Value, Sum> {
    type Value = Value;
    type Sum = Sum;
}

macro_rules! majors {
    ($($name:ident: $a:literal, $b:literal;)*) => {$(
        /// A letter each for A and B: `n` if it is row-major, `t` if it is column-major.
        pub struct $name;

        impl Majors for $name {
            const A_K_MAJOR: bool = $a;
            const B_K_MAJOR: bool = $b;
        }
    )*};
}

majors! {
    Nn: true, false;
    Nt: true, true;
    Tn: false, false;
    Tt: false, true;
}

/// A stack of matrices, with strides in elements. B is described by its transpose, so that both
/// operands have *lines*, along M or N, whose elements run along K.
#[repr(C)]
#[derive(Clone, Copy, Debug, DeviceCopy)]
pub struct Matrix {
    pub address: u64,
    pub batch_stride: isize,
    pub line_stride: isize,
    pub element_stride: isize,
}

impl Matrix {
    #[inline(always)]
    pub fn at<T>(&self, batch: usize, line: usize, element: usize) -> *mut T {
        let offset = batch as isize * self.batch_stride
            + line as isize * self.line_stride
            + element as isize * self.element_stride;
        (self.address as *mut T).wrapping_offset(offset)
    }
}

/// Which of an operand's matrices each of C's takes, where batches broadcast: each serves `repeats`
/// in a row, and after the last the first comes again.
#[repr(C)]
#[derive(Clone, Copy, Debug, DeviceCopy)]
pub struct Pick {
    pub repeats: usize,
    pub matrices: usize,
}

impl Pick {
    /// It divides only where it has to.
    #[inline(always)]
    fn of(&self, batch: u32) -> u32 {
        let (repeats, matrices) = (self.repeats as u32, self.matrices as u32);
        if matrices == 1 {
            0
        } else if repeats == 1 && batch < matrices {
            batch
        } else {
            divide(divide(batch, repeats).0, matrices).1
        }
    }
}

/// alpha or beta, ready for whichever type the sums have: on many cards even comparing or converting
/// an `f64` is slow.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
pub struct Scalar {
    double: f64,
    integer: i64,
    single: f32,
    is_zero: bool,
}

impl Scalar {
    pub fn new<T: Number>(value: T) -> Self {
        let double = value.cast();
        Self { double, integer: value.cast(), single: value.cast(), is_zero: double == 0.0 }
    }

    #[inline(always)]
    pub fn get<T: Number>(self) -> T {
        match T::DTYPE {
            DType::F64 => self.double.cast(),
            DType::F32 => self.single.cast(),
            _ => self.integer.cast(),
        }
    }

    #[inline(always)]
    pub fn is_zero(self) -> bool {
        self.is_zero
    }
}

#[repr(C)]
#[derive(Clone, Copy, Debug, DeviceCopy)]
pub struct Problem {
    pub a: Matrix,
    pub b: Matrix,
    /// C's lines are rows. C is never read if beta is zero.
    pub c: Matrix,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub alpha: Scalar,
    pub beta: Scalar,
    /// For A and for B.
    pub picks: [Pick; 2],
    pub batches: u32,
    /// The rows and columns of a tile.
    pub tile: [u32; 2],
    /// One matrix's tiles, and their number.
    pub tiles: TileGrid,
    pub matrix_tiles: u32,
    /// The first tiles, which each make one task. The others are too few to fill the card, so
    /// their K is split.
    pub whole_tiles: u32,
    pub split_tiles: u32,
    pub splits: u32,
    pub tasks: u32,
    /// The length of the first split and of each other, in whole stages. No split is empty. Where
    /// the first split is the longer, the blocks that get no first split share all the short ones.
    pub first_len: usize,
    pub split_len: usize,
    /// Where the splits' sums go: a tile for each of those tasks, in order.
    pub partials: u64,
    /// Whether such a tile holds fragments of 16 rows by 8 columns, each lane after lane, rather than
    /// rows. The tensor cores' `f32` sums do: a row of a fragment is too short for an efficient store.
    pub partials_in_fragments: bool,
    /// The address of the fallback flags, or 0. When one is set, the bf16x3 kernel
    /// returns at once, and the fallback kernel that is launched after it does the work.
    pub fallback_flags: u64,
}

/// One tile of C, over all of K or over one split.
#[derive(Clone, Copy)]
pub struct Task {
    pub batch: usize,
    /// The task's number among the split-K tasks, if it is one.
    pub partial: Option<u32>,
    pub row: usize,
    pub column: usize,
    pub k_start: usize,
    pub k_len: usize,
}

impl Problem {
    /// The matrices of A and of B that make one of C's.
    #[inline(always)]
    pub fn matrices(&self, batch: u32) -> [u32; 2] {
        [self.picks[0].of(batch), self.picks[1].of(batch)]
    }

    #[inline(always)]
    pub fn task(&self, number: u32, rows: usize, columns: usize) -> Task {
        let partial = number.checked_sub(self.whole_tiles);
        let (split, later) = divide(number.saturating_sub(self.whole_tiles), self.split_tiles);
        let tile = number.min(self.whole_tiles) + later;
        let (k_start, most) = match split.checked_sub(1) {
            Some(between) => (self.first_len + between as usize * self.split_len, self.split_len),
            None => (0, self.first_len),
        };
        let k_len = if partial.is_some() { most.min(self.k - k_start) } else { self.k };
        let (batch, tile) = divide(tile, self.matrix_tiles);
        let (down, across) = self.tiles.place(tile);
        let (row, column) = (down as usize * rows, across as usize * columns);
        Task { batch: batch as usize, partial, row, column, k_start, k_len }
    }

    /// The next task of the block that has this one.
    #[inline(always)]
    fn after(&self, number: u32) -> u32 {
        let (blocks, long) = (thread::grid_dim_x(), self.split_tiles);
        match number.checked_sub(self.whole_tiles) {
            Some(partial) if self.first_len > self.split_len && long < blocks => {
                if partial < long {
                    self.tasks
                } else {
                    number + blocks - long
                }
            }
            _ => number + blocks,
        }
    }

    /// This block's tasks.
    #[inline(always)]
    pub fn my_tasks(&self, rows: usize, columns: usize) -> impl Iterator<Item = Task> {
        let mut next = thread::block_idx_x();
        core::iter::from_fn(
            #[inline(always)]
            move || {
                let number = next;
                next = self.after(number);
                (number < self.tasks).then(|| self.task(number, rows, columns))
            },
        )
    }

    /// Whether a fallback flag is set, or `None` if the problem has none. A whole warp asks together.
    #[inline(always)]
    pub unsafe fn falls_back(&self) -> Option<bool> {
        // SAFETY: an earlier kernel wrote them.
        (self.fallback_flags != 0)
            .then(|| unsafe { super::bf16x3::any_flag_is_set(self.fallback_flags) })
    }
}

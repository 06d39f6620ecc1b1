use cuda_std::prelude::*;
use cuprum::{Array, Grid, launch, map, reduce};

#[kernel]
pub unsafe fn scale(x: &[f32], factor: f32, y: *mut f32) {}

#[elementwise(T = [f32, i32])]
pub fn diff<T: Number>(x: T, y: T) -> T {
    x - y
}

#[reduction(identity = 0.0, reduce = |a, b| a + b)]
pub fn total(x: f32) -> f32 {
    x
}

/// Its bounds do not say that the accumulator is `Send`.
pub trait Counted: Number {
    type Count: Copy + Default + Into<u64>;
}

impl Counted for f32 {
    type Count = u8;
}

#[reduction(T = [f32], identity = T::Count::default(), reduce = |a, _| a, finish = |n| n.into(), output = u64)]
pub fn count<T: Counted>(x: T) -> T::Count {
    T::Count::default()
}

#[forbid(unsafe_code)]
mod safe {
    #[cuda_std::elementwise]
    pub fn position(at: cuda_std::Index) -> u64 {
        at.get() as u64
    }
}

unsafe fn correct(grid: Grid, x: &Array<f32>, y: &mut Array<f32>) {
    launch(scale, grid, (x, 2.0f32, y));
    map(diff, (x, x));
    reduce(total, x, ..);
}

use cuda_std::prelude::*;
use cuda_std::row::{Row, Values};
use cuprum::{Array, Grid, launch, map, map_rows, map_rows_into};

#[rowwise]
pub fn scale(x: Row<f32>, factor: f32) -> impl Values<f32> {
    x.map(move |x| x * factor)
}

pub fn launches(x: &mut Array<f32>, bytes: &mut Array<u8>) {
    map_rows(scale, (&*bytes, 2.0)); //~ expected `(f32, f32)`, found `(u8
    map_rows(scale, &*x); //~ expected a tuple with 2 elements
    map_rows_into(scale, bytes, (&*x, 2.0)); //~ mismatched types
    map(scale, (&*x, 2.0)); //~ is not an #[elementwise] function
    unsafe { launch(scale, Grid::new(1, 7), (&*x, 2.0f32)) }; //~ is not a #[kernel]
}

pub fn aliases(x: &mut Array<f32>) {
    map_rows_into(scale, x, (&*x, 2.0)); //~ cannot borrow
}

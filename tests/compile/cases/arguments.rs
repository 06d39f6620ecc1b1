include!("accepted.rs");

#[derive(Clone, Copy)]
pub struct Loose(u8, f64);

#[kernel]
pub fn loose(value: Loose) {}

unsafe fn wrong(grid: Grid, x: &Array<f32>, y: &mut Array<f32>, whole: &Array<i32>, wide: &Array<f64>) {
    launch(scale, grid, (x, &mut *y)); //~ error
    launch(scale, grid, (x, 2.0f32, &mut *y, 1)); //~ error
    launch(scale, grid, (x, 2.0f64, &mut *y)); //~ error
    launch(scale, grid, (wide, 2.0f32, &mut *y)); //~ error
    launch(scale, grid, (x, 2.0f32, x)); //~ Writes<f32>
    launch(loose, grid, (Loose(1, 2.0),)); //~ Loose
    launch(scale, grid, x); //~ cannot be the arguments of a launch
    launch(diff, grid, (x, x)); //~ is not a #[kernel]
    map(diff, (x, whole)); //~ is not an #[elementwise] function
    map(diff, (wide, wide)); //~ is not an #[elementwise] function
    map(diff, x); //~ is not an #[elementwise] function
    reduce(total, whole, ..); //~ error
}

fn forgetful(x: &Array<f32>) {
    x.maximum(x.exp()); //~ neither an array nor a scalar
    map(|x| x + 1.0, x); //~ a closure or a plain function cannot run on a device
    map(f32::abs, x); //~ a closure or a plain function cannot run on a device
}

fn unchecked(grid: Grid, x: &Array<f32>, y: &mut Array<f32>) {
    launch(scale, grid, (x, 2.0f32, y)); //~ unsafe
}

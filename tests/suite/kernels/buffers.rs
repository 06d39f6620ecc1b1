//! Kernels that read and write types of their own.

use cuda_std::glam::{U8Vec3, Vec3, Vec3A};
use cuda_std::prelude::*;
use cuda_std::vek;

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
pub enum Shape {
    Sphere {
        centre: Vec3A,
        radius: f32,
    },
    /// All points at this depth.
    Wall(f64),
}

/// Zero is not one of its values.
#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
#[repr(u8)]
pub enum Material {
    Matte(U8Vec3) = 1,
    Mirror = 7,
}

#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
pub struct Object {
    pub visible: bool,
    pub shape: Shape,
    pub material: Material,
}

/// It looks along z, with a ray for each cell of a lattice.
#[derive(Clone, Copy, DeviceCopy)]
#[repr(C)]
pub struct Camera {
    pub corner: Vec3,
    pub step: f32,
    pub size: vek::Vec2<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
#[repr(C, align(32))]
pub enum Pixel {
    Sky,
    Hit { material: Material, distance: f32 },
}

impl Shape {
    fn distance_from(self, origin: Vec3) -> Option<f32> {
        match self {
            Shape::Wall(depth) => Some(depth as f32 - origin.z),
            Shape::Sphere { centre, radius } => {
                let offset = Vec3::from(centre) - origin;
                let inside = radius * radius - offset.truncate().length_squared();
                (inside >= 0.0).then(|| offset.z - math::sqrt(inside))
            }
        }
    }
}

#[kernel]
pub unsafe fn trace(objects: &[Object], camera: &Camera, image: *mut Pixel) {
    let at = thread::index_2d();
    if at.x >= camera.size.x || at.y >= camera.size.y {
        return;
    }
    let origin = camera.corner + Vec3::new(at.x as f32, at.y as f32, 0.0) * camera.step;
    let visible = objects.iter().filter(|object| object.visible);
    let hits = visible.filter_map(|it| Some((it.material, it.shape.distance_from(origin)?)));
    let nearest = hits.reduce(|a, b| if b.1 < a.1 { b } else { a });
    let pixel =
        nearest.map_or(Pixel::Sky, |(material, distance)| Pixel::Hit { material, distance });
    // SAFETY: `image` has a pixel for each ray.
    unsafe { *image.add((at.y * camera.size.x + at.x) as usize) = pixel }
}

/// Adds `factor` times each of `x` to `y`.
#[kernel]
pub unsafe fn wide_axpy(factor: u128, x: &[u128], y: *mut u128) {
    let i = thread::index_1d() as usize;
    if i < x.len() {
        // SAFETY: `y` is as long as `x`.
        unsafe { *y.add(i) += factor * x[i] }
    }
}

/// Aligned to more than any allocator promises.
#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
#[repr(C, align(4096))]
pub struct Page {
    pub number: u8,
    pub address: usize,
}

#[kernel]
pub unsafe fn turn_pages(from: *const Page, to: *mut Page) {
    let i = thread::index_1d() as usize;
    // SAFETY: a page on each side for each thread.
    unsafe {
        ((*to.add(i)).number, (*to.add(i)).address) = ((*from.add(i)).number + 1, to.add(i).addr())
    }
}

/// Seven bytes of its 16 are padding.
#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
#[repr(C)]
pub struct Tariff {
    pub free: bool,
    pub rate: f64,
}

/// Beyond the table, the last tariff holds.
#[elementwise(T = [f32, i32])]
pub fn charge<T: Number>(amount: T, class: u32, tariffs: &[Tariff]) -> f64 {
    let tariff = tariffs[(class as usize).min(tariffs.len() - 1)];
    if tariff.free { 0.0 } else { amount.cast::<f64>() * tariff.rate }
}

#[reduction(identity = 0, reduce = |a, b| a + b)]
pub fn count_free(class: u32, tariffs: &[Tariff]) -> u32 {
    tariffs[class as usize].free.into()
}

#[elementwise(T = [f32, u8])]
pub fn height_of<T: Number>(points: &[vek::Vec3<T>], offsets: &[T], at: Index) -> T {
    points[at.get()].y + offsets[offsets.len() - 1]
}

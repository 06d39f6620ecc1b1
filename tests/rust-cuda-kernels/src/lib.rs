//! Kernels that use only what `cuda_std` 0.2 has.

#![cfg_attr(target_os = "cuda", no_std)]
#![allow(improper_ctypes_definitions, clippy::missing_safety_doc)]

pub mod numbers;

use core::mem::MaybeUninit;

use cuda_std::prelude::*;
use cuda_std::shared::dynamic_shared_mem;
use cuda_std::{address_space, shared_array, warp};

#[kernel]
pub unsafe fn add(a: &[f32], b: &[f32], c: *mut f32) {
    let idx = thread::index_1d() as usize;
    if idx < a.len() {
        let elem = &mut *c.add(idx);
        *elem = a[idx] + b[idx];
    }
}

/// It has no `cuprum::DeviceCopy`, so only `cust` can pass it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Line {
    pub slope: f32,
    pub offset: f64,
}

#[kernel]
pub unsafe fn draw(line: Line, y: *mut f64) {
    let x = thread::index();
    *y.add(x as usize) = f64::from(line.slope * x as f32) + line.offset;
}

#[address_space(shared)]
static mut STAGE: [MaybeUninit<u32>; 64] = [MaybeUninit::uninit(); 64];

/// Passes each of 64 values to the next thread, through each kind of shared memory in turn.
#[kernel]
pub unsafe fn rotate_four_times(values: *mut u32) {
    #[address_space(shared)]
    static mut TILE: [u32; 64] = [0; 64];
    #[address_space(shared)]
    static mut STEP: usize = 0;

    let (array, dynamic) = (shared_array![u32; 64], dynamic_shared_mem::<u32>());
    let own = thread::thread_idx_x() as usize;
    if thread::first() {
        STEP = 1;
    }
    thread::sync_threads();
    let next = (own + STEP) % 64;

    *array.add(next) = *values.add(own);
    thread::sync_threads();
    *dynamic.add(next) = *array.add(own);
    thread::sync_threads();
    TILE[next] = *dynamic.add(own);
    thread::sync_threads();
    STAGE[next].write(*core::ptr::addr_of!(TILE).cast::<u32>().add(own));
    thread::sync_threads();
    *values.add(own) = STAGE[own].assume_init();
}

/// Each lane stores the number of the thread in the opposite lane of its warp.
#[kernel]
pub unsafe fn mirror_warps(out: *mut u32) {
    let (slots, own) = (shared_array![u32; 64], thread::thread_idx().x);
    assert_eq!(warp::lane_id(), own % thread::warp_size());
    cuda_std::assert_ne!(thread::block_dim().x, 0);
    *slots.add(own as usize) = own;
    warp::sync_warp(u32::MAX);
    thread::device_fence();
    *out.add(own as usize) = *slots.add((own - warp::lane_id() + 31 - warp::lane_id()) as usize);
}

#[kernel]
pub unsafe fn greet() {
    if thread::first() {
        println!("hello from {} threads", thread::block_dim_x());
    }
}

/// A module that does not import the prelude.
pub mod floats {
    use cuda_std::{kernel, GpuFloat};

    fn norm<T: GpuFloat>(x: T, y: T) -> T {
        x.hypot(y)
    }

    #[kernel]
    pub unsafe fn formulas(x: f32, out: *mut f32) {
        *out = x.mul_add(2.0, 1.0);
        *out.add(1) = (-x).abs().sqrt();
        *out.add(2) = f32::powi(x, 3);
        *out.add(3) = norm(x, 3.0);
        *out.add(4) = x.exp().ln().round();
    }
}

/// A module that imports both.
pub mod floats_with_prelude {
    use cuda_std::prelude::*;
    #[cfg(target_os = "cuda")]
    use cuda_std::GpuFloat;

    #[kernel]
    pub unsafe fn fused(x: f64, out: *mut f64) {
        *out = f64::sqrt(x).mul_add(3.0, x.floor());
    }
}

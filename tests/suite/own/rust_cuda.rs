//! A kernel crate in the style of Rust-CUDA, through Cuprum and through plain `cust`.

use cuprum::{Array, Device, Grid, launch};
use rust_cuda_kernels as kernels;

use super::has_gpu;
use crate::child::{alone, with_variables};
use crate::support::{devices, on_each_device, rust_src_was_missing, skip};

const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/rust_cuda.ptx"));

#[test]
fn threads_and_every_kind_of_shared_memory_work_sanitize() {
    cuprum::include_kernels!();
    on_each_device(|| {
        let (x, mut sum) = (Array::from_slice(&[1.0f32, 2.0])?, Array::zeros([2])?);
        let (mut values, mut mirrored) =
            (Array::from_slice(&Vec::from_iter(0..64))?, Array::zeros([64])?);
        let block = Grid::new(1, 64);
        // SAFETY: the lengths and the block that the kernels are written for.
        unsafe {
            launch(kernels::add, block, (&x, &x, &mut sum))?;
            launch(kernels::rotate_four_times, block.shared_memory(256), (&mut values,))?;
            launch(kernels::mirror_warps, block, (&mut mirrored,))?;
        }
        assert_eq!(sum.to_vec()?, [2.0, 4.0]);
        assert_eq!(values.to_vec()?, Vec::from_iter((60..64).chain(0..60)));
        assert_eq!(mirrored.to_vec()?, Vec::from_iter((0..32).rev().chain((32..64).rev())));
        Ok(())
    });
}

#[test]
fn gpu_float_has_the_float_methods() {
    cuprum::include_kernels!();
    on_each_device(|| {
        let (mut single, mut double) = (Array::zeros([5])?, Array::zeros([1])?);
        // SAFETY: the lengths that the kernels write.
        unsafe {
            launch(kernels::floats::formulas, Grid::new(1, 1), (4.0f32, &mut single))?;
            launch(kernels::floats_with_prelude::fused, Grid::new(1, 1), (6.25f64, &mut double))?;
        }
        assert_eq!(single.to_vec()?, [9.0, 2.0, 64.0, 5.0, 4.0]);
        assert_eq!(double.to_vec()?, [13.5]);
        Ok(())
    });
}

#[test]
fn atomic_floats_lose_no_term_however_small() {
    cuprum::include_kernels!();
    on_each_device(|| {
        for term in [0.25, f32::from_bits(3)] {
            let (mut singles, mut doubles) = (Array::zeros([4])?, Array::zeros([2])?);
            let arguments = (term, &mut singles, &mut doubles);
            // SAFETY: a single for each of three blocks, after the first.
            unsafe { launch(kernels::numbers::accumulate, Grid::new(3, 100), arguments)? };
            assert_eq!(singles.to_vec()?, [300.0, 100.0, 100.0, 100.0].map(|n| n * term));
            assert_eq!(doubles.to_vec()?, [-300.0, 300.0].map(|n| n * f64::from(term)));
        }
        Ok(())
    });
}

#[test]
fn special_functions_and_glam_give_the_hosts_bits() {
    cuprum::include_kernels!();
    on_each_device(|| {
        for x in [1e-30, 0.3, 0.9] {
            let mut out = Array::zeros([6])?;
            // SAFETY: the length that the kernel writes.
            unsafe { launch(kernels::numbers::special, Grid::new(1, 1), (x, &mut out))? };
            assert_eq!(out.to_vec()?, kernels::numbers::special_values(x));
        }
        Ok(())
    });
}

#[test]
fn the_prelude_prints() {
    cuprum::include_kernels!();
    let printed = with_variables(&[], || {
        on_each_device(|| {
            // SAFETY: it touches no memory.
            unsafe { launch(kernels::greet, Grid::new(2, 3), ())? };
            Device::current()?.synchronize()
        });
    });
    let Some(printed) = printed else { return };
    assert_eq!(printed.matches("hello from 3 threads\n").count(), devices().len(), "{printed}");
}

#[test]
fn the_copied_ptx_has_the_kernels_under_their_own_names() {
    if rust_src_was_missing() {
        return skip("rust-src was missing, so there is no PTX");
    }
    let add = PTX.split_once(".entry add(").unwrap().1.split_once(')').unwrap().0;
    assert_eq!(add.matches(".param .u64").count(), 5, "a slice is a pointer and a length: {add}");
    assert!(PTX.contains(".target sm_70") && PTX.contains(".entry formulas("));
}

#[test]
fn plain_cust_loads_and_launches_the_copied_ptx() {
    // `cust` sets the flags of the context that the other tests share.
    if has_gpu() {
        alone(|| with_cust().unwrap());
    }
}

fn with_cust() -> cust::error::CudaResult<()> {
    use cust::prelude::*;

    #[derive(Clone, Copy)]
    #[repr(transparent)]
    struct Line(kernels::Line);
    // SAFETY: plain numbers.
    unsafe impl cust::memory::DeviceCopy for Line {}

    let _context = cust::quick_init()?;
    let module = Module::from_ptx(PTX, &[])?;
    let stream = Stream::new(StreamFlags::NON_BLOCKING, None)?;
    let (a, b) =
        ([1.0f32, 2.0, 3.0].as_slice().as_dbuf()?, DeviceBuffer::from_slice(&[10.0f32; 3])?);
    let (sum, y) =
        (DeviceBuffer::from_slice(&[0.0f32; 3])?, DeviceBuffer::from_slice(&[0.0f64; 3])?);
    let values = DeviceBuffer::from_slice(&Vec::from_iter(0..64u32))?;
    let line = Line(kernels::Line { slope: 2.0, offset: 0.5 });

    let add = module.get_function("add")?;
    let (_, threads) = add.suggested_launch_configuration(0, 0.into())?;
    // SAFETY: the kernels' types, and the lengths and blocks that they are written for.
    unsafe {
        launch!(add<<<1, threads, 0, stream>>>(a.as_device_ptr(), a.len(), b.as_device_ptr(), b.len(), sum.as_device_ptr()))?;
        launch!(module.draw<<<1, 3, 0, stream>>>(line, y.as_device_ptr()))?;
        launch!(module.rotate_four_times<<<1, 64, 256, stream>>>(values.as_device_ptr()))?;
    }
    stream.synchronize()?;
    assert_eq!(sum.as_host_vec()?, [11.0, 12.0, 13.0]);
    assert_eq!(y.as_host_vec()?, [0.5, 2.5, 4.5]);
    assert_eq!(values.as_host_vec()?, Vec::from_iter((60..64).chain(0..60)));
    Ok(())
}

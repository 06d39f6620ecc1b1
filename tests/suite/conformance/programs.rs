//! Tests of the kernels in `cases/programs.rs`.

use std::process::Command;
use std::{env, fs};

use cuprum::{Array, Device, Graph, Grid, launch, map, reduce};
use cuprum_archive::Archive;
use cust::context::{CurrentContext, ResourceLimit};

use super::cases::programs::*;
use crate::isolated::{FUSE_ALWAYS, on_mock_and_devices, on_mock_and_gpus};
use crate::support::skip;

/// The PTX of one of these kernels. Without it, says that the running test is skipped.
fn ptx_of(kernel: &str) -> Option<String> {
    let archive = Archive::parse(include_bytes!(env!("CUPRUM_KERNEL_ARCHIVE"))).unwrap();
    if let Some(reason) = archive.unavailable() {
        skip(reason);
        return None;
    }
    Some(archive.kernel(env!("CARGO_PKG_NAME"), kernel).unwrap().expect(kernel).ptx)
}

#[test]
fn locks_made_of_cores_atomics_exclude() {
    on_mock_and_devices(&[], || {
        let mut totals = Vec::new();
        for (kind, name) in (0u32..).zip(LOCKS) {
            let (mut lock, mut total) = (Array::zeros([1])?, Array::zeros([1])?);
            let arguments = (kind, 50u32, &mut lock, &mut total);
            // SAFETY: each array has its one element.
            unsafe { launch(count_under_lock, Grid::new(100, 1), arguments)? };
            totals.push((name, total.get([0])?));
        }
        assert_eq!(totals, LOCKS.map(|name| (name, 5000)));
        Ok(())
    });
}

/// Only a GPU can lose the count above, so this reads the instructions.
#[test]
fn an_update_has_the_fences_of_its_ordering() {
    let Some(ptx) = ptx_of("each_ordering") else { return };
    let steps = ptx.lines().filter_map(|line| match line.split('.').collect::<Vec<_>>()[..] {
        ["atom", "global", update, ..] => Some(update),
        ["fence", strength, ..] => Some(strength),
        _ => None,
    });
    assert_eq!(
        Vec::from_iter(steps).join(" "),
        "add exch acq_rel max acq_rel and acq_rel or acq_rel min sc xor acq_rel"
    );
}

#[test]
fn kernels_share_a_static() {
    on_mock_and_devices(&[FUSE_ALWAYS], || {
        let (x, mut count) = (Array::from_slice(&[0u32, 1, 2, 3])?, Array::zeros([1])?);
        let mut seen = Vec::new();
        for factor in [6u32, 3] {
            // SAFETY: one thread, and the one element that it writes.
            unsafe {
                launch(set_factor, Grid::new(1, 1), (factor,))?;
                launch(count_launches, Grid::new(1, 1), (&mut count,))?;
            }
            seen.push(map(times_factor, &(&x + 1))? + 100);
            seen.push(map(from_history, &(&x + 4))? + 100);
        }
        let seen: Vec<_> = seen.iter().map(Array::to_vec).collect::<Result<_, _>>()?;
        let expected = [
            [106, 112, 118, 124],
            [109, 109, 101, 109],
            [103, 106, 109, 112],
            [109, 109, 101, 106],
        ];
        assert_eq!(seen, expected);
        assert_eq!(count.get([0])?, 2);
        Ok(())
    });
}

#[test]
fn recursion_goes_deep_fused_or_not() {
    for fusion in [FUSE_ALWAYS, ("CUPRUM_FUSE", "0")] {
        on_mock_and_devices(&[fusion], || {
            let depths = Vec::from_iter((0..500).map(|i| 500 - i));
            let found = map(nested, (&(Array::from_slice(&depths)? + 1), 7u32))?.to_vec()?;
            assert_eq!(found, Vec::from_iter(depths.iter().map(|depth| nest(depth + 1, 7))));
            Ok(())
        });
    }
}

#[test]
fn the_stack_grows_only_as_far_as_kernels_need() {
    on_mock_and_gpus(&[FUSE_ALWAYS], || {
        let limit = || CurrentContext::get_resource_limit(ResourceLimit::StackSize).unwrap();
        let x = Array::from_slice(&[4u32, 5])?;
        assert_eq!(map(wrapped, (&x.cast::<f32>()?, 3.0f32))?.to_vec()?, [1.0, 2.0]);
        assert_eq!(limit(), 1024);
        assert_eq!(map(through_pointer, &(&x + 2))?.to_vec()?, [0, 7u32.reverse_bits()]);
        assert!((2400..8192).contains(&limit()), "{}", limit());
        assert_eq!(map(nested, (&(&x + 1), 1u32))?.to_vec()?, [nest(5, 1), nest(6, 1)]);
        assert!((8192..=32768).contains(&limit()), "{}", limit());
        Ok(())
    });
}

#[test]
fn remainders_are_exact_in_fused_kernels() {
    on_mock_and_devices(&[FUSE_ALWAYS], || {
        let (x, y) = ([1.0f32, -4.0, 1e10, 3e38], [0.1f32, 2.0, 7.0, 1e-40]);
        let (dividends, divisors) = (Array::from_slice(&x)?, Array::from_slice(&y)?);
        let (graph, found) = Graph::capture(|| Ok(map(wrapped, (&dividends, &divisors))? * 2.0))?;
        graph.launch()?;
        assert_eq!(graph.kernel_count(), 1, "{}", graph.explain());
        let bits = Vec::from_iter(found.to_vec()?.into_iter().map(f32::to_bits));
        assert_eq!(bits, [0, 1, 2, 3].map(|i| (x[i] % y[i] * 2.0).to_bits()));

        let largest = x.map(|x| largest_remainder::call(-x)).into_iter().fold(0.0, f64::max);
        assert_eq!(reduce(largest_remainder, &-&dividends, ..)?.to_vec()?, [largest % 0.75]);
        Ok(())
    });
}

#[test]
fn a_gpu_has_the_target_features_of_rust_cuda() {
    on_mock_and_devices(&[], || {
        let mut found = Array::zeros([3])?;
        // SAFETY: one thread, and the three elements that it writes.
        unsafe { launch(target_features, Grid::new(1, 1), (&mut found,))? };
        let on_gpu = u32::from(!Device::current()?.is_cpu());
        assert_eq!(found.to_vec()?, [on_gpu, on_gpu, 0]);
        Ok(())
    });
}

/// The mock reads PTX more leniently than a driver.
#[test]
fn what_the_builder_rewrites_assembles() {
    let ptxas = env::var_os("CUPRUM_CUDA_BIN")
        .map(std::path::PathBuf::from)
        .unwrap_or_default()
        .join("ptxas");
    if Command::new(&ptxas).arg("--version").output().is_err() {
        return skip("ptxas is neither in CUPRUM_CUDA_BIN nor on PATH");
    }
    let folder = tempfile::tempdir().unwrap();
    for kernel in ["atomic_cases", "float_cases", "set_factor"] {
        let Some(ptx) = ptx_of(kernel) else { return };
        fs::write(folder.path().join("in.ptx"), ptx).unwrap();
        let mut command = Command::new(&ptxas);
        let output =
            command.current_dir(&folder).args(["-O0", "-arch=sm_75", "in.ptx"]).output().unwrap();
        assert!(output.status.success(), "{kernel}: {}", String::from_utf8_lossy(&output.stderr));
    }
}

//! Hopper's matmul. The mock computes no product, but checks each launch and tensor map.

use cuprum::{Array, Device, Gemm, Graph, Number, Precision, Result, Stream, bf16, f16, s};

use super::{EXECUTE, calls, launches, with_mock};

/// A stack of matrices whose lines are aligned, and longer than the matrix needs.
fn operand<T: Number>([batches, rows, columns]: [usize; 3], transposed: bool) -> Result<Array<T>> {
    let (lines, len) = if transposed { (columns, rows) } else { (rows, columns) };
    let stack =
        Array::empty([batches, lines, len.next_multiple_of(8)])?.slice(s![.., .., ..len])?;
    stack.permute(if transposed { [0, 2, 1] } else { [0, 1, 2] })
}

/// Launches each kernel of the family for `T` in each transposition, whole and with K split.
fn launch_each<T: Number>(family: &str, precision: Precision) -> Result<()> {
    // Whole tiles, ragged ones in a batch that shares B, and less than one box.
    for [batches, m, n, k] in [[1, 256, 512, 256], [3, 203, 301, 333], [1, 5, 9, 7]] {
        for (layout, splits) in (0..4).flat_map(|layout| [(layout, 1), (layout, 3)]) {
            let a = operand::<T>([batches, m, k], layout & 1 != 0)?;
            let b = operand::<T>([1, k, n], layout & 2 != 0)?;
            let gemm = Gemm::new().precision(precision);
            let mut kernels = gemm.__with_each_kernel::<T>(&Device::current()?, splits);
            kernels.retain(|(kernel, _)| kernel.starts_with(family));
            assert!(!kernels.is_empty(), "there is no {family} for {}", T::DTYPE);
            for (kernel, gemm) in kernels {
                let counts = || [launches(family), calls("cuLaunchKernelEx"), calls("tensor map")];
                let before = counts();
                gemm.apply(&a, &b)?;
                Stream::current()?.synchronize()?;
                let [ran, early, maps] = [0, 1, 2].map(|i| counts()[i] - before[i]);
                // Each operand has two maps, and C may have one.
                assert!(
                    ran == 1 && early >= 1 && (4..=5).contains(&maps),
                    "{kernel}, {batches}x{m}x{n}x{k}, layout {layout}: {ran} ran, {early} early, {maps} maps"
                );
            }
        }
    }
    Ok(())
}

#[test]
fn the_driver_accepts_every_kernel_in_every_transposition() {
    with_mock(&[], || {
        launch_each::<f16>("matmul_half_", Precision::Full)?;
        launch_each::<bf16>("matmul_half_", Precision::Full)?;
        launch_each::<f32>("matmul_bf16x3_", Precision::Full)?;
        launch_each::<f32>("matmul_tf32_", Precision::Tf32)?;
        launch_each::<f64>("matmul_dmma_", Precision::Full)
    });
}

#[test]
fn only_hopper_starts_kernels_early() {
    for (arch, expected) in [("sm_90a", [0, 1, 1]), ("sm_80", [1, 0, 0])] {
        with_mock(&[("CUPRUM_ARCH", arch)], || {
            let x = Array::<f32>::ones([8])?;
            Stream::current()?.synchronize()?;
            let _graph = Graph::capture(|| cuprum::unfused(|| (&x + 1.0).exp()))?;
            let found = ["cuLaunchKernel", "cuLaunchKernelEx", "programmatic edge"].map(calls);
            assert_eq!(found, expected);
            Ok(())
        });
    }
}

#[test]
fn a_graph_lets_each_product_start_while_the_one_before_ends() {
    with_mock(&[], || {
        let a = operand::<bf16>([1, 512, 512], false)?;
        let (graph, _power) = Graph::capture(|| a.matmul(&a)?.matmul(&a)?.matmul(&a))?;
        assert_eq!((graph.kernel_count(), calls("programmatic edge")), (3, 2));
        graph.launch()?;
        graph.launch()?;
        Stream::current()?.synchronize()?;
        assert_eq!(launches("matmul_half_"), 6);
        Ok(())
    });
}

#[test]
fn a_graph_keeps_the_memory_in_its_tensor_maps_alive() {
    with_mock(&[EXECUTE], || {
        let (graph, ()) = Graph::capture(|| {
            let a = operand::<bf16>([1, 512, 512], false)?;
            a.matmul(&a).map(drop)
        })?;
        Device::current()?.trim_memory()?;
        graph.launch()?;
        Stream::current()?.synchronize()?;
        assert_eq!((launches("matmul_half_"), calls("tensor map")), (1, 5));
        assert_eq!(calls("skipped kernel"), 1);
        Ok(())
    });
}

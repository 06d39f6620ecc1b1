//! What becomes one kernel, and what `Graph::explain` says where a chain is cut.

use cuprum::{Array, Device, Graph, Result, f16, map, reduce, s};

use super::chains::{black_scholes, layer_norm, pipeline};
use crate::isolated::{on_mock_and_devices, on_mock_and_gpus};
use crate::kernels::functions;

/// Captures and launches `body`, which must record so many operations and run so many kernels.
#[track_caller]
fn fuses<R>(
    [recorded, kernels]: [usize; 2],
    body: impl FnOnce() -> Result<R>,
) -> Result<(R, String)> {
    let (graph, result) = Graph::capture(body)?;
    let explanation = graph.explain();
    assert_eq!([graph.node_count(), graph.kernel_count()], [recorded, kernels], "{explanation}");
    graph.launch().map(|()| (result, explanation))
}

/// Small whole numbers, whose sums and products are exact.
fn numbers(len: usize) -> Result<(Array<f32>, Vec<f32>)> {
    let values: Vec<_> = (0..len).map(|i| (i * 7 % 11) as f32).collect();
    Ok((Array::from_slice(&values)?, values))
}

#[test]
fn a_chain_crosses_types_casts_and_broadcasts() {
    on_mock_and_devices(&[], || {
        let (x, values) = numbers(600)?;
        let (y, explanation) = fuses([3, 1], || Ok(pipeline(&x, &x, &x)))?;
        assert!(y.to_vec()?.into_iter().eq(values.iter().map(|x| 2.0 * x * x - x)));
        assert!(
            ["add", "mul", "sub"].iter().all(|name| explanation.contains(name)),
            "{explanation}"
        );

        let (matrix, row) = (x.reshape([200, 3])?, Array::from_slice(&[1i64, 2, 3])?);
        let (y, _) = fuses([6, 1], || {
            let doubled = (matrix.cast::<f16>()? * f16::from_f32(2.0)).cast::<i64>()?;
            matrix.gt(4.0)?.select(doubled + &row, -1)
        })?;
        let expected = |(i, &x): (i64, &f32)| if x > 4.0 { 2 * x as i64 + i % 3 + 1 } else { -1 };
        assert!(y.to_vec()?.into_iter().eq((0..).zip(&values).map(expected)));
        Ok(())
    });
}

#[test]
fn shifted_slices_of_a_temporary_join_the_chain() {
    on_mock_and_devices(&[], || {
        let (x, values) = numbers(600)?;
        let (y, _) = fuses([3, 1], || {
            let doubled = &x * 2.0;
            Ok(doubled.slice(s![2..])? - doubled.slice(s![..-2])? + x.slice(s![1..599])?)
        })?;
        let expected = values.windows(3).map(|near| 2.0 * (near[2] - near[0]) + near[1]);
        assert!(y.to_vec()?.into_iter().eq(expected));
        Ok(())
    });
}

#[test]
fn one_kernel_has_several_outputs_and_writes_in_place() {
    on_mock_and_devices(&[], || {
        let (mut x, values) = numbers(600)?;
        let ((square, above), _) = fuses([4, 1], || {
            let square = &x * &x;
            x += &square;
            x *= 3.0;
            Ok((square, x.gt(50.0)?))
        })?;
        let updated: Vec<_> = values.iter().map(|x| 3.0 * (x + x * x)).collect();
        assert!(square.to_vec()?.into_iter().eq(values.iter().map(|x| x * x)));
        assert!(above.to_vec()?.into_iter().eq(updated.iter().map(|&x| x > 50.0)));
        assert_eq!(x.to_vec()?, updated);

        // A textbook's example, whose prices the approximation meets within a cent.
        let [spot, strike, years] = [100.0, 100.0, 1.0].map(|value| Array::full([50], value));
        let (spot, strike, years) = (spot?, strike?, years?);
        let ([call, put], _) = fuses([32, 1], || black_scholes(&spot, &strike, &years))?;
        assert!(
            call.allclose(12.82, 0.0, 0.02)? && put.allclose(10.84, 0.0, 0.02)?,
            "{call} {put}"
        );
        Ok(())
    });
}

#[test]
fn a_users_functions_fuse_like_the_built_in_ones() {
    on_mock_and_devices(&[], || {
        let (x, values) = numbers(600)?;
        let (y, explanation) = fuses([3, 1], || Ok(map(functions::diff, (&(&x * &x), &x))? + 1.0))?;
        assert!(y.to_vec()?.into_iter().eq(values.iter().map(|x| x * x - x + 1.0)));
        assert!(explanation.contains("diff"), "{explanation}");
        Ok(())
    });
}

#[test]
fn an_axis_of_three_joins_the_chain_around_it() {
    on_mock_and_devices(&[], || {
        let (x, values) = numbers(600)?;
        let points = x.reshape([200, 3])?;
        let (lengths, _) = fuses([3, 1], || (&points * &points).sum_axis(1)?.sqrt())?;
        let length = |point: &[f32]| point.iter().map(|x| x * x).sum::<f32>().sqrt();
        assert!(lengths.to_vec()?.into_iter().eq(values.chunks(3).map(length)));
        Ok(())
    });
}

#[test]
fn a_write_that_overlaps_a_shifted_read_is_cut() {
    on_mock_and_devices(&[], || {
        let (x, values) = numbers(600)?;
        let ((), explanation) =
            fuses([3, 2], || x.slice(s![1..])?.assign(x.slice(s![..-1])? * 2.0 + 1.0))?;
        assert!(explanation.contains("a write overlaps a read"), "{explanation}");
        let shifted = values[..599].iter().map(|x| x * 2.0 + 1.0);
        assert!(x.to_vec()?.into_iter().eq([values[0]].into_iter().chain(shifted)));
        Ok(())
    });
}

#[test]
fn a_chain_runs_inside_the_reduction_that_follows_it() {
    on_mock_and_gpus(&[], || {
        let (x, values) = numbers(600)?;
        let expected: f32 = values.iter().map(|x| (x - 1.0) * (x - 1.0)).sum();
        let (built_in, _) = fuses([3, 1], || {
            let shifted = &x - 1.0;
            (&shifted * &shifted).sum()
        })?;
        let (own, _) = fuses([2, 1], || reduce(functions::sum_of_squares, &(&x - 1.0), ..))?;
        assert_eq!([built_in.item()?, own.item()?], [expected; 2]);
        Ok(())
    });
}

#[test]
fn softmax_and_layer_norm_are_one_pass_over_each_row() {
    const COLUMNS: usize = 500;
    on_mock_and_gpus(&[], || {
        let ((x, values), (gain, gains)) = (numbers(6 * COLUMNS)?, numbers(COLUMNS)?);
        let x = x.reshape([6, COLUMNS])?;
        let shares = fuses([6, 1], || x.softmax(1))?.0.to_vec()?;
        let normed = fuses([9, 1], || layer_norm(&x, &gain, &gain))?.0.to_vec()?;
        for (i, row) in values.chunks(COLUMNS).enumerate() {
            let sum = |term: &dyn Fn(f64) -> f64| row.iter().map(|&x| term(x.into())).sum::<f64>();
            let (total, mean) = (sum(&f64::exp), sum(&|x| x) / COLUMNS as f64);
            let deviation = (sum(&|x| (x - mean).powi(2)) / COLUMNS as f64 + 1e-5).sqrt();
            for (j, (&x, &gain)) in row.iter().zip(&gains).enumerate() {
                let [x, gain, share, normed] =
                    [x, gain, shares[i * COLUMNS + j], normed[i * COLUMNS + j]].map(f64::from);
                assert!((share * total / x.exp() - 1.0).abs() < 1e-5, "at {i}, {j}");
                assert!(
                    (normed - ((x - mean) / deviation + 1.0) * gain).abs() < 1e-4,
                    "at {i}, {j}"
                );
            }
        }
        Ok(())
    });
}

#[test]
fn clearings_count_as_recorded_whatever_becomes_of_them() {
    on_mock_and_devices(&[], || {
        let (x, _) = numbers(600)?;
        // Unfused, the temporary is cleared before half of it is written. Fused, it never exists.
        fuses([3, 1], || {
            let mut half = Array::<f32>::empty([1200])?.slice(s![..600])?;
            half.assign(&x).map(|()| half + 1.0)
        })?;
        // Unfused, it is written whole. Fused, only the part that is read is, after a clearing.
        let (graph, _y) = Graph::capture(|| {
            let mut half = (&x * 2.0).slice(s![..300])?;
            half.assign(1.0).and_then(|()| map(functions::add_reversed, (&half, &half)))
        })?;
        assert_eq!(graph.node_count(), 3, "{}", graph.explain());
        Ok(())
    });
}

#[test]
fn the_cpu_stores_what_it_would_compute_many_times() {
    Device::cpu()
        .scope(|| {
            let (x, _) = numbers(8000)?;
            // In one loop, each element would take the exponentials of its whole row.
            let rows = x.reshape([1000, 8])?;
            let (graph, _shares) = Graph::capture(|| rows.softmax(1))?;
            assert!(graph.explain().contains("computed many times"), "{}", graph.explain());

            // In one loop, the first difference would be taken twenty times.
            let difference = |y: Array<f32>, _| y.slice(s![1..])?.try_sub(y.slice(s![..-1])?);
            let (graph, _y) = Graph::capture(|| (0..20).try_fold(x.clone(), difference))?;
            assert!(graph.kernel_count() >= 10, "{}", graph.explain());
            graph.launch()
        })
        .unwrap();
}

#[test]
fn a_large_operation_with_no_vectors_gets_a_kernel_of_its_own() {
    const PIXELS: usize = 350_000;
    on_mock_and_gpus(&[], || {
        let is_specialised = |graph: &Graph| graph.to_dot().contains("fused");
        let values = Vec::from_iter((0..3 * PIXELS).map(|i| (i % 251) as u8));
        let image = Array::from_slice(&values)?.reshape([PIXELS, 3])?;

        let (graph, sums) = Graph::capture(|| image.sum_axis(1))?;
        graph.launch()?;
        let expected =
            values.chunks(3).map(|pixel| pixel.iter().map(|&it| u64::from(it)).sum::<u64>());
        assert!(is_specialised(&graph) && sums.to_vec()?.into_iter().eq(expected));

        let (graph, planes) = Graph::capture(|| image.t().copy())?;
        graph.launch()?;
        let expected = (0..3).flat_map(|channel| values[channel..].iter().step_by(3));
        assert!(is_specialised(&graph) && planes.to_vec()?.iter().eq(expected));

        let small = image.slice(s![..1000, ..])?;
        assert!(!is_specialised(&Graph::capture(|| small.sum_axis(1))?.0));
        assert!(!is_specialised(&Graph::capture(|| image.try_add(1))?.0));
        Ok(())
    });
}

#[test]
fn the_cpu_streams_outputs_that_no_cache_holds() {
    // Neither the last run nor the second output is aligned.
    const LEN: usize = (1 << 22) + 37;
    let test = || {
        let x = Array::<i64>::arange(LEN)?;
        let shifted = Array::<i64>::zeros([LEN + 1])?;
        let (graph, tripled) = Graph::capture(|| {
            let tripled = &x * 3;
            shifted.slice(s![1..])?.assign(&tripled - &x + 1).map(|()| tripled)
        })?;
        assert_eq!(graph.kernel_count(), 1);
        graph.launch()?;
        assert!(tripled.to_vec()?.into_iter().eq((0..LEN as i64).map(|i| 3 * i)));
        let expected = (0..=LEN as i64).map(|i| (2 * i - 1).max(0));
        assert!(shifted.to_vec()?.into_iter().eq(expected));
        Result::<()>::Ok(())
    };
    Device::cpu().scope(test).unwrap();
}

#[test]
fn the_last_of_two_stores_wins_though_its_value_was_computed_first() {
    on_mock_and_devices(&[], || {
        let (a, mut x) = (Array::from_slice(&[1.0f32, 2.0])?, Array::<f32>::empty([2])?);
        fuses([4, 1], || {
            // A user's function might panic, so its result is stored although nobody reads it.
            x.assign(map(functions::pipeline, (&a.copy()?, &a, 5.0))?)?;
            x.assign(&a)
        })?;
        assert_eq!(x.to_vec()?, [1.0, 2.0]);
        Ok(())
    });
}

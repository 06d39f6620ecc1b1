//! What blocks tell each other must start afresh in each launch of a graph.

use std::collections::BTreeSet;

use cuprum::{Array, Graph};

use crate::support::on_each_device;

#[test]
fn sanitize_a_graph_sorts_selects_and_counts_anew() {
    const LEN: usize = 8300;
    on_each_device(|| {
        let mut x = Array::<i32>::zeros([LEN])?;
        let (graph, (sorted, (top, _), median, [few, many], is_in)) = Graph::capture(|| {
            let counts = [x.histogram(4, 0.0, 200.0)?, x.histogram(9000, 0.0, 9000.0)?];
            let top = x.top_k(3, 0)?;
            let is_in = x.is_in(&top.0)?.sum()?;
            Ok((x.sort(0)?, top, x.median()?, counts, is_in))
        })?;
        // One pass, and then two: a launch that kept the last one's counts would go wrong.
        for (seed, end) in [(1, 200), (2, 9000)] {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut values: Vec<_> = (0..LEN).map(|_| rng.i32(0..end)).collect();
            x.copy_from_slice(&values)?;
            graph.launch()?;

            values.sort_unstable();
            let below = |limit: i32| values.partition_point(|&value| value < limit) as u64;
            assert!(sorted.to_vec()? == values);
            assert!(top.to_vec()?.iter().eq(values.iter().rev().take(3)));
            assert_eq!(median.item()?, f64::from(values[LEN / 2 - 1] + values[LEN / 2]) / 2.0);
            let ends = [0, 50, 100, 150, 201].map(below);
            assert_eq!(few.to_vec()?, Vec::from_iter(ends.windows(2).map(|it| it[1] - it[0])));
            assert!(
                many.to_vec()?.into_iter().eq((0..9000).map(|bin| below(bin + 1) - below(bin)))
            );
            assert_eq!(is_in.item()? as u64, LEN as u64 - below(values[LEN - 3]));
        }
        let part = x.slice(cuprum::s![..1027])?;
        assert!(part.unique()?.to_vec()?.into_iter().eq(BTreeSet::from_iter(part.to_vec()?)));
        Ok(())
    });
}

/// A sort counts its input and then reads it again. Were it to change between, the counts would send
/// elements past the end.
#[test]
fn another_threads_writes_come_before_a_sort_or_after_it() {
    on_each_device(|| {
        let x = Array::<u32>::zeros([20_000])?;
        std::thread::scope(|scope| {
            let mut written = x.clone();
            scope.spawn(move || {
                (0..200).try_for_each(|i| {
                    written.assign(i * 0x0101_0101)?;
                    written.device().synchronize()
                })
            });
            for _ in 0..20 {
                let sorted = x.sort(0)?.to_vec()?;
                assert!(sorted.iter().all(|&value| value == sorted[0]));
            }
            Ok(())
        })
    });
}

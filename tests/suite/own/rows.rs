//! Safe functions of rows, against sequential code.

use cuprum::ndarray::{ArrayD, Axis};
use cuprum::{
    Array, Device, Element, ErrorKind, Float, Graph, Result, Rowwise, bf16, map_rows,
    map_rows_into, s,
};
use fastrand::Rng;

use super::blocks::tree_sum;
use super::has_gpu;
use crate::child::in_child;
use crate::kernels::rows::{self as kernels, compose, stray_by};
use crate::refusal::assert_fails;
use crate::support::{flat, on_each_device, random_view};

everywhere! {
    softmax_is_right_for_each_type,
    any_view_joins_in_order,
    floats_are_added_in_the_documented_order,
    a_row_can_give_one_element,
    the_output_may_be_a_view_or_an_input,
    threads_may_join_one_type_at_different_places,
}

/// On both sides of each change in how a GPU takes a row.
const LENGTHS: [usize; 20] = [
    0, 1, 3, 16, 17, 33, 64, 100, 256, 257, 512, 513, 1000, 1024, 4099, 8192, 8193, 9000, 16_384,
    17_001,
];

/// Enough to leave a block part empty, and to misalign rows of odd length.
fn row_count(len: usize) -> usize {
    (1500 / len.max(1)).clamp(2, 131)
}

fn rows_of<T: Copy>(array: &ArrayD<T>) -> Vec<Vec<T>> {
    array.lanes(Axis(array.ndim() - 1)).into_iter().map(|row| row.to_vec()).collect()
}

fn check_softmax<T: Float>(tolerance: f64) -> Result<()>
where
    kernels::row_softmax: Rowwise<(T,), T>,
{
    let mut rng = Rng::with_seed(1);
    for len in [0, 1, 33, 128, 1000, 4096, 8200] {
        let (x, host) =
            random_view(&mut rng, &[3, len], |rng| (rng.f32() * 8.0 + 90.0).cast::<T>())?;
        let found = map_rows(kernels::row_softmax, &x)?;
        assert_eq!(found.shape(), x.shape());
        let expected = rows_of(&host).into_iter().flat_map(|row| {
            let sum: f64 = row.iter().map(|x| x.cast::<f64>().exp()).sum();
            row.into_iter().map(move |x| x.cast::<f64>().exp() / sum)
        });
        for (found, expected) in found.to_vec()?.into_iter().zip(expected) {
            assert!((found.cast::<f64>() / expected - 1.0).abs() < tolerance, "{found} in {len}");
        }
        let on_cpu = map_rows(kernels::row_softmax, &x.to(&Device::cpu())?)?;
        assert_eq!(found.to_vec()?, on_cpu.to_vec()?, "rows of {len}");
    }
    Ok(())
}

fn softmax_is_right_for_each_type() -> Result<()> {
    check_softmax::<f32>(1e-6)?;
    check_softmax::<bf16>(4e-3)
}

fn chain(x: &[u8], y: &[u32]) -> Vec<u64> {
    let step = |state: &mut _, (x, &y)| Some(std::mem::replace(state, compose(*state, (x | 1, y))));
    let before = Vec::from_iter(x.iter().zip(y).scan((3, 5), step));
    let total = before.iter().copied().fold((7, 11), compose);
    let pack = |(factor, term): (u8, u32)| u64::from(factor) << 8 | u64::from(term);
    (0..).zip(before).map(|(i, before)| i << 32 | pack(total) << 16 | pack(before)).collect()
}

fn any_view_joins_in_order() -> Result<()> {
    let mut rng = Rng::with_seed(2);
    let plain = LENGTHS.map(|len| [vec![row_count(len), len], vec![row_count(len), len]]);
    let broadcast = [
        [vec![70], vec![70]],
        [vec![0, 5], vec![5]],
        [vec![3, 1, 40], vec![4, 40]],
        [vec![5, 1], vec![2, 1, 600]],
        [vec![], vec![2, 9]],
        [vec![2, 1, 2, 1, 2, 1, 2, 5], vec![3, 1, 2, 1, 3, 1, 5]],
    ];
    for [left, right] in plain.into_iter().chain(broadcast) {
        let (x, host_x) = random_view(&mut rng, &left, |rng| rng.u8(..))?;
        let (y, host_y) = random_view(&mut rng, &right, |rng| rng.u32(..256))?;
        let found = map_rows(kernels::chained, (&x, &y))?;
        let shape = (&host_x.mapv(u32::from) + &host_y).shape().to_vec();
        assert_eq!(found.shape(), shape);
        let xs = rows_of(&host_x.broadcast(&*shape).unwrap().to_owned());
        let ys = rows_of(&host_y.broadcast(&*shape).unwrap().to_owned());
        let expected = Vec::from_iter(xs.iter().zip(&ys).flat_map(|(x, y)| chain(x, y)));
        assert!(found.to_vec()? == expected, "{left:?} and {right:?}");
    }
    Ok(())
}

/// Whole runs of 512 from left to right, then a tree of this run's whole packets, then the rest.
fn running_sum(row: &[f32]) -> Vec<f32> {
    let packets = Vec::from_iter(row.chunks(4).map(|packet| packet.iter().sum::<f32>()));
    let mut sums = Vec::new();
    let mut base = 0.0;
    for (run, packets) in row.chunks(512).zip(packets.chunks(128)) {
        for (i, packet) in run.chunks(4).enumerate() {
            let before = if i == 0 { base } else { base + tree_sum(&packets[..i]) };
            sums.extend((0..packet.len()).map(|end| before + packet[..=end].iter().sum::<f32>()));
        }
        base += tree_sum(packets);
    }
    sums
}

fn floats_are_added_in_the_documented_order() -> Result<()> {
    let mut rng = Rng::with_seed(3);
    for len in LENGTHS {
        let values = Vec::from_iter((0..row_count(len) * len).map(|_| rng.f32() - 0.4));
        let x = Array::from_slice(&values)?.reshape([row_count(len), len])?;
        let expected = Vec::from_iter(values.chunks(len.max(1)).flat_map(running_sum));
        assert!(map_rows(kernels::running_sum, &x)?.to_vec()? == expected, "rows of {len}");
    }
    Ok(())
}

fn a_row_can_give_one_element() -> Result<()> {
    let mut rng = Rng::with_seed(4);
    for len in [0, 1, 30, 300, 700, 8300] {
        let (x, host) = random_view(&mut rng, &[2, 3, len], |rng| f64::from(rng.i8(..)))?;
        let (labels, host_labels) =
            random_view(&mut rng, &[3, 1], |rng| rng.u32(..len.max(1) as u32))?;
        // No longer than the row, so a closure that ran past its end would panic.
        let weights = Vec::from_iter((0..len).map(|_| f64::from(rng.i8(..))));
        let expected = |labels: &[u32]| {
            Vec::from_iter(rows_of(&host).iter().enumerate().map(|(number, row)| {
                let dot: f64 = row.iter().zip(&weights).map(|(x, weight)| x * weight).sum();
                dot + row.get(labels[number % 3] as usize).unwrap_or(&0.0) + number as f64
            }))
        };
        let table = Array::from_slice(&weights)?;
        let found = map_rows(kernels::score, (&x, &labels, &table))?;
        assert_eq!((found.shape(), found.to_vec()?), (&[2, 3][..], expected(&flat(&host_labels))));
        let mut out = Array::zeros([3, 2])?.t();
        map_rows_into(kernels::score, &mut out, (&x, 0, &table))?;
        assert_eq!(out.to_vec()?, expected(&[0; 3]));
    }
    Ok(())
}

fn the_output_may_be_a_view_or_an_input() -> Result<()> {
    let counting = |len: usize| (1..=len).map(|i| i as f32);
    let whole = Array::<f32>::ones([3, 1001])?;
    // Each element of the output is the next one of the input.
    let (x, mut out) = (whole.slice(s![..2, ..1000])?, whole.slice(s![..2, 1..])?);
    map_rows_into(kernels::running_sum, &mut out, &x)?;
    let row = Vec::from_iter([1.0].into_iter().chain(counting(1000)));
    assert_eq!(whole.to_vec()?, [&row[..], &row, &[1.0; 1001]].concat());

    let whole = Array::<f32>::zeros([6, 3])?;
    map_rows_into(
        kernels::running_sum,
        &mut whole.slice(s![..;-2, 1..])?.t(),
        &Array::ones([2, 3])?,
    )?;
    let pairs = counting(3).rev().flat_map(|sum| [0.0, 0.0, 0.0, 0.0, sum, sum]);
    assert_eq!(whole.to_vec()?, Vec::from_iter(pairs));
    Ok(())
}

#[test]
fn a_graph_replays_it_on_new_values() {
    on_each_device(|| {
        let mut x = Array::<f32>::zeros([3, 2])?;
        let (graph, sums) = Graph::capture(|| map_rows(kernels::running_sum, &(&x + 1.0).t()))?;
        for scale in [1.0, 10.0] {
            x.copy_from_slice(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0].map(|x| x * scale - 1.0))?;
            graph.launch()?;
            assert_eq!(sums.to_vec()?, [1.0, 4.0, 9.0, 2.0, 6.0, 12.0].map(|x| x * scale));
        }
        Ok(())
    });
}

#[test]
fn wrong_arguments_are_named() {
    use ErrorKind::{InvalidInput, Shape};
    on_each_device(|| {
        let (x, weights) = (Array::<f64>::zeros([2, 3])?, Array::<f64>::zeros([6])?);
        let score = |x, labels: &[usize], weights| {
            map_rows(kernels::score, (x, &Array::<u32>::zeros(labels)?, weights))
        };
        assert_fails(
            score(&x, &[2], &weights),
            Shape,
            &["`score`", "argument 2", "[2]", "length 1"],
        );
        assert_fails(score(&x, &[3, 1], &weights), Shape, &["`score`", "[2, 3]", "[3, 1]"]);
        let (point, strided) = (Array::zeros([])?, weights.slice(s![..;2])?);
        assert_fails(score(&point, &[], &weights), Shape, &["`score`", "no axes"]);
        assert_fails(score(&x, &[], &strided), InvalidInput, &["`score`", "contiguous"]);
        let scalar = map_rows(kernels::score, (1.0, 0, &weights));
        assert_fails(scalar, InvalidInput, &["`score`", "argument 1", "scalar"]);
        let into = |mut out| map_rows_into(kernels::score, &mut out, (&x, 0, &weights));
        assert_fails(into(Array::zeros([2, 3])?), Shape, &["`score`", "[2]", "[2, 3]"]);
        assert_fails(into(point.broadcast_to([2])?), InvalidInput, &["`score`", "broadcast"]);
        Ok(())
    });
}

#[test]
fn a_panic_is_a_fault_that_leaves_nothing_unwritten() -> Result<()> {
    Device::cpu().scope(|| {
        let (x, weights) = (Array::<f64>::ones([64, 3])?, Array::<f64>::ones([3])?);
        let outcome = map_rows(kernels::score, (&x, 3, &weights));
        assert_fails(outcome, ErrorKind::Fault, &["`score`", "kernels/rows.rs", "index 3", "of 3"]);

        drop(Array::full([64], 9.0f64)?.to_vec()?);
        let mut out = Array::empty([64])?;
        let outcome = map_rows_into(kernels::score, &mut out, (&x, 0, &weights.slice(s![..2])?));
        assert_fails(outcome, ErrorKind::Fault, &["score", "index out of bounds"]);
        assert_eq!(out.to_vec()?, [0.0; 64]);
        Ok(())
    })
}

#[test]
fn the_cpu_has_no_threads_or_shared_memory_in_a_row() -> Result<()> {
    Device::cpu().scope(|| {
        for what in 0..4 {
            let outcome = map_rows(kernels::trespass, &Array::from_slice(&[what])?);
            assert_fails(outcome, ErrorKind::Fault, &["trespass", "only inside", "#[rowwise]"]);
        }
        Ok(())
    })
}

/// Lengths, and the first element of the threads that stray: within a warp, and by whole warps.
const STRAYS: [(u32, u32); 4] = [(64, 8), (1024, 40), (1024, 512), (9000, 512)];

fn stray(how: u32, (len, first): (u32, u32)) -> Result<u32> {
    map_rows(kernels::stray, (&Array::from_slice(&Vec::from_iter(0..len))?, how, first))?.item()
}

fn threads_may_join_one_type_at_different_places() -> Result<()> {
    for case in STRAYS {
        assert_eq!(stray(stray_by::NOTHING, case)?, case.0 - 1);
        // On a GPU the strays add 1 to their values, and the first thread does not take it off.
        let added = u32::from(!Device::current()?.is_cpu());
        assert_eq!(stray(stray_by::ANOTHER_PLACE, case)?, case.0 - 1 + added);
    }
    Ok(())
}

fn divergences() -> impl Iterator<Item = (u32, (u32, u32))> {
    let ways = [stray_by::RETURNING, stray_by::ANOTHER_TYPE, stray_by::STAYING];
    ways.into_iter().flat_map(|how| STRAYS.map(|case| (how, case)))
}

/// The mock would report a race, a deadlock or a read of unwritten memory instead of the trap.
#[cfg(target_os = "linux")]
#[test]
fn threads_that_diverge_trap_on_the_mock() {
    use crate::runtime::mock::{EXECUTE, with_mock};
    for (how, case) in divergences() {
        with_mock(&[EXECUTE, ("CASE", &format!("{how} {case:?}"))], || {
            stray(stray_by::NOTHING, case)?;
            assert_fails(stray(how, case), ErrorKind::Fault, &["panic"]);
            Ok(())
        });
    }
}

#[test]
fn threads_that_diverge_are_a_fault_on_a_gpu() {
    if !has_gpu() {
        return;
    }
    for (how, case) in divergences() {
        let test = || Device::cuda(0).unwrap().scope(|| stray(how, case));
        in_child(
            &format!("{how} {case:?}"),
            |_| (),
            || {
                assert_fails(test(), ErrorKind::Fault, &["panic"]);
            },
        );
    }
}

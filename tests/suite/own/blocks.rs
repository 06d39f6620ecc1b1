//! The building blocks of warps and blocks, against sequential code.

use cuprum::{Array, Device, ErrorKind, Grid, Result, launch};
use fastrand::Rng;

use crate::kernels::blocks::{self as kernels, Digest, ITEMS, SORT_THREADS};
use crate::refusal::assert_fails;
use crate::support::on_each_device;

everywhere! {
    blocks_of_any_shape_join_in_order,
    warps_join_the_lanes_of_any_mask,
    ranks_are_those_of_a_stable_sort,
    a_block_sorts_by_any_bits,
    shuffles_keep_to_their_segments,
    reductions_and_votes_keep_to_their_masks,
    matches_compare_every_bit_within_their_masks,
}

const SHAPES: [[usize; 3]; 8] =
    [[1, 1, 1], [7, 1, 1], [32, 1, 1], [33, 1, 1], [5, 3, 5], [3, 32, 1], [1, 2, 63], [16, 8, 8]];

const MASKS: [u32; 7] = [u32::MAX, 1, 1 << 31, 0xffff, 0x5555_5555, 0x8001_0ff0, 0x7fff_fffe];

fn lanes_of(mask: u32) -> impl Iterator<Item = usize> + Clone {
    (0..32).filter(move |lane| mask >> lane & 1 == 1)
}

fn digest(values: impl IntoIterator<Item = u32>) -> u64 {
    values.into_iter().map(Digest::of).reduce(Digest::then).unwrap().bits()
}

/// The sum of a balanced tree, whose left half is the largest power of two that leaves a right one.
pub(super) fn tree_sum(values: &[f32]) -> f32 {
    if let [only] = values {
        return *only;
    }
    let (left, right) = values.split_at(values.len().next_power_of_two() / 2);
    tree_sum(left) + tree_sum(right)
}

fn blocks_of_any_shape_join_in_order() -> Result<()> {
    let mut rng = Rng::with_seed(1);
    for shape in SHAPES {
        let threads: usize = shape.iter().product();
        let rounds = if threads < 1000 { 3 } else { 1 };
        let values = Vec::from_iter((0..rounds * threads).map(|_| rng.u32(..)));
        let (input, mut out) = (Array::from_slice(&values)?, Array::zeros([values.len(), 6])?);
        // SAFETY: whole tiles, and six results for each value.
        unsafe { launch(kernels::block_scans, Grid::new(1, shape), (&input, &mut out))? };
        for (i, found) in out.to_vec()?.chunks(6).enumerate() {
            let tile = &values[i - i % threads..][..threads];
            let floats = Vec::from_iter(tile.iter().map(|&value| value as f32));
            let expected = [
                digest(tile.iter().copied()),
                digest(tile[..=i % threads].iter().copied()),
                digest(tile.iter().copied()),
                digest([7].iter().chain(&values[..i]).copied()),
                digest([tile[tile[0] as usize % threads]]),
                digest([floats.chunks(32).map(tree_sum).sum::<f32>().to_bits()]),
            ];
            assert_eq!(found, expected, "value {i} in blocks of {shape:?}");
        }
    }
    Ok(())
}

fn warps_join_the_lanes_of_any_mask() -> Result<()> {
    let mut rng = Rng::with_seed(2);
    let values = Vec::from_iter((0..32).map(|_| rng.u32(..)));
    let masks = Vec::from_iter(MASKS.into_iter().chain((0..20).map(|_| rng.u32(..))));
    let mut out = Array::zeros([masks.len(), 32, 4])?;
    let arguments = (&Array::from_slice(&values)?, &Array::from_slice(&masks)?, &mut out);
    // SAFETY: one warp, and four results for each lane and mask.
    unsafe { launch(kernels::warp_scans, Grid::new(1, 32), arguments)? };
    for (i, found) in out.to_vec()?.chunks(4).enumerate() {
        let (mask, lane) = (masks[i / 32], i % 32);
        let mask = if mask >> lane & 1 == 1 { mask } else { !mask };
        let below = |end| lanes_of(mask).filter(move |&other| other < end).map(|it| values[it]);
        let expected = [
            digest(below(32)),
            digest(below(lane + 1)),
            digest([7].into_iter().chain(below(lane))),
            digest(below(32).take(1)),
        ];
        assert_eq!(found, expected, "lane {lane} of {mask:#x}");
    }
    Ok(())
}

fn ranks_are_those_of_a_stable_sort() -> Result<()> {
    let mut rng = Rng::with_seed(3);
    for (shape, bits) in SHAPES.into_iter().zip([3, 8, 0, 1, 9, 8, 4, 2]) {
        let threads: usize = shape.iter().product();
        let keys = Vec::from_iter((0..threads * ITEMS).map(|_| rng.u32(..) & rng.u32(..)));
        let (mut ranks, mut firsts) = (Array::zeros([keys.len()])?, Array::zeros([keys.len()])?);
        let grid = Grid::new(1, shape).shared_memory((4 << bits) * threads.div_ceil(32));
        let arguments = (&Array::from_slice(&keys)?, bits, &mut ranks, &mut firsts);
        // SAFETY: the items of each thread, and the counters of each warp.
        unsafe { launch(kernels::rank, grid, arguments)? };

        let digit = |i: usize| keys[i] % (1 << bits);
        let mut order = Vec::from_iter(0..keys.len());
        order.sort_by_key(|&i| digit(i));
        let (ranks, firsts) = (ranks.to_vec()?, firsts.to_vec()?);
        for (place, &i) in order.iter().enumerate() {
            let first = order.partition_point(|&other| digit(other) < digit(i));
            assert_eq!([ranks[i], firsts[i]], [place as u32, first as u32], "{i} in {shape:?}");
        }
    }
    Ok(())
}

fn a_block_sorts_by_any_bits() -> Result<()> {
    let mut rng = Rng::with_seed(4);
    for bits in [0, 5, 19, 64] {
        let keys = Vec::from_iter((0..SORT_THREADS * ITEMS).map(|_| rng.u64(..) << rng.u32(..40)));
        let mut order = Array::zeros([keys.len()])?;
        let arguments = (&Array::from_slice(&keys)?, bits, &mut order);
        // SAFETY: the kernel's block, and the items of each thread.
        unsafe { launch(kernels::argsort, Grid::new(1, SORT_THREADS), arguments)? };
        let mut expected = Vec::from_iter(0..keys.len() as u32);
        expected.sort_by_key(|&i| u128::from(keys[i as usize]) % (1 << bits));
        assert_eq!(order.to_vec()?, expected, "{bits} bits");
    }
    Ok(())
}

fn shuffles_keep_to_their_segments() -> Result<()> {
    let cases = [(1, 32), (5, 8), (0, 4), (3, 1), (16, 16), (31, 32), (33, 2)];
    for (mask, (operand, width)) in
        cases.map(|case| (u32::MAX, case)).into_iter().chain([(0x00ff_ff00, (3, 8))])
    {
        let mut out = Array::zeros([32, 4])?;
        let arguments = (mask, operand as u32, width as u32, &mut out);
        // SAFETY: one warp, and four results for each lane.
        unsafe { launch(kernels::shuffles, Grid::new(1, 32), arguments)? };
        let (out, operand) = (out.to_vec()?, operand % 32);
        for lane in lanes_of(mask) {
            let from = |source: usize, in_range: bool| match in_range {
                true => 2 * source as u64 + 1,
                false => 2 * lane as u64,
            };
            let expected = [
                from(lane.wrapping_sub(operand), lane % width >= operand),
                from(lane + operand, lane % width + operand < width),
                from(lane ^ operand, (lane ^ operand) / width <= lane / width),
                from(lane / width * width + operand % width, true),
            ];
            assert_eq!(out[4 * lane..][..4], expected, "lane {lane}, {operand} in {width}");
        }
    }
    Ok(())
}

fn reductions_and_votes_keep_to_their_masks() -> Result<()> {
    let mut rng = Rng::with_seed(5);
    // A full mask is also how a part-full warp is usually written.
    for (mask, threads) in MASKS.map(|mask| (mask, 32)).into_iter().chain([(u32::MAX, 21)]) {
        let values = Vec::from_iter((0..32).map(|_| rng.u32(..) | rng.u32(..)));
        let mut out = Array::zeros([32, 9])?;
        let arguments = (mask, &Array::from_slice(&values)?, &mut out);
        // SAFETY: one warp, and nine results for each lane.
        unsafe { launch(kernels::tallies, Grid::new(1, threads), arguments)? };

        let lanes = lanes_of(mask).filter(|&lane| lane < threads);
        let fold = |join: fn(u32, u32) -> u32| {
            u64::from(lanes.clone().map(|lane| values[lane]).reduce(join).unwrap())
        };
        let both = |join| fold(join) << 32 | fold(join);
        let expected = [
            both(u32::wrapping_add),
            fold(|a, b| (a as i32).min(b as i32) as u32) << 32 | fold(u32::min),
            fold(|a, b| (a as i32).max(b as i32) as u32) << 32 | fold(u32::max),
            both(|a, b| a & b),
            both(|a, b| a | b),
            both(|a, b| a ^ b),
            fold(|a, b| a & b) & 1,
            fold(|a, b| a | b) & 1,
            lanes.clone().map(|lane| u64::from(values[lane] & 1) << lane).sum(),
        ];
        let out = out.to_vec()?;
        lanes.for_each(|lane| assert_eq!(out[9 * lane..][..9], expected, "{lane} of {mask:#x}"));
    }
    Ok(())
}

fn matches_compare_every_bit_within_their_masks() -> Result<()> {
    let mut rng = Rng::with_seed(6);
    for (mask, varied) in MASKS.into_iter().zip([0x101, 1, 3, 3 << 62, 0, 1 << 40 | 1, 1]) {
        let values = Vec::from_iter((0..32).map(|_| rng.u64(..) & varied));
        let mut out = Array::zeros([32, 4])?;
        let arguments = (mask, &Array::from_slice(&values)?, &mut out);
        // SAFETY: one warp, and four results for each lane.
        unsafe { launch(kernels::matches, Grid::new(1, 32), arguments)? };
        let out = out.to_vec()?;
        for lane in lanes_of(mask) {
            let any = |bits: u64| -> u64 {
                let agrees = |&other: &usize| (values[other] ^ values[lane]) & bits == 0;
                lanes_of(mask).filter(agrees).map(|other| 1 << other).sum()
            };
            let all = |bits| if any(bits) == mask.into() { mask.into() } else { 0 };
            let expected = [any(0xff), any(u64::MAX), all(u32::MAX.into()), all(u64::MAX)];
            assert_eq!(out[4 * lane..][..4], expected, "lane {lane} of {mask:#x}");
        }
    }
    Ok(())
}

#[test]
fn the_active_lanes_are_in_the_same_branch() {
    on_each_device(|| {
        let mut out = Array::zeros([50, 3])?;
        // SAFETY: three results for each thread.
        unsafe { launch(kernels::active, Grid::new(1, 50), (&mut out,))? };
        for (thread, found) in out.to_vec()?.chunks(3).enumerate() {
            let present: u64 = if thread < 32 { u32::MAX.into() } else { (1 << 18) - 1 };
            let branch = if thread % 32 % 3 == 0 { present & 0x4924_9249 } else { 0 };
            assert_eq!(found[1], found[0].count_ones().into());
            // A GPU may gather fewer.
            for (found, most) in [(found[0], branch), (found[2], present)] {
                let least = if out.device().is_cpu() { most } else { most & 1 << (thread % 32) };
                assert!(found & least == least && found & !most == 0, "{found:#x} in {thread}");
            }
        }
        Ok(())
    });
}

#[test]
fn the_cpu_reports_a_wrong_width_or_block() -> Result<()> {
    Device::cpu().scope(|| {
        let (keys, mut order) = (Array::zeros([1000])?, Array::zeros([1000])?);
        // SAFETY: the CPU checks the block.
        let outcome = unsafe { launch(kernels::argsort, Grid::new(1, 64), (&keys, 8, &mut order)) };
        assert_fails(outcome, ErrorKind::Fault, &["blocks of 96", "[64, 1, 1]", "blocks.rs"]);
        let arguments = (u32::MAX, 1, 12, &mut Array::zeros([32, 4])?);
        // SAFETY: one warp, and four results for each lane.
        let outcome = unsafe { launch(kernels::shuffles, Grid::new(1, 32), arguments) };
        assert_fails(outcome, ErrorKind::Fault, &["power of two", "12"]);
        Ok(())
    })
}

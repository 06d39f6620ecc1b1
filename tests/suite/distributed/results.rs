//! What the collectives compute, against ndarray. Every rank draws all ranks' data from one seed.

use cuprum::ndarray::{self, ArrayD, Axis};
use cuprum::{Array, Communicator, Complex, Device, Graph, Result, Stream, s};
use fastrand::Rng;

use super::on_cpu;
use crate::support::{flat, on_each_device, random_shape, random_view};

/// This rank's random view, and every rank's elements.
fn views(
    world: &Communicator,
    rng: &mut Rng,
    shape: &[usize],
) -> Result<(Array<i32>, Vec<ArrayD<i32>>)> {
    let all = (0..world.size()).map(|_| random_view(rng, shape, |rng| rng.i32(-9..10)));
    let (mut arrays, hosts): (Vec<_>, Vec<_>) = all.collect::<Result<_>>()?;
    Ok((arrays.swap_remove(world.rank()), hosts))
}

fn folded(hosts: &[ArrayD<i32>], combine: fn(i32, i32) -> i32) -> ArrayD<i32> {
    let join = |all: ArrayD<i32>, next: &ArrayD<i32>| {
        ndarray::Zip::from(&all).and(next).map_collect(|a, b| combine(*a, *b))
    };
    hosts[1..].iter().fold(hosts[0].clone(), join)
}

pub fn collectives_of_views(world: &Communicator, rounds: u64) -> Result<()> {
    type Reduction = (fn(&Communicator, &mut Array<i32>) -> Result<()>, fn(i32, i32) -> i32);
    let reductions: [Reduction; 4] = [
        (Communicator::all_sum, i32::wrapping_add),
        (Communicator::all_prod, i32::wrapping_mul),
        (Communicator::all_min, i32::min),
        (Communicator::all_max, i32::max),
    ];
    let (rank, size) = (world.rank(), world.size());
    for seed in 0..rounds {
        let rng = &mut Rng::with_seed(seed);
        let shape = if seed == 1 { vec![2, 0] } else { random_shape(rng, 3, 600) };
        for (call, combine) in reductions {
            let (mut x, hosts) = views(world, rng, &shape)?;
            call(world, &mut x)?;
            assert_eq!(x.to_vec()?, flat(&folded(&hosts, combine)), "seed {seed}");
        }

        let (mut x, hosts) = views(world, rng, &shape)?;
        let all = world.all_gather(&x)?;
        assert_eq!(all.shape(), [&[size], &shape[..]].concat());
        assert_eq!(all.to_vec()?, Vec::from_iter(hosts.iter().flat_map(flat)), "seed {seed}");
        let root = rng.usize(..size);
        world.broadcast(&mut x, root)?;
        assert_eq!(x.to_vec()?, flat(&hosts[root]), "seed {seed}");

        let (x, hosts) = views(world, rng, all.shape())?;
        let (part, sum) = (world.reduce_scatter_sum(&x)?, folded(&hosts, i32::wrapping_add));
        assert_eq!(part.shape(), shape);
        assert_eq!(part.to_vec()?, flat(&sum.index_axis_move(Axis(0), rank)), "seed {seed}");

        // All to all, with the rank itself, into the very rows that are being sent.
        world.group(|group| {
            for (peer, mut row) in x.unstack(0)?.into_iter().enumerate() {
                group.send(&row, peer);
                group.receive(&mut row, peer);
            }
            Ok(())
        })?;
        let rows = hosts.into_iter().flat_map(|host| flat(&host.index_axis_move(Axis(0), rank)));
        assert_eq!(x.to_vec()?, Vec::from_iter(rows), "seed {seed}");
    }
    Ok(())
}

/// Types for which NCCL has no arithmetic.
pub fn rare_types(world: &Communicator) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    let mut wrapping = Array::from_slice(&[30_000i16, -(rank as i16)])?;
    let mut least = wrapping.copy()?;
    let part = world.reduce_scatter_sum(&wrapping.broadcast_to([size, 2])?)?;
    world.all_sum(&mut wrapping)?;
    world.all_min(&mut least)?;
    let sums = [30_000i16.wrapping_mul(size as i16), -(0..size as i16).sum::<i16>()];
    assert_eq!([wrapping.to_vec()?, part.to_vec()?], [sums; 2]);
    assert_eq!(least.to_vec()?, [30_000, 1 - size as i16]);

    let mut all = Array::from_slice(&[true, rank == 0, false])?;
    let mut any = all.copy()?;
    world.all_min(&mut all).and(world.all_max(&mut any))?;
    assert_eq!([all.to_vec()?, any.to_vec()?], [[true, size == 1, false], [true, true, false]]);

    world.broadcast(&mut any, 0)?;
    assert_eq!(world.all_gather(&any)?.to_vec()?, [true, true, false].repeat(size));
    world.group(|group| {
        group.send(&any, (rank + 1) % size);
        group.receive(&mut all, (rank + size - 1) % size);
        Ok(())
    })?;
    assert_eq!(all.to_vec()?, [true, true, false]);

    let number = |rank: usize| Complex::new(rank as f64, 2.0);
    let [mut sum, mut product] = [Array::full([], number(rank))?, Array::full([], number(rank))?];
    world.all_sum(&mut sum).and(world.all_prod(&mut product))?;
    assert_eq!(sum.item()?, (0..size).map(number).sum());
    assert_eq!(product.item()?, (0..size).map(number).product());
    Ok(())
}

pub fn replays(world: &Communicator) -> Result<()> {
    let (rank, size, side) = (world.rank() as i32, world.size() as i32, Stream::new()?);
    let mut x = Array::<i32>::zeros([3])?;
    let (graph, (total, all)) = Graph::capture(|| {
        let mut sum = &x * 2;
        side.scope(|| world.all_sum(&mut sum))?;
        world.barrier()?;
        Ok((&sum + &x, world.all_gather(&x.slice(s![1])?)?))
    })?;
    assert!(size == 1 || graph.explain().contains("all_sum"), "{}", graph.explain());
    for round in 1..4 {
        x.assign(round * rank)?;
        graph.launch()?;
        world.barrier()?;
        assert_eq!(total.to_vec()?, [round * (size * (size - 1) + rank); 3]);
        assert_eq!(all.to_vec()?, Vec::from_iter((0..size).map(|rank| round * rank)));
    }
    Ok(())
}

#[test]
fn collectives_take_any_view() {
    for size in [2, 3, 5] {
        on_cpu(size, |world| collectives_of_views(world, 12));
    }
}

#[test]
fn every_kind_of_element_is_combined() {
    on_cpu(3, rare_types);
}

#[test]
fn graphs_replay_collectives() {
    on_cpu(3, replays);
}

#[test]
fn without_a_launcher_the_world_has_one_rank_sanitize() {
    on_each_device(|| {
        let world = Communicator::from_env()?;
        assert_eq!((world.rank(), world.size(), world.device()), (0, 1, Device::current()?));
        collectives_of_views(&world, 3).and(rare_types(&world)).and(replays(&world))
    });
}

#[test]
fn floats_are_summed_in_the_order_of_the_ranks() {
    on_cpu(3, |world| {
        let mut x = Array::from_slice(&[[1e8f32, 1.0, -1e8][world.rank()], f32::NAN])?;
        world.all_sum(&mut x)?;
        assert_eq!(x.get([0])?, 0.0);
        Ok(())
    });
}

#[test]
fn messages_pair_up_in_order() {
    on_cpu(2, |world| {
        if world.rank() == 0 {
            world.send(&Array::from_slice(&[7u8])?, 1)?;
            return world.group(|group| {
                group.send(&Array::from_slice(&[1, 2, 3])?, 1);
                group.send(&Array::from_slice(&[0.5f32])?, 1);
                group.send(&Array::from_slice(&[8, 9])?, 1);
                Ok(())
            });
        }
        let (mut byte, mut half) = (Array::<u8>::empty([1])?, Array::<f32>::empty([1])?);
        let x = Array::<i32>::empty([5])?;
        world.receive(&mut byte, 0)?;
        world.group(|group| {
            group.receive(&mut x.slice(s![..3])?, 0);
            group.receive(&mut half, 0);
            group.receive(&mut x.slice(s![2..4])?, 0);
            Ok(())
        })?;
        assert_eq!((byte.item()?, half.item()?, x.to_vec()?), (7, 0.5, vec![1, 2, 8, 9, 0]));
        Ok(())
    });
}

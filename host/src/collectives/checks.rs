//! Each collective against the host's arithmetic. Every rank can work out what the others hold.
//!
//! A check makes all its calls even after a wrong result, so that the ranks stay in step.

use cuprum::{
    AnyElement, Array, Communicator, Complex, Element, ErrorKind, Graph, Result, Stream, bf16, f16,
};

/// Says whether this rank's results were right.
type Check = fn(&Communicator) -> Result<bool>;

pub const ALL: [(&str, Check); 21] = [
    ("all_sum of f32", |world| reduces::<f32>(world, SUM, Communicator::all_sum)),
    ("all_sum of bf16", |world| reduces::<bf16>(world, SUM, Communicator::all_sum)),
    ("all_sum of i16", |world| reduces::<i16>(world, SUM, Communicator::all_sum)),
    ("all_prod of i64", |world| reduces::<i64>(world, PRODUCT, Communicator::all_prod)),
    ("all_prod of f16", |world| reduces::<f16>(world, PRODUCT, Communicator::all_prod)),
    ("all_min of f64", |world| reduces::<f64>(world, MIN, Communicator::all_min)),
    ("all_max of i8", |world| reduces::<i8>(world, MAX, Communicator::all_max)),
    ("all_min and all_max of bool", booleans),
    ("all_sum and all_prod of complex numbers", complex),
    ("all_sum of a view", view),
    ("all_sum of mapped memory", mapped),
    ("empty arrays", empty),
    ("broadcast", broadcast),
    ("all_gather", all_gather),
    ("reduce_scatter_sum", reduce_scatter),
    ("send and receive", pairs),
    ("a group of sends and receives", ring),
    ("fused work on other streams", streams),
    ("a graph's replays", graph),
    ("the checked mode", checked),
    ("barrier", |world| world.barrier().map(|()| true)),
];

/// Odd, so that no rank's share is aligned.
const LEN: usize = 1031;

/// A value that changes nothing, and the operation.
type Fold = (f64, fn(f64, f64) -> f64);

const SUM: Fold = (0.0, |a, b| a + b);
const PRODUCT: Fold = (1.0, |a, b| a * b);
const MIN: Fold = (5.0, f64::min);
const MAX: Fold = (0.0, f64::max);

/// A rank's elements. At most three ranks have a say in each, which keeps any type's results exact.
fn values(world: &Communicator, rank: usize, neutral: f64) -> Vec<f64> {
    let has_say = |at: usize| (rank + at) % world.size() < 3;
    let value = |at| if has_say(at) { ((rank + at / 3) % 4 + 1) as f64 } else { neutral };
    (0..LEN).map(value).collect()
}

fn own(world: &Communicator, neutral: f64) -> Result<Array<f64>> {
    Array::from_slice(&values(world, world.rank(), neutral))
}

fn folded(world: &Communicator, (neutral, combine): Fold) -> Vec<f64> {
    let join = |all: Vec<f64>, rank| {
        all.into_iter().zip(values(world, rank, neutral)).map(|(a, b)| combine(a, b)).collect()
    };
    (0..world.size()).fold(vec![neutral; LEN], join)
}

fn scaled(values: Vec<f64>, factor: f64) -> Vec<f64> {
    values.into_iter().map(|value| value * factor).collect()
}

fn reduces<T: Element>(
    world: &Communicator,
    fold: Fold,
    call: fn(&Communicator, &mut Array<T>) -> Result<()>,
) -> Result<bool> {
    let mut x = own(world, fold.0)?.cast::<T>()?;
    call(world, &mut x)?;
    Ok(x.cast::<f64>()?.to_vec()? == folded(world, fold))
}

fn booleans(world: &Communicator) -> Result<bool> {
    let mut all = Array::from_slice(&[true, world.rank() == 0, false])?;
    let mut any = all.copy()?;
    world.all_min(&mut all)?;
    world.all_max(&mut any)?;
    Ok(all.to_vec()? == [true, world.size() == 1, false] && any.to_vec()? == [true, true, false])
}

fn complex(world: &Communicator) -> Result<bool> {
    let (i, size) = (Complex::new(0.0f32, 1.0), world.size());
    let mut sum = Array::from_slice(&[i, Complex::new(-1.0, 0.0)])?;
    let mut product = sum.copy()?;
    world.all_sum(&mut sum)?;
    world.all_prod(&mut product)?;
    let powers = [i, i * i].map(|base| base.powu(size as u32));
    Ok(sum.to_vec()? == [i, i * i].map(|z| z * size as f32) && product.to_vec()? == powers)
}

fn view(world: &Communicator) -> Result<bool> {
    let table = own(world, 0.0)?.insert_axis(1)?.broadcast_to([LEN, 2])?.copy()?;
    let mut columns = table.unstack(1)?;
    world.all_sum(&mut columns[1])?;
    let is_spared = columns[0].to_vec()? == values(world, world.rank(), 0.0);
    Ok(is_spared && columns[1].to_vec()? == folded(world, SUM))
}

fn mapped(world: &Communicator) -> Result<bool> {
    let mut x = Array::<f64>::mapped([LEN])?;
    x.host_mut()?.copy_from_slice(&values(world, world.rank(), 0.0));
    world.all_sum(&mut x)?;
    Ok(*x.host()? == folded(world, SUM))
}

fn empty(world: &Communicator) -> Result<bool> {
    let mut x = Array::<f64>::zeros([0, 3])?;
    world.all_sum(&mut x)?;
    world.broadcast(&mut x, 0)?;
    let all = world.all_gather(&x)?;
    Ok(world.reduce_scatter_sum(&all)?.shape() == [0, 3])
}

fn broadcast(world: &Communicator) -> Result<bool> {
    let (mut x, root) = (own(world, 0.0)?, world.size() - 1);
    world.broadcast(&mut x, root)?;
    Ok(x.to_vec()? == values(world, root, 0.0))
}

fn all_gather(world: &Communicator) -> Result<bool> {
    let expected = Vec::from_iter((0..world.size()).flat_map(|rank| values(world, rank, 0.0)));
    Ok(world.all_gather(&own(world, 0.0)?)?.to_vec()? == expected)
}

fn reduce_scatter(world: &Communicator) -> Result<bool> {
    let factors = Array::<f64>::arange(world.size())?.try_add(1.0)?.insert_axis(1)?;
    let part = world.reduce_scatter_sum(&factors.try_mul(own(world, 0.0)?)?)?;
    Ok(part.to_vec()? == scaled(folded(world, SUM), world.rank() as f64 + 1.0))
}

/// Each even rank sends to the next one.
fn pairs(world: &Communicator) -> Result<bool> {
    let (rank, mut x) = (world.rank(), own(world, 0.0)?);
    match rank % 2 {
        0 if rank + 1 < world.size() => world.send(&x, rank + 1)?,
        0 => {}
        _ => world.receive(&mut x, rank - 1)?,
    }
    Ok(x.to_vec()? == values(world, rank - rank % 2, 0.0))
}

/// Replaces `x` by the former rank's.
fn pass_on<T: AnyElement>(world: &Communicator, x: &mut Array<T>) -> Result<()> {
    world.group(|group| {
        group.send(x, (world.rank() + 1) % world.size());
        group.receive(x, former(world));
        Ok(())
    })
}

fn former(world: &Communicator) -> usize {
    (world.rank() + world.size() - 1) % world.size()
}

fn ring(world: &Communicator) -> Result<bool> {
    let mut x = own(world, 0.0)?;
    pass_on(world, &mut x)?;
    Ok(x.to_vec()? == values(world, former(world), 0.0))
}

fn streams(world: &Communicator) -> Result<bool> {
    let (x, side) = (own(world, 0.0)?, Stream::with_priority(1)?);
    let (mut doubled, mut tripled) = (x.try_add(&x)?, x.try_add(&x)?.try_add(&x)?);
    side.scope(|| world.all_sum(&mut doubled))?;
    world.all_sum(&mut tripled)?;
    let total = Stream::new()?.scope(|| doubled.try_add(&tripled)?.try_mul(2.0))?;
    Ok(total.to_vec()? == scaled(folded(world, SUM), 10.0))
}

/// A graph with two branches, and a plain call between its launches.
fn graph(world: &Communicator) -> Result<bool> {
    let (mut x, side) = (own(world, 0.0)?, Stream::new()?);
    let (graph, (total, passed)) = Graph::capture(|| {
        let mut sum = x.try_mul(2.0)?;
        side.scope(|| world.all_sum(&mut sum))?;
        let mut passed = x.copy()?;
        pass_on(world, &mut passed)?;
        Ok((sum.try_mul(0.5)?, passed))
    })?;
    let mut right = true;
    for factor in [1.0, 2.0, 4.0] {
        graph.launch()?;
        right &= broadcast(world)?;
        right &= total.to_vec()? == scaled(folded(world, SUM), factor);
        right &= passed.to_vec()? == scaled(values(world, former(world), 0.0), factor);
        x.try_mul_assign(2.0)?;
    }
    Ok(right)
}

fn checked(world: &Communicator) -> Result<bool> {
    world.set_checked(true);
    let mut x = Array::<f64>::zeros([if world.rank() == 0 { 2 } else { 3 }])?;
    let is_refused = match world.all_sum(&mut x) {
        Err(cause) if cause.kind() == ErrorKind::InvalidInput => true,
        other => other.map(|()| false)?,
    };
    let still_works = ring(world)? & graph(world)?;
    world.set_checked(false);
    Ok(still_works && is_refused == (world.size() > 1))
}

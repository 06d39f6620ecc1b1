//! Conjugate gradients on a grid whose rows are split among ranks, which exchange their edge rows.
//!
//! `cargo run --example distributed-cg` runs four ranks as threads on the CPU. For a process on each
//! GPU, build it and start it with `torchrun --no-python`, `mpirun` or `srun`.

use std::error::Error;
use std::ops::Range;

use cuprum::{Array, Communicator, Device, Graph, Result, s};

const SIDE: usize = 250;
const TOLERANCE: f64 = 1e-10;

/// The matrix is the five-point Laplacian with this diagonal: one implicit step of the heat equation.
const DIAGONAL: f64 = 4.5;

/// Asking for the residual waits for the device, so it is done only this often.
const BATCH: usize = 10;

fn own_rows(world: &Communicator) -> Range<usize> {
    SIDE * world.rank() / world.size()..SIDE * (world.rank() + 1) / world.size()
}

/// The dot product of two grids, of which each rank has its rows.
fn dot(world: &Communicator, a: &Array<f64>, b: &Array<f64>) -> Result<Array<f64>> {
    let mut total = (a * b).sum()?;
    world.all_sum(&mut total)?;
    Ok(total)
}

/// The matrix times the inside of `padded`. Its first and last rows, the halo, get the neighbours' edges.
fn apply(world: &Communicator, padded: &Array<f64>) -> Result<Array<f64>> {
    let (rank, rows) = (world.rank(), own_rows(world).len());
    world.group(|group| {
        if rank > 0 {
            group.send(&padded.slice(s![1, ..])?, rank - 1);
            group.receive(&mut padded.slice(s![0, ..])?, rank - 1);
        }
        if rank + 1 < world.size() {
            group.send(&padded.slice(s![-2, ..])?, rank + 1);
            group.receive(&mut padded.slice(s![-1, ..])?, rank + 1);
        }
        Ok(())
    })?;
    let vertical = padded.slice(s![..rows, 1..=SIDE])? + padded.slice(s![2.., 1..=SIDE])?;
    let horizontal = padded.slice(s![1..=rows, ..SIDE])? + padded.slice(s![1..=rows, 2..])?;
    Ok(inside(padded)? * DIAGONAL - vertical - horizontal)
}

fn inside(padded: &Array<f64>) -> Result<Array<f64>> {
    let (rows, columns) = (padded.shape()[0], padded.shape()[1]);
    padded.slice(s![1..rows - 1, 1..columns - 1])
}

/// Returns this rank's rows of the solution, and the number of iterations.
fn solve(world: &Communicator) -> Result<(Array<f64>, usize)> {
    let rows = own_rows(world);
    let mut residual =
        Array::random_normal([SIDE, SIDE], 1)?.slice(s![rows.clone(), ..])?.copy()?;
    let mut x = Array::zeros(residual.shape())?;
    let padded = Array::zeros([rows.len() + 2, SIDE + 2])?;
    let mut direction = inside(&padded)?;
    direction.assign(&residual)?;
    let mut squared = dot(world, &residual, &residual)?;
    let enough = squared.item()? * TOLERANCE * TOLERANCE;

    // One launch has the halo exchange, both sums over the ranks, and the arithmetic between them.
    let (iteration, ()) = Graph::capture(|| {
        let image = apply(world, &padded)?;
        let step = &squared / dot(world, &direction, &image)?;
        x += &step * &direction;
        residual -= &step * &image;
        let next = dot(world, &residual, &residual)?;
        direction *= &next / &squared;
        direction += &residual;
        squared.assign(&next)
    })?;

    // All ranks get the same bits of a sum, so they stop together.
    let mut iterations = 0;
    while squared.item()? > enough && iterations < SIDE {
        (0..BATCH).try_for_each(|_| iteration.launch())?;
        iterations += BATCH;
    }
    Ok((x, iterations))
}

/// Solves it together and alone, and returns whether the two agree.
fn compare(world: &Communicator) -> Result<bool> {
    let (x, iterations) = solve(world)?;
    let (alone, _) = Communicator::on_threads(&[world.device()], solve)?.remove(0);
    let difference = &x - alone.slice(s![own_rows(world), ..])?;
    let error = dot(world, &difference, &difference)?.item()?.sqrt() / alone.norm()?.item()?;
    let agrees = error < 1e-9 && iterations < SIDE;
    // Only this shows that no rank has given up on the way.
    world.barrier()?;
    if world.rank() == 0 {
        let (ranks, device) = (world.size(), world.device());
        println!("{SIDE} x {SIDE} unknowns on {ranks} ranks, the first on {device}");
        println!("{error:.1e} from the answer of one rank, after {iterations} iterations");
        println!("Validation {}", if agrees { "PASSED" } else { "FAILED" });
    }
    Ok(agrees)
}

fn main() -> Result<(), Box<dyn Error>> {
    let world = Communicator::from_env()?;
    let agrees = match world.size() {
        1 => Communicator::on_threads(&[Device::cpu(); 4], compare)?[0],
        _ => compare(&world)?,
    };
    if agrees { Ok(()) } else { Err("the ranks' answer is wrong".into()) }
}

#[test]
fn the_ranks_agree_with_one() {
    main().unwrap();
}

//! Real ranks, as processes that share the first GPU. NCCL allows that if each claims to be on a machine
//! of its own, and they then talk over loopback. `CUPRUM_NCCL` says where the library is.

use std::net::TcpListener;
use std::time::Duration;

use cuprum::ErrorKind::Communication;
use cuprum::{Array, Communicator, Device, Graph, Result};

use super::{failures, results};
use crate::child::in_child;
use crate::hang::unless_hung;
use crate::refusal::assert_fails;
use crate::support::{devices, skip_for_gpu};

/// For calls that are meant to fail.
const SHORT: Duration = Duration::from_secs(3);

/// Runs `test` in a process for each of the first `present` of `size` ranks.
fn on_processes(present: usize, size: usize, test: fn() -> Result<()>) {
    if devices().iter().all(Device::is_cpu) {
        return skip_for_gpu("there is no GPU");
    }
    if let Err(cause) = Communicator::nccl_version() {
        return skip_for_gpu(&cause.to_string());
    }
    let free_port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let run = |rank: usize| {
        let variables = [
            ("RANK", rank.to_string()),
            ("WORLD_SIZE", size.to_string()),
            ("NCCL_HOSTID", format!("rank-{rank}")),
            ("NCCL_COMM_ID", free_port.to_string()),
        ];
        let settings = [
            ("NCCL_NET", "Socket"),
            ("NCCL_SOCKET_IFNAME", "lo"),
            ("CUPRUM_DEVICE", "0"),
            ("CUPRUM_TIMEOUT", "60"),
        ];
        in_child(
            &format!("rank {rank}"),
            |command| _ = command.envs(variables).envs(settings),
            || unless_hung(test).unwrap(),
        );
    };
    // A child is told its test by the name of the thread.
    let name = std::thread::current().name().unwrap().to_owned();
    std::thread::scope(|scope| {
        for rank in 0..present {
            let thread = std::thread::Builder::new().name(name.clone());
            thread.spawn_scoped(scope, move || run(rank)).unwrap();
        }
    });
}

#[test]
fn three_ranks_compute_what_threads_do() {
    on_processes(3, 3, || {
        let (world, second) = (Communicator::from_env()?, Communicator::from_env()?);
        results::replays(&world)?;
        results::collectives_of_views(&world, 3)?;
        results::rare_types(&second)?;
        failures::disagreements(&second)?;
        world.barrier()
    });
}

#[test]
fn a_collective_that_meets_a_send_is_reported() {
    on_processes(2, 2, || failures::collective_against_send(&Communicator::from_env()?));
}

#[test]
fn a_rank_that_never_joins_is_given_up() {
    on_processes(2, 3, || {
        assert_fails(Communicator::from_env_timeout(SHORT), Communication, &["cannot join"]);
        assert_eq!(Array::<i32>::ones([1])?.item()?, 1);
        Ok(())
    });
}

/// Rank 1 stays alive and makes no more calls, so only the time limit can end rank 0's `call`.
fn stalls(
    connected: bool,
    call: fn(&Communicator, &Array<i32>, &Option<Graph>) -> Result<()>,
) -> Result<()> {
    let (world, mut x) = (Communicator::from_env()?, Array::<i32>::ones([1000])?);
    let graph = connected.then(|| Graph::capture(|| world.all_sum(&mut x))).transpose()?;
    let graph = graph.map(|(graph, ())| graph);
    graph.iter().try_for_each(|graph| graph.launch().and(world.barrier()))?;
    if world.rank() == 1 {
        std::thread::sleep(3 * SHORT);
        return Ok(());
    }
    world.set_timeout(SHORT)?;
    let outcome = call(&world, &x, &graph).and_then(|()| x.try_add(1)?.to_vec());
    assert_fails(outcome, Communication, &["time limit"]);
    assert_fails(x.to_vec(), Communication, &["time limit"]);
    Ok(())
}

#[test]
fn a_rank_that_stalls_before_it_connects_is_given_up() {
    on_processes(2, 2, || stalls(false, |world, x, _| world.receive(&mut x.clone(), 1)));
}

#[test]
fn a_rank_that_stalls_a_kernel_is_given_up() {
    on_processes(2, 2, || stalls(true, |world, x, _| world.all_sum(&mut x.clone())));
}

#[test]
fn a_rank_that_stalls_a_full_queue_of_replays_is_given_up() {
    on_processes(2, 2, || {
        stalls(true, |_, _, graph| (0..5000).try_for_each(|_| graph.as_ref().unwrap().launch()))
    });
}

/// NCCL's abort may never get through these, and the process must exit all the same.
#[test]
fn a_rank_that_stalls_a_full_queue_of_calls_is_given_up() {
    on_processes(2, 2, || {
        stalls(true, |world, x, _| (0..5000).try_for_each(|_| world.all_sum(&mut x.clone())))
    });
}

//! A thread that the driver holds up keeps no other from its work.

use std::sync::Barrier;
use std::thread;

use cuprum::{Array, Device, Graph, Result, Stream};

use super::{FullQueue, HeldCompiler, blocked, calls};
use crate::hang::until;
use crate::isolated::{FUSE_ALWAYS, on_mock};
use crate::runtime::{copied, filled};

/// Uploads, deferred work, a raw kernel, a guard and downloads, on the current stream.
fn everyday_work() -> Result<()> {
    let x = Array::from_slice(&[1u32, 2, 3])?;
    assert_eq!(copied(&((&x + &x) * 5), 0)?.to_vec()?, [10, 20, 30]);
    let mut mapped = Array::<u32>::mapped([3])?;
    mapped.host_mut()?.fill(4);
    mapped += &x;
    assert_eq!(*mapped.host()?, [5, 6, 7]);
    Stream::current()?.synchronize()
}

/// Runs `others` while a thread is stuck in `stuck`, which `obstacle` holds up until it is dropped.
fn meanwhile(
    obstacle: impl Sized,
    stuck: impl FnOnce() -> Result<Array<u32>> + Send,
    others: impl FnOnce() -> Result<()>,
) -> Result<Vec<u32>> {
    thread::scope(|scope| {
        let (stuck, obstacle) = (scope.spawn(stuck), obstacle);
        until(|| blocked() == 1);
        others()?;
        assert_eq!(blocked(), 1);
        drop(obstacle);
        stuck.join().unwrap()?.to_vec()
    })
}

#[test]
fn a_full_queue_stalls_only_its_own_stream() {
    on_mock(&[("MOCK_CARDS", "2")], || {
        let (full, shared) = (Stream::new()?, filled(3, 7, 0)?);
        let mut mapped = Array::<u32>::mapped([3])?;
        mapped.host_mut()?.fill(7);
        let others = || {
            everyday_work()?;
            Stream::new()?.scope(everyday_work)?;
            Device::cuda(1)?.scope(everyday_work)?;
            Device::cpu().scope(everyday_work)?;
            assert_eq!((&shared + 1).to_vec()?, [8; 3]);
            assert_eq!(shared.to_vec()?, [7; 3]);
            assert_eq!(*mapped.host()?, [7; 3]);
            let (graph, doubled) = Graph::capture(|| shared.try_add(&shared))?;
            graph.launch()?;
            assert_eq!(doubled.to_vec()?, [14; 3]);
            Ok(())
        };
        // A raw kernel, deferred work as it is started, and work on memory that guards can hold.
        let reads: [&(dyn Fn() -> Result<Array<u32>> + Sync); 3] =
            [&|| copied(&shared, 0), &|| Ok((&shared + 1) - 1), &|| mapped.copy()];
        for read in reads {
            assert_eq!(meanwhile(FullQueue::of(&full), || full.scope(read), others)?, [7; 3]);
        }
        Ok(())
    });
}

#[test]
fn a_kernels_first_use_stalls_only_its_own_thread() {
    on_mock(&[FUSE_ALWAYS], || {
        let x = filled(3, 7, 0)?;
        everyday_work()?;
        // Both threads are on the default stream.
        assert_eq!(meanwhile(HeldCompiler::hold(), || x.maximum(9), everyday_work)?, [9; 3]);
        Ok(())
    });
}

#[test]
fn a_fused_kernels_compile_stalls_only_its_own_stream() {
    on_mock(&[FUSE_ALWAYS], || {
        let (stream, x) = (Stream::new()?, filled(3, 7, 0)?);
        everyday_work()?;
        let chain = || stream.scope(|| Ok((&x * 2 + 1) * 3));
        assert_eq!(meanwhile(HeldCompiler::hold(), chain, everyday_work)?, [45; 3]);
        Ok(())
    });
}

#[test]
fn threads_with_their_own_streams_and_arrays_never_wait_for_each_other() {
    const THREADS: u32 = 4;
    on_mock(&[], || {
        let in_step = Barrier::new(THREADS as usize);
        let count_from = |start: u32| {
            let mut x = filled(8, start, 0)?;
            for _ in 0..100 {
                // Each round frees blocks of the size that the other threads are about to ask for.
                x = copied(&((&x + 3) - 2), 0)?;
                in_step.wait();
            }
            assert_eq!(x.to_vec()?, [start + 100; 8]);
            Ok(())
        };
        thread::scope(|scope| {
            let spawn = |start| scope.spawn(move || Stream::new()?.scope(|| count_from(start)));
            let threads: Vec<_> = (0..THREADS).map(spawn).collect();
            threads.into_iter().try_for_each(|thread| -> Result<()> { thread.join().unwrap() })
        })?;
        assert_eq!(calls("cuStreamWaitEvent"), 0);
        Ok(())
    });
}

//! Streams and deleters: when each side may use the memory, and when it is given back.

use std::ptr::{NonNull, null_mut, without_provenance_mut};
use std::sync::atomic::AtomicPtr;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use cuprum::interop::{self, dlpack};
use cuprum::{Array, Device, Result, Stream, s};

use super::{Memory, export, give_back, import, is_deleted};
use crate::hang::until;
use crate::isolated::{on_mock_and_devices, on_mock_and_gpus};
use crate::runtime::interop::{
    Raw, await_stream, copy_bytes, create_stream, destroy_stream, in_context,
};
use crate::runtime::{SLOW, copied, fill, filled, mix};

fn foreign_stream() -> Result<Raw> {
    let mut raw = null_mut();
    // SAFETY: writes one handle.
    in_context(|_| unsafe { create_stream(&mut raw, 1, 0) }).map(|()| raw)
}

fn borrow(raw: Raw) -> Result<Stream> {
    // SAFETY: a live stream, which is destroyed only after this handle.
    unsafe { interop::stream_from_raw(&Device::current()?, raw) }
}

#[test]
fn every_stream_and_the_host_wait_for_the_producer() {
    on_mock_and_gpus(&[], || {
        let (memory, device) = (Memory::new(&[0; 8])?, Device::current()?);
        let (theirs, side) = (memory.unseen(0..8)?, Stream::new()?);
        let ours = dlpack::stream((2, device.ordinal().unwrap() as i32))?.unwrap();
        // A producer may as well do its work on the stream that it is told.
        let producer = borrow(without_provenance_mut(ours as usize))?;
        producer.scope(|| fill(&theirs, 1, SLOW))?;
        let x = memory.import(0..8)?;
        assert_eq!(side.scope(|| copied(&x, 0)?.to_vec())?, [1; 8]);
        producer.scope(|| fill(&theirs, 2, SLOW))?;
        let x = memory.import(0..8)?;
        assert_eq!(side.scope(|| x.to_vec())?, [2; 8]);
        Ok(())
    });
}

/// What a consumer that names `stream`, and works on `raw`, finds in a slow and deferred result.
fn consumed(stream: Option<i64>, raw: Raw) -> Result<Vec<u32>> {
    let (seen, side) = (Memory::new(&[0; 8])?, Stream::new()?);
    let y = side.scope(|| filled(8, 20, SLOW))? * 2 + 2;
    let managed = export(&y, stream)?;
    let result = Memory::of(managed)?;
    // SAFETY: live memory and a live stream.
    in_context(|_| unsafe {
        copy_bytes(seen.data, result.data, 32, raw);
        await_stream(raw);
    })?;
    give_back(managed);
    seen.unseen(0..8)?.to_vec()
}

#[test]
fn the_consumers_stream_waits_for_deferred_work() {
    on_mock_and_gpus(&[], || {
        let own = foreign_stream()?.addr();
        for (stream, raw) in [(None, 1), (Some(1), 1), (Some(2), 2), (Some(own as i64), own)] {
            assert_eq!(consumed(stream, without_provenance_mut(raw))?, [42; 8], "{stream:?}");
        }
        Ok(())
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_consumer_that_asks_for_no_wait_gets_none() {
    crate::isolated::on_mock(&[], || {
        assert_ne!(consumed(Some(-1), foreign_stream()?)?, [42; 8]);
        Ok(())
    });
}

#[test]
fn the_pool_does_not_reuse_what_a_consumer_still_reads() {
    on_mock_and_gpus(&[], || {
        for raw in [without_provenance_mut(1), foreign_stream()?] {
            let (seen, stream) = (Memory::new(&[0; 8])?.unseen(0..8)?, Some(raw.addr() as i64));
            let managed = export(&filled(8, 7, 0)?, stream)?;
            let (lent, consumer) = (Memory::of(managed)?, borrow(raw)?);
            let theirs = lent.unseen(0..8)?;
            consumer.scope(|| mix(&seen, 0, &theirs, 10 * SLOW))?;
            let sent = AtomicPtr::new(managed.as_ptr());
            thread::spawn(|| give_back(NonNull::new(sent.into_inner()).unwrap())).join().unwrap();

            // The next hand-over takes it back, and its next owner waits for the consumer.
            let early = filled(8, 8, 0)?;
            assert_ne!(interop::as_ptr(&early), lent.data);
            give_back(export(&early, stream)?);
            let late = filled(8, 9, 0)?;
            assert_eq!((interop::as_ptr(&late), late.to_vec()?), (lent.data, vec![9; 8]));
            assert_eq!(seen.to_vec()?, [7; 8]);
            drop((early, late));
            Device::current()?.trim_memory()?;
        }
        Ok(())
    });
}

#[test]
fn memory_comes_back_from_streams_that_are_gone() {
    on_mock_and_gpus(&[], || {
        let (device, mut most) = (Device::current()?, 0);
        for _ in 0..300 {
            let raw = foreign_stream()?;
            let managed = export(&Array::<u32>::empty([128])?, Some(raw.addr() as i64))?;
            // SAFETY: nothing else has the stream.
            in_context(|_| unsafe { destroy_stream(raw) })?;
            give_back(managed);
            most = most.max(device.memory_usage()?.in_use);
        }
        assert!((512..200 * 512).contains(&most), "{most}");
        device.trim_memory()?;
        assert_eq!(device.memory_usage()?.in_use, 0);
        Ok(())
    });
}

/// Runs a function when it is dropped.
struct OnDelete<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDelete<F> {
    fn drop(&mut self) {
        self.0();
    }
}

#[test]
fn a_deleter_follows_the_work_and_may_wait_for_the_thread_that_drops() {
    static GIL: Mutex<()> = Mutex::new(());
    on_mock_and_devices(&[], || {
        let (memory, (deleted, deletions)) = (Memory::new(&[3; 8])?, mpsc::channel());
        let theirs = memory.unseen(0..8)?;
        let owner = OnDelete(move || {
            let _gil = GIL.lock().unwrap();
            // The producer reuses its memory at once.
            let reuse = || Stream::new()?.scope(|| fill(&theirs, 0, 0).and(theirs.to_vec()));
            deleted.send(theirs.device().scope(reuse)).unwrap();
        });
        let gil = GIL.lock().unwrap();
        let x = memory.import_owned(0..8, owner)?;
        // On a GPU the last handle is a backlog's, which lets go of it while it is locked.
        let (slow, deferred) = (copied(&x, 10 * SLOW)?, x + 1);
        Stream::current()?.flush()?;
        drop(gil);
        deletions.recv().unwrap()?;
        assert_eq!((slow.to_vec()?, deferred.to_vec()?), (vec![3; 8], vec![4; 8]));
        Ok(())
    });
}

#[test]
fn an_import_lives_as_long_as_its_own_handles_and_exports() {
    on_mock_and_devices(&[], || {
        let (memory, owners) = (Memory::new(&[3; 8])?, [(); 2].map(Arc::new));
        let first = memory.import_owned(0..8, owners[0].clone())?;
        let second = memory.import_owned(2..6, owners[1].clone())?;
        let passed_on = import(export(&second, None)?)?;
        drop((second, first));
        until(|| is_deleted(&owners[0]));
        assert!(!is_deleted(&owners[1]));
        drop(passed_on);
        until(|| is_deleted(&owners[1]));
        Ok(())
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_host_that_runs_ahead_holds_few_large_imports() {
    crate::isolated::on_mock(&[], || {
        let (memory, owner) = (Memory::new(&[0])?, Arc::new(()));
        for _ in 0..40 {
            // Only its first element is there, and only that is used.
            let x = memory.import_owned(0..1 << 26, owner.clone())?.slice(s![..1])?;
            // Beside those that wait: this one, one in each of two threads' hands, and the test's.
            assert!(Arc::strong_count(&owner) <= 8 + 4);
            (0..20).try_for_each(|value| fill(&x, value, 0))?;
        }
        until(|| is_deleted(&owner));
        Ok(())
    });
}

#[test]
#[cfg(target_os = "linux")]
fn stopping_waits_for_one_deleter_and_calls_no_more() {
    crate::isolated::on_mock(&[], || {
        let memory = Device::cpu().scope(|| Memory::new(&[0]))?;
        let ((started, starts), owners) = (mpsc::channel(), [(); 2].map(Arc::new));
        let slow = OnDelete(move || {
            started.send(()).unwrap();
            thread::sleep(std::time::Duration::from_millis(50));
        });
        drop(memory.import_owned(0..1, (slow, owners[0].clone()))?);
        starts.recv().unwrap();
        dlpack::stop_deleters();
        assert!(is_deleted(&owners[0]));
        drop(memory.import_owned(0..1, owners[1].clone())?);
        memory.import(0..1)?;
        assert!(!is_deleted(&owners[1]));
        Ok(())
    });
}

#[test]
#[cfg(target_os = "linux")]
fn stopping_covers_the_deleters_that_an_import_runs() {
    crate::isolated::on_mock(&[], || {
        let memory = Device::cpu().scope(|| Memory::new(&[0]))?;
        let ((started, starts), (go, gate)) = (mpsc::channel(), mpsc::channel::<()>());
        let (owners, also_started) = ([(); 2].map(Arc::new), started.clone());
        // The first occupies Cuprum's thread, which leaves the others to the import.
        let stuck = OnDelete(move || _ = (also_started.send(()), gate.recv()));
        let slow = OnDelete(move || {
            started.send(()).unwrap();
            thread::sleep(std::time::Duration::from_millis(50));
        });
        let first = memory.import_owned(0..1, stuck)?;
        let second = memory.import_owned(0..1, (slow, owners[0].clone()))?;
        let third = memory.import_owned(0..1, owners[1].clone())?;
        drop(first);
        starts.recv().unwrap();
        drop((second, third));
        let watched = owners.each_ref().map(Arc::downgrade);
        let stopper = thread::spawn(move || {
            starts.recv().unwrap();
            drop(go);
            dlpack::stop_deleters();
            watched.map(|owner| owner.strong_count() == 1)
        });
        memory.import(0..1)?;
        assert_eq!(stopper.join().unwrap(), [true, is_deleted(&owners[1])]);
        Ok(())
    });
}

//! What waits for what. The mock runs work only when something waits for it, so a missing wait
//! gives a wrong value, and a needless one shows in what is still queued.

use std::panic::catch_unwind;

use cuprum::{Array, Event, Graph, Grid, Module, Stream, s};

use super::{calls, queued, with_mock};
use crate::runtime::{copied, fill, filled, graphs, guards, interop, memory, mix, streams, stress};

/// The scenarios that also run on real devices.
macro_rules! scenarios {
    ($($module:ident::$name:ident,)*) => {$(
        #[test]
        fn $name() {
            with_mock(&[], $module::$name);
        }
    )*};
}

scenarios! {
    graphs::each_launch_starts_from_zeros,
    graphs::forks_are_joined,
    graphs::launches_are_ordered,
    graphs::pinned_copies_are_replayed,
    guards::guards_wait_for_the_device,
    interop::foreign_memory_and_streams_are_borrowed,
    interop::foreign_work_is_ordered,
    interop::raw_handles_are_the_real_ones,
    memory::odd_sizes_go_there_and_back,
    memory::pinned_pieces_pass_through_three_streams,
    memory::unwritten_memory_is_zero,
    memory::uploads_wait_for_readers,
    streams::dropped_memory_outlives_its_reader,
    streams::events_mark_work,
    streams::every_conflict_waits,
}

#[test]
fn random_work_matches_a_sequential_model() {
    with_mock(&[], || stress::run(100_000, false));
}

#[test]
fn random_work_with_deferred_operations_matches_a_sequential_model() {
    with_mock(&[super::EXECUTE], || stress::run(30_000, true));
}

#[test]
fn random_work_differs_from_the_model_when_streams_do_not_wait() {
    let stderr = with_mock(&[("MOCK_WAITS", "0")], || {
        fill(&Array::empty([1])?, 0, 0)?;
        catch_unwind(|| stress::run(1000, false)).unwrap_err();
        Ok(())
    });
    let noticed =
        |text: String| text.contains("differs from its model") || text.contains("SKIPPED");
    assert!(stderr.is_none_or(noticed));
}

#[test]
fn one_stream_needs_no_event_and_no_allocation() {
    with_mock(&[], || {
        let (a, b) = (Array::<f32>::ones([100])?, Array::<f32>::ones([100])?);
        let (graph, _result) = Graph::capture(|| Ok(&a * &b))?;
        for _ in 0..100 {
            drop(a.try_add(&b)?);
            graph.launch()?;
        }
        assert_eq!((calls("cuLaunchKernelEx"), calls("cuMemAlloc_v2"), queued()), (102, 4, 202));
        let avoided = ["cuEventCreate", "cuEventRecord", "cuStreamQuery", "cuMemsetD8Async"];
        assert_eq!(avoided.map(calls), [0; 4]);
        Ok(())
    });
}

#[test]
fn joining_arrays_does_not_clear_the_result_first() {
    with_mock(&[], || {
        let x = filled(4, 1, 0)?;
        let cleared = calls("cuMemsetD8Async");
        Array::concatenate(&[&x, &x], 0)?;
        Array::stack(&[&x, &x], 1)?;
        assert_eq!(calls("cuMemsetD8Async"), cleared);
        Ok(())
    });
}

#[test]
fn disjoint_slices_and_readers_do_not_wait() {
    with_mock(&[], || {
        let (a, b, x, ones) = (Stream::new()?, Stream::new()?, filled(8, 0, 0)?, filled(4, 1, 0)?);
        Stream::current()?.synchronize()?;
        let (left, right) = (x.slice(s![..4])?, x.slice(s![4..])?);
        a.scope(|| mix(&left, 1, &ones, 0))?;
        b.scope(|| mix(&right, 1, &ones, 0))?;
        assert_eq!(calls("cuEventRecord") + calls("cuStreamWaitEvent"), 0);
        assert_eq!((right.to_vec()?, queued()), (vec![1; 4], 1));
        Ok(())
    });
}

#[test]
fn one_wait_serves_every_later_use() {
    with_mock(&[], || {
        let (x, total) = (filled(4, 1, 0)?, filled(4, 0, 0)?);
        Stream::new()?.scope(|| (0..100).try_for_each(|_| mix(&total, 1, &x, 0)))?;
        assert_eq!((calls("cuStreamWaitEvent"), calls("cuEventRecord")), (1, 2));
        assert_eq!(total.to_vec()?, [100; 4]);
        Ok(())
    });
}

#[test]
fn an_event_spares_the_wait_for_later_work() {
    with_mock(&[], || {
        let (x, consumer) = (filled(4, 1, 0)?, Stream::new()?);
        let ready = Event::record()?;
        let _later = Array::<u32>::ones([4])?;
        Stream::current()?.flush()?;
        consumer.wait(&ready)?;
        assert_eq!((consumer.scope(|| copied(&x, 0))?.to_vec()?, queued()), (vec![1; 4], 1));
        ready.synchronize()?;
        assert_eq!((x.to_vec()?, queued()), (vec![1; 4], 1));
        Ok(())
    });
}

#[test]
fn refilling_one_buffer_does_not_wait_for_work_on_the_other() {
    with_mock(&[], || {
        let (up, total, pinned) = (Stream::new()?, filled(4, 0, 0)?, Array::pinned([4])?);
        let mut buffers = [Array::empty([4])?, Array::empty([4])?];
        for turn in 0..20 {
            up.scope(|| buffers[turn % 2].copy_from(&pinned))?;
            mix(&total, 1, &buffers[turn % 2], 0)?;
        }
        up.scope(|| buffers[0].copy_from(&pinned))?;
        up.synchronize()?;
        assert_eq!(queued(), 1);
        Ok(())
    });
}

#[test]
fn many_small_writes_from_many_streams_are_all_awaited() {
    with_mock(&[], || {
        let x = filled(200, 0, 0)?;
        let streams = (0..40).map(|_| Stream::new()).collect::<Result<Vec<_>, _>>()?;
        for i in 0..200 {
            streams[i * 7 % 40].scope(|| fill(&x.slice(s![i..=i])?, i as u32, 0))?;
        }
        assert_eq!(copied(&x, 0)?.to_vec()?, Vec::from_iter(0..200));
        Ok(())
    });
}

#[test]
fn a_module_is_unloaded_only_after_its_launches() {
    with_mock(&[], || {
        let (x, kernel) = (
            Array::<u32>::empty([4])?,
            Module::from_ptx(".entry late_fill(")?.kernel("late_fill")?,
        );
        // SAFETY: the arguments that the mock's stand-in takes.
        unsafe { kernel.launch(Grid::new(1, 1), (&mut x.clone(), 4usize, 6u32, 0u32)) }?;
        drop(kernel);
        assert_eq!((calls("cuLibraryUnload"), x.to_vec()?), (1, vec![6; 4]));
        Ok(())
    });
}

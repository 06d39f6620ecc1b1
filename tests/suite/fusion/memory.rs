//! Deferring takes no more memory than starting each operation would, and hides no shortage.

use std::thread;

use cuprum::ErrorKind::OutOfMemory;
use cuprum::{Array, Device, Graph, Result, Stream, reduce_into, s};

use crate::isolated::{FUSE, FUSE_ALWAYS, on_mock, on_mock_and_gpus};
use crate::kernels::functions::sum;
use crate::refusal::assert_fails;

const LEN: usize = 4096;
const BYTES: usize = LEN * size_of::<u32>();

/// Runs `test` with room for so many arrays: under a limit, and on a card of that size.
fn with_room_for(arrays: usize, test: impl Fn() -> Result<()>) {
    let bytes = arrays * BYTES;
    for policy in [FUSE, FUSE_ALWAYS] {
        on_mock_and_gpus(&[policy], || {
            Device::current()?.set_memory_limit(Some(bytes)).and_then(|()| test())
        });
        on_mock(&[policy, ("MOCK_MEMORY", &bytes.to_string())], &test);
    }
}

fn all(value: u32) -> Result<Array<u32>> {
    Array::from_slice(&[value; LEN])
}

#[test]
fn a_loop_that_just_fits_still_fits() {
    // The old state, a temporary and the new state.
    with_room_for(3, || {
        let mut x = all(0)?;
        for _ in 0..20 {
            x = x.try_add(3)?.try_sub(2)?;
        }
        assert!(x.to_vec()? == [20; LEN]);
        Ok(())
    });
}

#[test]
fn inputs_that_only_deferred_work_holds_make_way() {
    with_room_for(16, || {
        for stream in [Stream::current()?, Stream::new()?] {
            let first = Array::from_slice(&vec![2u32; 12 * LEN])?.max()?;
            let second = stream.scope(|| Array::<u32>::full([12 * LEN], 3)?.max())?;
            assert_eq!([first.item()?, second.item()?], [2, 3]);
        }
        Ok(())
    });
}

/// Keeps the results of `make` until it fails, which must be for want of memory.
fn until_full(mut make: impl FnMut(u32) -> Result<Array<u32>>) -> Vec<Array<u32>> {
    let mut kept = Vec::new();
    for number in 0..10_000 {
        match make(number) {
            Ok(array) => kept.push(array),
            failed => {
                assert_fails(failed, OutOfMemory, &[]);
                return kept;
            }
        }
    }
    panic!("memory never runs out")
}

#[test]
fn the_call_that_runs_out_fails_and_every_earlier_one_has_its_result() {
    with_room_for(20, || {
        let x = all(0)?;
        let kept = until_full(|number| x.try_add(number));
        assert_eq!(kept.len(), 19);
        for (number, array) in (0..).zip(&kept) {
            assert!(array.to_vec()? == [number; LEN]);
        }
        Ok(())
    });
}

#[test]
fn small_results_count_with_the_memory_that_they_really_take() {
    with_room_for(1, || {
        let x = Array::from_slice(&[0])?;
        let kept = until_full(|number| x.try_add(number));
        assert!(!kept.is_empty());
        for (number, array) in (0..).zip(&kept) {
            assert_eq!(array.item()?, number);
        }
        Ok(())
    });
}

#[test]
fn another_stream_cannot_take_the_memory_that_deferred_work_counts_on() {
    with_room_for(20, || {
        let (x, other) = (all(0)?, Stream::new()?);
        let results = (0..6).map(|number| x.try_add(number)).collect::<Result<Vec<_>>>()?;
        let fill = || other.scope(|| until_full(|_| Array::empty([LEN])));
        let taken = thread::scope(|scope| scope.spawn(fill).join().unwrap());
        assert_eq!(taken.len(), 13);
        for (number, array) in (0..).zip(&results) {
            assert!(array.to_vec()? == [number; LEN]);
        }
        Ok(())
    });
}

#[test]
fn a_capture_that_runs_out_leaves_its_arrays_as_they_were() {
    with_room_for(1, || {
        let mut x = all(7)?;
        let captured = Graph::capture(|| {
            let reversed = x.slice(s![..;-1])?.try_add(1)?;
            x.try_add_assign(&reversed).map(|()| reversed)
        });
        assert_fails(captured, OutOfMemory, &[]);
        assert!(x.to_vec()? == [7; LEN]);
        Ok(())
    });
}

#[test]
fn a_reduction_with_no_room_for_its_partial_results_spares_its_output() {
    with_room_for(2, || {
        let (x, totals) = (Array::from_slice(&[1; LEN])?, Array::from_slice(&[7; LEN])?);
        let long = x.broadcast_to([4, LEN])?;
        assert_fails(reduce_into(sum, &mut totals.slice(s![0])?, &long, ..), OutOfMemory, &[]);
        assert!(totals.to_vec()? == [7; LEN]);
        Ok(())
    });
}

#[test]
fn a_capture_takes_its_memory_after_earlier_deferred_work() {
    with_room_for(16, || {
        // That work gives memory back,
        let largest = Array::from_slice(&vec![2u32; 12 * LEN])?.max()?;
        let (graph, threes) = Graph::capture(|| Array::<u32>::full([12 * LEN], 3))?;
        graph.launch()?;
        assert_eq!([largest.item()?, threes.get([0])?], [2, 3]);
        drop((graph, largest, threes));

        // or counts on it.
        let x = all(0)?;
        let results = (0..6).map(|number| x.try_add(number)).collect::<Result<Vec<_>>>()?;
        let captured = Graph::capture(|| Array::<u32>::full([12 * LEN], 3));
        for (number, array) in (0..).zip(&results) {
            assert!(array.to_vec()? == [number; LEN]);
        }
        assert_fails(captured, OutOfMemory, &[]);
        Ok(())
    });
}

//! Threads that share arrays, that are ending, or that are a pool's workers.

use std::cell::RefCell;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Barrier, mpsc};
use std::thread;

use cuprum::{Array, Device, Graph, Grid, Result, Stream, interop, launch};

use super::kernels;
use crate::hang::until;
use crate::isolated::on_mock_and_devices;

#[test]
fn a_writer_gets_its_turn_among_looping_readers() {
    const WRITES: u32 = 10;
    on_mock_and_devices(&[], || {
        let (x, all_reading) = (Array::<u32>::zeros([2000])?, Barrier::new(5));
        let look = |sums: bool| -> Result<u32> {
            if sums {
                let total = x.sum()?.cast::<u32>()?.item()?;
                assert!(total.is_multiple_of(2000), "a write is half done");
                return Ok(total / 2000);
            }
            let values = x.to_vec()?;
            assert!(values.iter().all(|&value| value == values[0]), "a write is half done");
            Ok(values[0])
        };
        // Only the last write ends the readers.
        let read = |sums: bool| -> Result<()> {
            let mut last = look(sums)?;
            all_reading.wait();
            while last < WRITES {
                let before = std::mem::replace(&mut last, look(sums)?);
                assert!(before <= last, "{last} came after {before}");
            }
            Ok(())
        };
        thread::scope(|scope| {
            let streams = [Stream::current()?, Stream::new()?];
            for (sums, stream) in [false, true]
                .into_iter()
                .flat_map(|sums| streams.clone().map(|stream| (sums, stream)))
            {
                scope.spawn(move || stream.scope(|| read(sums)).unwrap());
            }
            all_reading.wait();
            (1..=WRITES).try_for_each(|value| x.clone().assign(value))
        })
    });
}

#[test]
fn a_kernel_on_the_cpu_holds_no_other_thread_up() {
    on_mock_and_devices(&[], || {
        let work = || -> Result<()> {
            let mut x = Array::<u32>::mapped([300])?;
            x.host_mut()?.fill(2);
            assert_eq!((&x * &x + 1).to_vec()?, [5; 300]);
            Ok(())
        };
        // The kernel does not wait for ever, so the compiles come first.
        work()?;
        let (flag, seen) = (AtomicU32::new(0), Device::cpu().scope(|| Array::full([1], 7u32))?);
        // SAFETY: the array outlives this, and its word is only looked at.
        let progress = unsafe { AtomicU32::from_ptr(interop::as_ptr(&seen)) };
        thread::scope(|scope| {
            scope.spawn(|| {
                let arguments = (flag.as_ptr() as u64, &mut seen.clone());
                // SAFETY: one thread, and both words outlive it.
                unsafe { launch(kernels::await_flag, Grid::new(1, 1), arguments) }.unwrap();
            });
            until(|| progress.load(SeqCst) == 0);
            work().map(|()| flag.store(1, SeqCst))
        })?;
        assert_eq!(seen.item()?, 1, "the kernel gave up before the other work was done");
        Ok(())
    });
}

/// Runs its closure when it is dropped.
struct Last(Option<Box<dyn FnOnce()>>);

impl Drop for Last {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|action| action());
    }
}

#[test]
fn operations_work_in_a_thread_locals_destructor() {
    thread_local! {
        static LAST: RefCell<Last> = const { RefCell::new(Last(None)) };
    }
    on_mock_and_devices(&[], || {
        let device = Device::current()?;
        // On the CPU, enough for several workers.
        let len = if device.is_cpu() { 300_000 } else { 3000 };
        let work = move || -> Result<[f32; 3]> {
            let x = Array::<f32>::ones([len])?;
            let (graph, captured) = Graph::capture(|| (&x + 2.0).sum())?;
            graph.launch()?;
            let in_stream = Stream::new()?.scope(|| (&x * 3.0 + 1.0).sum())?;
            Ok([(&x + &x).cumsum()?.get([len - 1])?, captured.item()?, in_stream.item()?])
        };
        // The order of first uses decides whether Cuprum's thread-locals are gone by then.
        for (before, after) in [(false, false), (true, false), (false, true)] {
            let (sender, results) = mpsc::channel();
            let thread = thread::spawn(move || {
                let warm_up = |wanted: bool| wanted.then(|| device.scope(work).unwrap());
                warm_up(before);
                let last = move || sender.send(device.scope(work)).unwrap();
                LAST.with_borrow_mut(|slot| slot.0 = Some(Box::new(last)));
                warm_up(after);
            });
            thread.join().unwrap();
            assert_eq!(results.recv().unwrap()?, [2.0, 3.0, 4.0].map(|each| each * len as f32));
        }
        Ok(())
    });
}

#[test]
fn a_rayon_worker_runs_no_other_task_while_it_waits_for_cuprum() {
    // The mock interprets no matmul of a newer card.
    on_mock_and_devices(&[("CUPRUM_ARCH", "sm_70")], || {
        let (device, stolen) = (Device::current()?, Arc::new(AtomicBool::new(false)));
        // Enough for several threads to share each copy, and on the CPU each kernel.
        let (values, side) = (vec![1.0f32; 3 << 20], if device.is_cpu() { 300 } else { 8 });
        let work = || {
            let (graph, product) = Graph::capture(|| {
                let square = Array::<f32>::ones([side, side])? * 2.0;
                square.matmul(&square)
            })?;
            graph.launch()?;
            assert!(product.to_vec()? == vec![4.0 * side as f32; side * side]);
            let (copying, _constant) = Graph::capture(|| Array::from_slice(&values))?;
            assert_eq!(copying.node_count(), 1);
            assert!(Array::from_slice(&values)?.to_vec()? == values);
            Ok(())
        };
        // With one worker, the task can run early only if that worker takes it in a wait.
        rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| {
            let flag = stolen.clone();
            rayon::spawn(move || flag.store(true, SeqCst));
            device.scope(work).inspect(|()| assert!(!stolen.load(SeqCst)))
        })
    });
}

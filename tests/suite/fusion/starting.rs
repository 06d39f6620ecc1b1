//! When the driver gets deferred work. Only the mock can tell.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::thread;

use cuprum::interop::{self, Lent};
use cuprum::{Array, Device, Event, Result, Stream};

use super::invisible::{RESULT, input_and_result};
use crate::isolated::{FUSE_ALWAYS, on_mock};
use crate::runtime::driver;
use crate::runtime::mock::{calls, launches, queued};

fn started() -> usize {
    calls("cuLaunchKernelEx")
}

/// Reads device memory as another library would: after waiting for a stream, and with no word to
/// Cuprum.
fn read_behind_its_back(stream: *mut c_void, from: *mut u32) -> [u32; 4] {
    type Wait = unsafe extern "C" fn(*mut c_void) -> u32;
    type Download = unsafe extern "C" fn(&mut [u32; 4], *mut u32, usize) -> u32;
    let mut values = [0; 4];
    // SAFETY: the driver's signatures. The mock checks the stream and the address.
    unsafe {
        assert_eq!(driver::<Wait>("cuStreamSynchronize")(stream), 0);
        assert_eq!(driver::<Download>("cuMemcpyDtoH_v2")(&mut values, from, 16), 0);
    }
    values
}

#[test]
fn whatever_marks_or_asks_about_a_stream_starts_its_work() {
    on_mock(&[FUSE_ALWAYS], || {
        let (stream, other) = (Stream::current()?, Stream::new()?);
        let earlier = other.scope(Event::record)?;
        let triggers: [&dyn Fn() -> Result<()>; 6] = [
            &|| stream.flush(),
            &|| stream.is_done().map(|done| assert!(!done)),
            &|| stream.wait(&earlier),
            &|| Event::record().and_then(|end| end.is_done()).map(|done| assert!(!done)),
            &|| stream.device().memory_usage().map(drop),
            // SAFETY: no array is lent, and none is used.
            &|| unsafe { interop::with_stream(&[], drop) },
        ];
        for (number, trigger) in triggers.iter().enumerate() {
            let (before, (_x, y)) = (started(), input_and_result()?);
            assert_eq!(started(), before, "nothing was deferred");
            trigger()?;
            assert!(started() == before + 1 && queued() > 0, "trigger {number}");
            assert_eq!(y.to_vec()?, RESULT);
        }
        Ok(())
    });
}

#[test]
fn every_wait_covers_deferred_work() {
    on_mock(&[FUSE_ALWAYS], || {
        let (stream, other, mut reused) = (Stream::current()?, Stream::new()?, Event::record()?);
        let waits: [&mut dyn FnMut() -> Result<()>; 5] = [
            &mut || stream.synchronize(),
            &mut || other.scope(|| stream.device().synchronize()),
            &mut || Event::record()?.synchronize(),
            &mut || reused.record_again().and_then(|()| reused.synchronize()),
            &mut || other.wait(&Event::record()?).and_then(|()| other.synchronize()),
        ];
        for (number, wait) in waits.into_iter().enumerate() {
            let _arrays = input_and_result()?;
            wait()?;
            assert_eq!((launches("fused"), queued()), (number + 1, 0));
        }
        Ok(())
    });
}

#[test]
fn the_end_of_a_scope_a_streams_turn_or_a_thread_starts_its_work() {
    on_mock(&[FUSE_ALWAYS], || {
        let stream = Stream::new()?;
        let _scoped = stream.scope(input_and_result)?;
        assert_eq!(started(), 1);

        stream.make_current();
        let _replaced = input_and_result()?;
        Device::current()?.default_stream()?.make_current();
        assert_eq!(started(), 2);

        let _ended = thread::spawn(input_and_result).join().unwrap()?;
        assert_eq!(started(), 3);
        Ok(())
    });
}

#[test]
fn a_loop_that_never_waits_keeps_the_gpu_fed() {
    on_mock(&[], || {
        let mut x = Array::from_slice(&[0u32])?;
        (0..1000).for_each(|_| x += 1);
        assert!(started() > 0);
        assert_eq!(x.item()?, 1000);
        Ok(())
    });
}

#[test]
fn a_raw_pointer_sees_every_operation_before_and_after_it_was_taken() {
    on_mock(&[FUSE_ALWAYS], || {
        // SAFETY: no array is lent, and none is used.
        let stream = unsafe { interop::with_stream(&[], |raw| raw) }?;
        let (x, mut y) = input_and_result()?;
        let pointer = interop::as_ptr(&y);
        assert_eq!(read_behind_its_back(stream, pointer), RESULT);
        y += &x * 2;
        assert_eq!(read_behind_its_back(stream, pointer), [22, 34, 46, 58]);
        Ok(())
    });
}

#[test]
fn foreign_work_sees_what_was_deferred_on_any_stream() {
    on_mock(&[FUSE_ALWAYS], || {
        for stream in [Stream::current()?, Stream::new()?] {
            let (_x, y) = input_and_result()?;
            let read = |raw| read_behind_its_back(raw, interop::as_ptr(&y));
            // SAFETY: it reads only the array that is lent.
            let found =
                stream.scope(|| unsafe { interop::with_stream(&[Lent::read(&y)], read) })?;
            assert_eq!(found, RESULT);
        }
        Ok(())
    });
}

#[test]
fn nothing_is_deferred_on_a_borrowed_stream() {
    type Create = unsafe extern "C" fn(&mut *mut c_void, u32, i32) -> u32;
    on_mock(&[FUSE_ALWAYS], || {
        let ((_x, y), mut raw) = (input_and_result()?, null_mut());
        // SAFETY: the driver's signature, in the context of the upload. The stream is never destroyed.
        let borrowed = unsafe {
            assert_eq!(driver::<Create>("cuStreamCreateWithPriority")(&mut raw, 1, 0), 0);
            interop::stream_from_raw(&y.device(), raw)?
        };
        borrowed.scope(|| {
            let z = (&y + 7) - 7;
            // The chain on the default stream, and then one kernel for each operation.
            assert_eq!(started(), 3);
            assert_eq!(z.to_vec()?, RESULT);
            Ok(())
        })
    });
}

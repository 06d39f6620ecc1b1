//! Whatever could tell that an operation was deferred finds it started.

use std::thread;

use cuprum::ErrorKind::{Borrowed, DeviceMismatch, Shape};
use cuprum::{Array, Device, Graph, Grid, Result, Stream, launch, s};

use crate::isolated::{FUSE, FUSE_ALWAYS, on_mock_and_devices};
use crate::kernels::streams::late_mix;
use crate::refusal::assert_fails;

/// Deferred work is started one operation at a time at first, and fused later.
fn in_both_ways(test: impl Fn() -> Result<()>) {
    [FUSE, FUSE_ALWAYS].into_iter().for_each(|policy| on_mock_and_devices(&[policy], &test));
}

/// An input, and a chain's result from it that nothing has asked for yet.
pub fn input_and_result() -> Result<(Array<u32>, Array<u32>)> {
    let x = Array::from_slice(&[1, 2, 3, 4])?;
    let y = (&x + 1) * 10;
    Ok((x, y))
}

pub const RESULT: [u32; 4] = [20, 30, 40, 50];

/// `to = from`, by a raw kernel.
pub fn raw_copy(to: &mut Array<u32>, from: &Array<u32>) -> Result<()> {
    assert_eq!(to.len(), from.len());
    // SAFETY: one block, and arrays of one length.
    unsafe { launch(late_mix, Grid::new(1, 32), (from, to, 0, 0)) }
}

type Action<'a, R> = &'a (dyn Fn() -> Result<R> + Sync);

/// Runs `action` here, on another stream, on another thread, and on another thread's own stream.
fn from<R: Send>(place: usize, action: Action<'_, R>) -> Result<R> {
    let stream = if place & 1 == 0 { Stream::current()? } else { Stream::new()? };
    match place {
        0 => action(),
        1 => stream.scope(action),
        _ => thread::scope(|scope| scope.spawn(|| stream.scope(action)).join().unwrap()),
    }
}

#[test]
fn every_kind_of_read_sees_the_result_from_anywhere() {
    type Read = fn(&Array<u32>) -> Result<Vec<u32>>;
    let reads: [Read; 9] = [
        |y| y.to_vec(),
        |y| (0..4).map(|i| y.get([i])).collect(),
        |y| y.slice(s![..;-1])?.to_vec().map(|values| values.into_iter().rev().collect()),
        |y| y.to(&Device::cpu())?.to_vec(),
        |y| ((y + 5) - 5).to_vec(),
        |y| cuprum::unfused(|| y.copy())?.to_vec(),
        |y| {
            let mut copy = Array::empty([4])?;
            raw_copy(&mut copy, y).and_then(|()| copy.to_vec())
        },
        |y| {
            let mut mapped = Array::mapped([4])?;
            mapped.assign(y * 1)?;
            Ok(mapped.host()?.to_vec())
        },
        |y| {
            let (graph, copy) = Graph::capture(|| y.copy())?;
            graph.launch().and_then(|()| copy.to_vec())
        },
    ];
    in_both_ways(|| {
        for (number, read) in reads.iter().enumerate() {
            for place in 0..4 {
                let (_x, y) = input_and_result()?;
                assert_eq!(from(place, &|| read(&y))?, RESULT, "read {number} from {place}");
            }
        }
        Ok(())
    });
}

#[test]
fn every_kind_of_write_comes_after_the_chain_from_anywhere() {
    type Write = fn(&mut Array<u32>, &Array<u32>) -> Result<()>;
    let writes: [Write; 6] = [
        |to, _| to.copy_from_slice(&[9; 4]),
        |to, _| to.assign(9),
        |to, nines| to.copy_from(&nines.to(&Device::cpu())?),
        |to, nines| cuprum::unfused(|| to.assign(nines)),
        raw_copy,
        |to, nines| Graph::capture(|| to.assign(nines))?.0.launch(),
    ];
    in_both_ways(|| {
        let nines = Array::from_slice(&[9; 4])?;
        for (number, write) in writes.iter().enumerate() {
            for place in 0..4 {
                let (x, y) = input_and_result()?;
                from(place, &|| write(&mut x.clone(), &nines))?;
                let found = [x.to_vec()?, y.to_vec()?];
                assert_eq!(found, [[9; 4], RESULT], "write {number} to the input from {place}");

                let (_x, y) = input_and_result()?;
                from(place, &|| write(&mut y.clone(), &nines))?;
                Device::current()?.synchronize()?;
                assert_eq!(y.to_vec()?, [9; 4], "write {number} to the result from {place}");
            }
        }
        Ok(())
    });
}

#[test]
fn a_guard_never_changes_what_an_earlier_chain_reads() {
    in_both_ways(|| {
        let mut x = Array::<u32>::mapped([4])?;
        x.host_mut()?.copy_from_slice(&[1, 2, 3, 4]);
        let y = (&x + 1) * 10;
        x.host_mut()?.fill(0);
        assert_eq!(y.to_vec()?, RESULT);
        Ok(())
    });
}

#[test]
fn a_result_outlives_its_inputs_its_stream_and_its_thread() {
    in_both_ways(|| {
        let device = Device::current()?;
        let on_own_stream = || {
            Stream::new()?.make_current();
            input_and_result().map(|(_, y)| y)
        };
        let ended = thread::spawn(move || device.scope(on_own_stream)).join().unwrap()?;
        let replaced = on_own_stream()?;
        device.default_stream()?.make_current();
        assert_eq!([ended.to_vec()?, replaced.to_vec()?], [RESULT; 2]);
        Ok(())
    });
}

#[test]
fn errors_come_from_their_own_call_and_spare_the_chain() {
    in_both_ways(|| {
        let (longer, mut mapped) = (Array::<u32>::ones([5])?, Array::<u32>::mapped([4])?);
        let on_cpu = Device::cpu().scope(|| Array::<u32>::ones([4]))?;
        let mut alias = mapped.clone();
        let guard = mapped.host_mut()?;

        let (_x, y) = input_and_result()?;
        assert_fails(y.try_add(&longer), Shape, &["[4]", "[5]"]);
        assert_fails(y.sum_axis(1), Shape, &["axis 1"]);
        if !y.device().is_cpu() {
            assert_fails(y.try_add(&on_cpu), DeviceMismatch, &["cpu"]);
        }
        assert_fails(y.try_add(&alias), Borrowed, &["host_mut"]);
        assert_fails(alias.assign(&y), Borrowed, &["host_mut"]);
        Stream::current()?.synchronize()?;
        assert_eq!([y.to_vec()?, guard.to_vec()], [RESULT, [0; 4]]);
        Ok(())
    });
}

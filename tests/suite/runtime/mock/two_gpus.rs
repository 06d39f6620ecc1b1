//! Two cards. The mock ends the process on any call in the wrong one's context.

use cuprum::ErrorKind::{Capture, DeviceMismatch, Fault, NoDevice};
use cuprum::interop::{self, Lent};
use cuprum::{Array, Device, Event, Graph, Result, Stream};

use super::{calls, queued, with_mock};
use crate::refusal::assert_fails;
use crate::runtime::{copied, driver, fill, filled, mix, pick};

fn with_two(peers: &str, test: impl FnOnce(Device, Device) -> Result<()>) {
    let settings = [("MOCK_CARDS", "2"), ("MOCK_PEERS", peers)];
    with_mock(&settings, || test(Device::cuda(0)?, Device::cuda(1)?));
}

#[test]
fn work_follows_its_arrays_whichever_device_is_current() {
    with_two("1", |first, second| {
        assert_fails(Device::cuda(2), NoDevice, &["cuda:2", "cuda:1"]);
        let (a, b) = (filled(4, 1, 0)?, second.scope(|| filled(4, 2, 0))?);
        assert_eq!([a.device(), b.device(), Device::current()?], [first, second, first]);
        let (graph, ()) = Graph::capture(|| fill(&b, 3, 0))?;
        second.scope(Stream::new)?.scope(|| fill(&a, 4, 0))?;
        graph.launch()?;
        assert_eq!((graph.device(), a.to_vec()?, b.to_vec()?), (second, vec![4; 4], vec![3; 4]));
        assert_fails(a.try_add(&b), DeviceMismatch, &["cuda:0", "cuda:1", "`to`"]);
        assert_fails(Graph::capture(|| a.to(&second)), Capture, &["between GPUs"]);
        first.trim_memory().and(second.trim_memory())
    });
}

#[test]
fn copies_are_ordered_with_and_without_peer_access() {
    for (peers, enabled) in [("1", 1), ("0", 0)] {
        with_two(peers, |_, second| {
            let x = filled(4, 1, 0)?;
            let before = x.to(&second)?;
            fill(&x, 2, 0)?;
            let after = x.to(&second)?;
            assert_eq!(
                (x.to_vec()?, after.to_vec()?, before.to_vec()?),
                (vec![2; 4], vec![2; 4], vec![1; 4])
            );
            assert_eq!((calls("cuMemcpyPeerAsync"), calls("cuCtxEnablePeerAccess")), (2, enabled));
            Ok(())
        });
    }
}

#[test]
fn host_memory_passes_between_the_cards() {
    with_two("0", |first, second| {
        let (mut pinned, mut mapped) = (Array::pinned([4])?, second.scope(|| Array::mapped([4]))?);
        pinned.copy_from(&filled(4, 1, 0)?)?;
        mapped.copy_from(&filled(4, 2, 0)?)?;
        mix(&mapped, 10, &pinned.to(&second)?, 0)?;
        pinned.copy_from(&mapped)?;
        assert_eq!(copied(&mapped.to(&first)?, 0)?.to_vec()?, [21; 4]);
        assert_eq!(*pinned.host()?, [21; 4]);
        Ok(())
    });
}

#[test]
fn an_event_holds_back_another_card_but_cannot_time_it() {
    with_two("1", |_, second| {
        let (_x, stream) = (filled(4, 1, 0)?, second.default_stream()?);
        let mut event = Event::record()?;
        stream.wait(&event)?;
        stream.synchronize()?;
        assert_eq!(queued(), 0);
        second.scope(|| event.record_again())?;
        assert_fails(event.elapsed_since(&Event::record()?), DeviceMismatch, &["cuda:0", "cuda:1"]);
        Ok(())
    });
}

#[test]
fn a_fault_ends_only_its_own_card() {
    with_two("1", |_, second| {
        let sources = (0..10).map(|_| filled(4, 1, 0)).collect::<Result<Vec<_>>>()?;
        let copies = sources.iter().map(|x| x.to(&second)).collect::<Result<Vec<_>>>()?;
        assert_fails(second.scope(|| pick(&copies[0], 4)?.item()), Fault, &["cuda:1"]);
        drop(sources);
        assert_eq!(filled(4, 2, 0)?.to_vec()?, [2; 4]);
        Ok(())
    });
}

/// The context that foreign work on `arrays` finds current.
fn context_of(arrays: &[Lent<'_>]) -> Result<usize> {
    type Function = unsafe extern "C" fn(&mut usize) -> u32;
    let mut context = 0;
    // SAFETY: the driver's signature, and nothing is queued.
    unsafe {
        interop::with_stream(arrays, |_| driver::<Function>("cuCtxGetCurrent")(&mut context))
    }?;
    Ok(context)
}

#[test]
fn foreign_work_gets_its_own_context_though_another_cards_stream_ends() {
    with_two("1", |_, second| {
        let (x, stream) = (filled(4, 1, 0)?, second.scope(Stream::new)?);
        let own = context_of(&[])?;
        let copy = stream.scope(|| x.to(&second))?;
        stream.synchronize()?;
        // Now only the record of what has read `x` keeps the stream.
        drop(stream);
        fill(&copy, 2, 0)?;
        assert_eq!(context_of(&[Lent::write(&x)])?, own);
        assert_eq!(calls("cuStreamDestroy_v2"), 1);
        Ok(())
    });
}

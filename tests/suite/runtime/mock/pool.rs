//! The pool, on a card small enough to fill.

use cuprum::ErrorKind::OutOfMemory;
use cuprum::{Array, Device, Stream};

use super::{calls, queued, with_mock};
use crate::refusal::assert_fails;
use crate::runtime::{copied, fill, filled, growth, mix};

const MIB: usize = 1 << 20;
const SMALL_CARD: (&str, &str) = ("MOCK_MEMORY", "10500000");

#[test]
fn usage_follows_arrays_and_trim_gives_memory_back() {
    with_mock(&[SMALL_CARD], || {
        let device = Device::current()?;
        let usage =
            || device.memory_usage().map(|now| (now.in_use, now.cached, now.pinned, now.free));
        let (x, mapped) = (filled(MIB, 1, 0)?, Array::<u8>::mapped([MIB])?);
        let copy = Stream::new()?.scope(|| copied(&x, 0))?;
        drop((x, mapped));
        assert_eq!(usage()?, (4 * MIB, 4 * MIB, MIB, Some(10_500_000 - 8 * MIB)));
        device.trim_memory()?;
        assert_eq!(usage()?, (4 * MIB, 0, 0, Some(10_500_000 - 4 * MIB)));
        assert!(copy.to_vec()? == vec![1; MIB]);
        Ok(())
    });
}

#[test]
fn memory_runs_out_only_when_arrays_hold_it() {
    with_mock(&[SMALL_CARD], || {
        drop(filled(2 * MIB, 1, 0)?);
        let whole_card = Array::<u8>::empty([10_500_000])?;
        let words = ["cuda:0", "asked for 4 bytes", "0 free", "10500000 held"];
        assert_fails(filled(1, 1, 0), OutOfMemory, &words);
        drop(whole_card);
        assert_eq!(filled(1, 1, 0)?.to_vec()?, [1]);
        Ok(())
    });
}

#[test]
fn the_pool_makes_room_for_a_kernel() {
    with_mock(&[("MOCK_FAIL", "cuLibraryLoadData:2")], || {
        drop(Array::<u8>::empty([MIB])?);
        assert_eq!(filled(1, 1, 0)?.to_vec()?, [1]);
        assert_eq!(calls("cuMemFree_v2"), 1);
        Ok(())
    });
}

#[test]
fn a_host_far_ahead_of_the_gpu_takes_a_bounded_number_of_blocks() {
    with_mock(&[], || {
        let (reader, total) = (Stream::new()?, filled(4, 0, 0)?);
        // Enough work that asking about the stream never finds it idle.
        reader.scope(|| (0..900).try_for_each(|_| fill(&total, 0, 0)))?;
        for _ in 0..50 {
            let x = filled(4, 1, 0)?;
            reader.scope(|| mix(&total, 1, &x, 0))?;
        }
        assert!(calls("cuMemAlloc_v2") < 12 && queued() > 100);
        assert_eq!(total.to_vec()?, [50; 4]);
        Ok(())
    });
}

#[test]
fn the_drivers_objects_do_not_pile_up() {
    with_mock(&[], || {
        growth::churn(100_000)?;
        let pairs = [
            ("cuStreamCreateWithPriority", "cuStreamDestroy_v2"),
            ("cuEventCreate", "cuEventDestroy_v2"),
            ("cuGraphInstantiateWithFlags", "cuGraphExecDestroy"),
            ("cuMemAlloc_v2", "cuMemFree_v2"),
            ("cuMemHostAlloc", "cuMemFreeHost"),
        ];
        for (create, destroy) in pairs {
            let live = calls(create) - calls(destroy);
            assert!(live < 100, "{live} objects from {create} are still alive");
        }
        Ok(())
    });
}

//! How much the pools hold: by themselves, and under a user's cap.

use cuprum::ErrorKind::OutOfMemory;
use cuprum::{Array, Device};

use super::filled;
use crate::isolated::on_mock_and_gpus;
use crate::refusal::assert_fails;

const MIB: usize = 1 << 20;

#[test]
fn the_pools_stay_near_the_peak_while_sizes_grow() {
    const LARGEST: usize = 32 * MIB;
    on_mock_and_gpus(&[], || {
        let device = Device::current()?;
        for bytes in (1..=256).map(|step| step * LARGEST / 256) {
            let _arrays = (Array::<u8>::empty([bytes])?, Array::<u8>::pinned([bytes])?);
            let usage = device.memory_usage()?;
            let most = (usage.in_use + usage.cached).max(usage.pinned);
            assert!(usage.in_use >= bytes && most <= 4 * LARGEST, "at {bytes} bytes: {usage:?}");
        }
        Ok(())
    });
}

#[test]
fn a_limit_bounds_what_is_in_use_and_cached_together() {
    on_mock_and_gpus(&[], || {
        let device = Device::current()?;
        let held = || device.memory_usage().map(|usage| usage.in_use + usage.cached);
        drop(Array::<u8>::empty([8 * MIB])?);
        device.set_memory_limit(Some(4 * MIB))?;
        assert_eq!(held()?, 0);

        let kept = filled(MIB / 4, 7, 0)?;
        for bytes in [MIB, 2 * MIB, 3 * MIB - 1, MIB / 2, 3 * MIB] {
            let _array = Array::<u8>::empty([bytes])?;
            assert!(held()? <= 4 * MIB);
        }
        let words = ["asked for 3145729 bytes", "a limit of 4194304", "1048576 held"];
        assert_fails(Array::<u8>::empty([3 * MIB + 1]), OutOfMemory, &words);

        // Arrays outlive a limit that they exceed, and their memory is not kept afterwards.
        device.set_memory_limit(Some(0))?;
        assert_fails(kept.try_add(1), OutOfMemory, &["a limit of 0"]);
        assert!(kept.to_vec()? == vec![7; MIB / 4]);
        drop(kept);
        assert_eq!(held()?, 0);

        device.set_memory_limit(None)?;
        Array::<u8>::empty([8 * MIB]).map(drop)
    });
}

#[test]
fn a_pinned_limit_refuses_host_arrays_and_no_transfer() {
    on_mock_and_gpus(&[], || {
        let device = Device::current()?;
        drop(Array::<u8>::mapped([8 * MIB])?);
        device.set_pinned_memory_limit(Some(2 * MIB))?;
        assert_eq!(device.memory_usage()?.pinned, 0);

        let _all = (Array::<u8>::mapped([MIB])?, Array::<u8>::pinned([MIB])?);
        let words = ["pinned host memory", "a limit of 2097152"];
        assert_fails(Array::<u8>::mapped([1]), OutOfMemory, &words);
        assert_fails(Array::<u8>::pinned([1]), OutOfMemory, &words);
        assert_eq!(Array::from_slice(&[1u32, 2, 3])?.to_vec()?, [1, 2, 3]);
        assert_eq!(device.memory_usage()?.pinned, 2 * MIB);

        device.set_pinned_memory_limit(None)?;
        Array::<u8>::mapped([8 * MIB]).map(drop)
    });
}

#[test]
fn the_cpu_has_no_pool_to_limit() -> cuprum::Result<()> {
    Device::cpu().set_memory_limit(Some(0))?;
    assert_eq!(Device::cpu().scope(|| filled(2, 7, 0))?.to_vec()?, [7, 7]);
    Ok(())
}

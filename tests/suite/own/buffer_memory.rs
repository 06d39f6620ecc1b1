//! A buffer's transfers, guards, limits and pooling.

use cuprum::ErrorKind::{Borrowed, Driver, Index, InvalidInput, OutOfMemory, Shape};
use cuprum::{Buffer, Device, Result};
use fastrand::Rng;

use crate::isolated::{on_mock, on_mock_and_devices, on_mock_and_gpus};
use crate::kernels::buffers::Material;
use crate::refusal::assert_fails;
use crate::support::{devices, on_each_device};

/// Its size divides no piece that a transfer is cut into, and it has padding.
#[derive(Clone, Copy, Debug, PartialEq, cuda_std::DeviceCopy)]
#[repr(C)]
struct Odd(bool, u32, Material);

fn odd(number: u32) -> Odd {
    Odd(number.is_multiple_of(3), number, Material::Mirror)
}

/// Copies at random between parts of buffers in every kind of memory, and the same in vectors.
fn copy_at_random() -> Result<()> {
    const LEN: usize = 300;
    let (mut rng, mut buffers) = (Rng::with_seed(11), vec![Buffer::pinned(LEN, odd(0))?]);
    for device in devices() {
        buffers.push(device.scope(|| Buffer::full(LEN, odd(0)))?);
        buffers.push(device.scope(|| Buffer::mapped(LEN, odd(0)))?);
    }
    let mut model = vec![vec![odd(0); LEN]; buffers.len()];
    for _ in 0..400 {
        let len = rng.usize(..=LEN);
        let [(to, there), (from, here)] = [(); 2].map(|()| {
            let start = rng.usize(..=LEN - len);
            (rng.usize(..buffers.len()), start..start + len)
        });
        let (mut target, source) =
            (buffers[to].slice(there.clone())?, buffers[from].slice(here.clone())?);
        let mut values = model[from][here].to_vec();
        match rng.u8(..4) {
            0 => target.copy_from(&source)?,
            1 => target.copy_from(&source.to(&target.device())?)?,
            2 => {
                assert_eq!(source.to_vec()?, values);
                continue;
            }
            _ => {
                values.fill_with(|| odd(rng.u32(..)));
                target.copy_from_slice(&values)?;
            }
        }
        model[to][there].copy_from_slice(&values);
    }
    assert_eq!(buffers.iter().map(Buffer::to_vec).collect::<Result<Vec<_>>>()?, model);
    Ok(())
}

#[test]
fn random_copies_between_all_memories_match_a_model() {
    on_mock_and_devices(&[("MOCK_CARDS", "2")], copy_at_random);
}

#[test]
fn fills_and_round_trips_keep_every_value() {
    on_mock_and_devices(&[], || {
        for len in [0, 1, 5461, 5462, 5463, 400_001] {
            let mut buffer = Buffer::full(len, odd(9))?;
            assert_eq!((buffer.len(), buffer.is_empty()), (len, len == 0));
            assert!(buffer.to_vec()? == vec![odd(9); len], "{len}");

            let (values, earlier) = (Vec::from_iter((0..len as u32).map(odd)), buffer.copy()?);
            buffer.copy_from_slice(&values)?;
            assert!(buffer.to(&Device::cpu())?.to_vec()? == values, "{len}");
            assert!(earlier.to_vec()? == vec![odd(9); len], "{len}");
        }
        Ok(())
    });
}

#[test]
fn a_guard_holds_only_its_own_values() {
    on_mock_and_devices(&[], || {
        for buffer in [Buffer::mapped(4, odd(0))?, Buffer::pinned(4, odd(0))?] {
            let (mut front, mut back) = (buffer.slice(..2)?, buffer.slice(2..)?);
            let mut guard = front.host_mut()?;
            guard[1] = odd(1);
            back.copy_from_slice(&[odd(2), odd(3)])?;
            assert_fails(buffer.get(1), Borrowed, &["host_mut"]);
            assert_fails(buffer.copy(), Borrowed, &["host_mut"]);
            drop(guard);

            let guard = buffer.host()?;
            assert_fails(back.copy_from(&front), Borrowed, &["`host`"]);
            assert_eq!((&*guard, back.get(1)?), (&[0, 1, 2, 3].map(odd)[..], odd(3)));
        }
        Ok(())
    });
}

#[test]
fn a_gpus_own_memory_is_pooled_and_has_no_guard() {
    on_mock_and_gpus(&[], || {
        let (device, make) = (Device::current()?, || Buffer::full(10_000, odd(1)));
        assert_fails(make()?.host(), InvalidInput, &["Buffer::mapped"]);
        let idle = device.memory_usage()?;
        assert!(idle.in_use == 0 && idle.cached >= 120_000, "{idle:?}");
        let buffer = make()?;
        assert_eq!((device.memory_usage()?.in_use, buffer.get(9999)?), (idle.cached, odd(1)));
        assert_eq!(device.memory_usage()?.cached, 0);
        Ok(())
    });
}

#[test]
#[expect(clippy::reversed_empty_ranges, reason = "it must be refused")]
fn wrong_ranges_and_sizes_are_refused() {
    on_each_device(|| {
        let mut buffer = Buffer::full(3, [7u8; 32])?;
        assert_eq!(
            format!("{buffer:?}"),
            format!("Buffer<[u8; 32]> of length 3 on {}", buffer.device())
        );
        assert_fails(buffer.slice(2..4), Index, &["2..4", "3 values"]);
        assert_fails(buffer.slice(2..1), Index, &["2..1"]);
        assert_fails(buffer.slice(..=usize::MAX), Index, &["0..18446744073709551616"]);
        assert_fails(buffer.get(3), Index, &["index 3", "3 values"]);
        assert_eq!((buffer.slice(3..)?.len(), buffer.slice(1..=2)?.len()), (0, 2));
        assert_fails(buffer.copy_from_slice(&[[0; 32]]), Shape, &["1 values", "of 3"]);
        assert_fails(buffer.copy_from(&buffer.slice(1..)?), Shape, &["2 values", "of 3"]);
        for len in [usize::MAX, 1 << 59, 1 << 58] {
            assert_fails(Buffer::full(len, [0u8; 32]), Shape, &["[u8; 32]", "overflows"]);
        }
        assert_fails(Buffer::full(1 << 37, [0u8; 32]), OutOfMemory, &[]);
        assert_eq!(buffer.to_vec()?, [[7; 32]; 3]);
        Ok(())
    });
}

#[test]
fn a_transfer_that_breaks_off_leaves_nothing_to_read() {
    on_mock(&[("MOCK_FAIL", "cuEventSynchronize:1")], || {
        let (mut buffer, values) = (Buffer::full(400_000, odd(0))?, vec![odd(1); 400_000]);
        assert_fails(buffer.copy_from_slice(&values), Driver, &[]);
        assert_fails(buffer.get(0), Driver, &[]);
        buffer.copy_from_slice(&values)?;
        assert_eq!(buffer.get(399_999)?, odd(1));
        Ok(())
    });
}

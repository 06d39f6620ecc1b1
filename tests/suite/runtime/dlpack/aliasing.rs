//! Memory that is imported more than once, or comes back.

use std::ops::Range;

use cuprum::ErrorKind::{Borrowed, InvalidInput};
use cuprum::{Array, Device, Graph, Grid, Result, Stream, interop, launch, s};
use fastrand::Rng;

use super::{Memory, export, give_back, import};
use crate::isolated::{FUSE_ALWAYS, on_mock_and_devices};
use crate::kernels::streams::late_mix;
use crate::refusal::assert_fails;
use crate::runtime::{SLOW, fill, mix};

const LEN: usize = 48;

/// Runs random work on three streams through the arrays that `wrap` gives for parts of one memory,
/// which holds zeros, and says whether that ends as it would in sequence.
fn agrees_with_model(seed: u64, wrap: &dyn Fn(Range<usize>) -> Result<Array<u32>>) -> Result<bool> {
    let (mut rng, mut model) = (Rng::with_seed(seed), [0u32; LEN]);
    let streams = [Stream::current()?, Stream::new()?, Stream::new()?];
    // All are made first, so that only the work itself can order the streams.
    let mut parts = Vec::new();
    for start in (0..=LEN - 8).step_by(5).chain([0, 5]) {
        parts.push((start..start + 8, wrap(start..start + 8)?));
    }
    let mut reads = Vec::new();
    for step in 0..150 {
        let [(to, target), (from, source)] =
            [0; 2].map(|_| parts[rng.usize(..parts.len())].clone());
        let (mut target, old) = (target, model[from.clone()].to_vec());
        let pairs = model[to.clone()].iter_mut().zip(&old);
        // Unlike a scope, this leaves the default stream's work deferred.
        let stream = &streams[rng.usize(..3)];
        let on_stream = |work: &mut dyn FnMut() -> Result<()>| match stream == &streams[0] {
            true => work(),
            false => stream.scope(work),
        };
        match rng.u8(..5) {
            0 => {
                on_stream(&mut || fill(&target, step, 100))?;
                pairs.for_each(|(to, _)| *to = step);
            }
            1 => {
                on_stream(&mut || target.assign(&source))?;
                pairs.for_each(|(to, from)| *to = *from);
            }
            2 => {
                on_stream(&mut || target.try_add_assign((&source * 3 + 1).flip(0)?))?;
                let new = old.iter().rev().map(|from| from.wrapping_mul(3).wrapping_add(1));
                pairs.zip(new).for_each(|((to, _), new)| *to = to.wrapping_add(new));
            }
            _ => on_stream(&mut || {
                reads.push(((&source ^ 1) ^ 3, old.iter().map(|from| from ^ 2).collect()));
                Ok(())
            })?,
        }
    }
    reads.extend(parts.iter().map(|(range, part)| (part.clone(), model[range.clone()].to_vec())));
    reads.iter().try_fold(true, |all, (read, expected)| Ok(all & (read.to_vec()? == *expected)))
}

#[test]
fn overlapping_imports_are_ordered() {
    on_mock_and_devices(&[FUSE_ALWAYS], || {
        let memory = Memory::new(&[0; LEN])?;
        assert!(agrees_with_model(1, &|range| memory.import(range))?);
        Ok(())
    });
}

#[test]
fn memory_that_comes_back_is_ordered_with_its_array() {
    on_mock_and_devices(&[FUSE_ALWAYS], || {
        let x = Array::<u32>::zeros([LEN + 3])?.slice(s![3..])?;
        let managed = export(&x, Some(-1))?;
        let memory = Memory::of(managed)?;
        let either = |range: Range<usize>| match range.start % 2 {
            0 => memory.import(range),
            _ => x.slice(s![range]),
        };
        assert!(agrees_with_model(2, &either)?);
        give_back(managed);
        Ok(())
    });
}

#[test]
fn memory_that_left_as_a_pointer_is_ordered_with_its_array() {
    on_mock_and_devices(&[], || {
        let (x, side) = (Array::<u32>::zeros([8])?, Stream::new()?);
        let back = Memory { device: x.device(), data: interop::as_ptr(&x) }.import(2..6)?;
        side.scope(|| fill(&x, 7, SLOW))?;
        assert_eq!(back.to_vec()?, [7; 4]);
        Ok(())
    });
}

#[test]
fn each_of_many_imports_stays_ordered() {
    on_mock_and_devices(&[], || {
        let (memory, side) = (Memory::new(&[0; 300])?, Stream::new()?);
        // Every second one touches the next.
        let parts = (0..100).map(|i| memory.import(3 * i..3 * i + 2 + i % 2));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        for (value, probe) in (1..).zip([0, 1, 2, 33, 99]) {
            fill(&parts[probe], 0, SLOW)?;
            parts.iter().try_for_each(|part| fill(part, value, 0))?;
            assert_eq!(side.scope(|| parts[probe].to_vec())?[..2], [value; 2]);
        }
        Ok(())
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_host_import_does_not_wait_for_a_gpus_imports_around_it() {
    crate::isolated::on_mock(&[], || {
        let host = Device::cpu().scope(|| Memory::new(&[5; 200]))?;
        let (card, busy) = (Memory { device: Device::current()?, ..host }, Array::empty([1])?);
        (0..50).try_for_each(|value| fill(&busy, value, 0))?;
        // Nothing uses their elements.
        let _around =
            (0..100).map(|i| card.import(2 * i..2 * i + 1)).collect::<Result<Vec<_>>>()?;
        assert_eq!(host.import(11..12)?.to_vec()?, [5]);
        assert!(!Stream::current()?.is_done()?);
        Ok(())
    });
}

#[test]
#[cfg(target_os = "linux")]
fn the_model_notices_arrays_that_are_not_known_to_overlap() {
    crate::isolated::on_mock(&[], || {
        let memory = Memory::new(&[0; LEN])?;
        assert!(!agrees_with_model(1, &|range| memory.unseen(range))?);
        Ok(())
    });
}

#[test]
fn an_operation_sees_that_its_imports_overlap() {
    on_mock_and_devices(&[], || {
        let values = Vec::from_iter(0..5000);
        let memory = Memory::new(&values)?;
        let (early, mut late) = (memory.import(0..4999)?, memory.import(1..5000)?);
        late.try_add_assign(&early)?;
        assert!(late.to_vec()?.into_iter().eq((0..4999).map(|i| 2 * i + 1)));

        let arguments = (&early, &mut late.clone(), 1u32, 0u32);
        // SAFETY: it is refused.
        let raw = unsafe { launch(late_mix, Grid::new(1, 32), arguments) };
        assert_fails(raw, InvalidInput, &["overlaps"]);

        // The same elements need no copy, and those apart none either.
        let (twin, mut apart) = (memory.import(1..5000)?, memory.import(0..1)?);
        assert_eq!(Graph::capture(|| late.try_add_assign(&twin))?.0.kernel_count(), 1);
        let one = twin.slice(s![..1])?;
        assert_eq!(Graph::capture(|| apart.try_add_assign(&one))?.0.kernel_count(), 1);
        Ok(())
    });
}

#[test]
fn a_mapped_array_that_comes_back_is_ordered_with_its_guards() {
    on_mock_and_devices(&[], || {
        let mut x = Array::<u32>::mapped([4])?;
        x.host_mut()?.copy_from_slice(&[1, 2, 3, 4]);
        let back = import(export(&x, Some(-1))?)?.into_array::<u32>()?;
        let before = Array::from_slice(&[10; 4])? + &back;
        x.host_mut()?[0] = 5;
        x.slice(s![1..])?.copy_from(&back.slice(s![..3])?)?;
        assert_eq!(
            (before.to_vec()?, back.host()?.to_vec()),
            (vec![11, 12, 13, 14], vec![5, 5, 2, 3])
        );
        Ok(())
    });
}

#[test]
fn a_graph_orders_and_keeps_its_imports() {
    on_mock_and_devices(&[], || {
        let (memory, side) = (Memory::new(&[1; 12])?, Stream::new()?);
        let (first, mut second) = (memory.import(0..8)?, memory.import(4..12)?);
        let (graph, (before, after)) = Graph::capture(|| {
            let before = &first + 10;
            second.try_add_assign(1)?;
            let after = &first + 20;
            fill(&second, 5, SLOW)?;
            side.scope(|| mix(&first, 1, &after, 0))?;
            Ok((before, after))
        })?;
        let last = graph.kernel_count() - 1;
        assert!(graph.to_dot().contains(&format!("n{} -> n{last}", last - 1)));
        drop((first, second));
        let whole = memory.import(0..12)?;
        for _ in 0..2 {
            side.scope(|| fill(&whole, 1, SLOW))?;
            graph.launch()?;
            assert_eq!(whole.to_vec()?, [[22; 4], [27; 4], [5; 4]].concat());
            assert_eq!(before.to_vec()?, [11; 8]);
            assert_eq!(after.to_vec()?, [[21; 4], [22; 4]].concat());
        }
        Ok(())
    });
}

#[test]
fn a_guard_holds_the_same_bytes_of_other_imports() -> Result<()> {
    Device::cpu().scope(|| {
        let memory = Memory::new(&[0; 12])?;
        let mut held = memory.import(4..8)?;
        let _guard = held.host_mut()?;
        assert_fails(memory.import(7..9)?.to_vec(), Borrowed, &["host_mut"]);
        memory.import(0..4)?.assign(memory.import(8..12)?)
    })
}

#[test]
#[cfg(target_os = "linux")]
fn reading_an_import_fuses() {
    use crate::runtime::mock::calls;
    crate::isolated::on_mock(&[FUSE_ALWAYS], || {
        let memory = Memory::new(&[1, 2, 3, 4])?;
        // Nothing is deferred before the pool knows the card's room.
        Array::<u32>::empty([1])?;
        let launched = calls("cuLaunchKernelEx");
        let y = (memory.import(0..3)? * 2 + memory.import(1..4)?) * 10;
        assert_eq!(y.to_vec()?, [40, 70, 100]);
        assert_eq!(calls("cuLaunchKernelEx") - launched, 1);
        Ok(())
    });
}

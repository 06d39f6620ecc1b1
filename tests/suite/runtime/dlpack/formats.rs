//! Types, layouts and flags in both directions, and tensors that are refused.

use std::ptr::{null, null_mut};
use std::sync::Arc;

use cuprum::ErrorKind::{Capture, InvalidInput, Shape, Unsupported};
use cuprum::interop::dlpack::{self, Abi, Tensor};
use cuprum::{Array, Complex, DType, Device, Graph, Result, bf16, f16, fft, linalg, ops, s};

use super::{DataType, Managed, Memory, export, give_back, import, is_deleted, view};
use crate::isolated::on_mock_and_devices;
use crate::refusal::assert_fails;
use crate::runtime::fill;
use crate::support::on_each_device;

fn counting() -> Result<Memory> {
    Memory::new(&Vec::from_iter(0..24))
}

#[test]
fn every_type_has_its_code() -> Result<()> {
    macro_rules! zeros {
        ($($type:ty: $code:literal),*) => {
            [$((Tensor::from(Array::<$type>::empty([2])?), $code, size_of::<$type>() * 8)),*]
        };
    }
    Device::cpu().scope(|| {
        let all = zeros!(
            i8: 0, i16: 0, i32: 0, i64: 0, u8: 1, u16: 1, u32: 1, u64: 1, f16: 2, f32: 2, f64: 2,
            bf16: 4, Complex<f32>: 5, Complex<f64>: 5, bool: 6
        );
        for (tensor, code, bits) in all {
            // SAFETY: the CPU has no stream.
            let managed = unsafe { tensor.export(Abi::Versioned, None) }?;
            assert_eq!(view(managed).tensor.dtype, DataType(code, bits as u8, 1));
            assert_eq!(import(managed)?.dtype(), tensor.dtype());
        }
        let tensor = Tensor::from(Array::<f64>::empty([2])?);
        assert_fails(tensor.into_array::<f32>(), InvalidInput, &["f32", "f64"]);
        Ok(())
    })
}

#[test]
fn any_strides_are_imported() {
    let cases: [(&[i64], &[i64], u64, &[u32]); 9] = [
        (&[2, 3], &[], 1, &[1, 2, 3, 4, 5, 6]),
        (&[2, 2], &[1, 12], 0, &[0, 12, 1, 13]),
        (&[2, 3], &[-6, 2], 7, &[7, 9, 11, 1, 3, 5]),
        (&[2, 2], &[0, -1], 23, &[23, 22, 23, 22]),
        (&[3, 2], &[2, 2], 0, &[0, 2, 2, 4, 4, 6]),
        (&[1, 2], &[i64::MIN, 5], 0, &[0, 5]),
        // CuPy's way of saying -1.
        (&[3], &[(1 << 62) - 1], 2, &[2, 1, 0]),
        (&[], &[], 9, &[9]),
        (&[3, 0], &[i64::MAX, -7], 0, &[]),
    ];
    on_mock_and_devices(&[], || {
        let memory = counting()?;
        for (shape, strides, first, expected) in cases {
            let place = |managed: &mut Managed| match expected.is_empty() {
                true => managed.tensor.data = null_mut(),
                false => managed.tensor.byte_offset = 4 * first,
            };
            let x = import(memory.offer([shape, strides], (), place))?.into_array::<u32>()?;
            assert!(x.shape().iter().map(|&len| len as i64).eq(shape.iter().copied()));
            assert_eq!((x.device(), &x.to_vec()?[..]), (memory.device, expected));
            assert_eq!(x.sum()?.item()?, expected.iter().map(|&x| u64::from(x)).sum::<u64>());
        }
        // Page-locked memory is the CPU's, and managed memory its card's.
        let kind = if memory.device.is_cpu() { 3 } else { 13 };
        let x = import(memory.offer([&[2], &[]], (), |it| it.tensor.device[0] = kind))?;
        assert_eq!(x.into_array::<u32>()?.device(), memory.device);
        assert_eq!(dlpack::stream((kind, 0))?.is_none(), memory.device.is_cpu());
        Ok(())
    });
}

#[test]
fn views_are_exported_as_they_lie() {
    on_each_device(|| {
        let x = Array::from_slice(&Vec::from_iter(0..24u32))?.reshape([4, 6])?;
        let whole = export(&x, None)?;
        let views: [(Array<u32>, usize, &[i64], u64); 5] = [
            (x.slice(s![1..3;-1, 1..;2])?, 13, &[2, 3, -6, 2], 0),
            (x.slice(s![2, ..])?.insert_axis(0)?, 12, &[1, 6, 6, 1], 0),
            (x.slice(s![1, 1])?, 7, &[], 0),
            (x.slice(s![1, ..])?.broadcast_to([2, 6])?, 6, &[2, 6, 0, 1], 1),
            (x.slice(s![0, ..])?.windows(2, 0)?, 0, &[5, 2, 1, 1], 1),
        ];
        for (array, first, axes, flags) in views {
            let managed = export(&array, None)?;
            let Managed { version: [major, _], flags: found, tensor, .. } = *view(managed);
            // SAFETY: a tensor has that many lengths and strides.
            let list = |first| unsafe { std::slice::from_raw_parts(first, tensor.ndim as usize) };
            assert_eq!([list(tensor.shape), list(tensor.strides)].concat(), axes);
            assert_eq!(tensor.data, view(whole).tensor.data.wrapping_add(first));
            assert_eq!((major, found, tensor.byte_offset), (1, flags, 0));
            assert_eq!(
                tensor.device,
                counting()?.device.ordinal().map_or([1, 0], |n| [2, n as i32])
            );
            assert_eq!(import(managed)?.into_array::<u32>()?.to_vec()?, array.to_vec()?);
        }
        give_back(whole);

        let empty = export(&Array::<u32>::empty([0, 3])?, None)?;
        assert!(view(empty).tensor.data.is_null());
        assert_eq!(import(empty)?.into_array::<u32>()?.shape(), [0, 3]);

        drop(Array::from_slice(&[9u32; 4])?);
        let unwritten = export(&Array::<u32>::empty([4])?, None)?;
        x.device().synchronize()?;
        assert_eq!(Memory::of(unwritten)?.unseen(0..4)?.to_vec()?, [0; 4]);
        give_back(unwritten);

        let wrong = if x.device().is_cpu() { 1 } else { 0 };
        assert_fails(export(&x, Some(wrong)), InvalidInput, &[&format!("stream {wrong}")]);
        assert_fails(export(&x, Some(-2)), InvalidInput, &["stream -2"]);
        assert_fails(Graph::capture(|| export(&x, None)), Capture, &["export"]);
        let memory = counting()?;
        assert_fails(Graph::capture(|| memory.import(0..1)), Capture, &["import"]);
        Ok(())
    });
}

#[test]
fn a_tensor_that_is_refused_is_deleted() -> Result<()> {
    let memory = Device::cpu().scope(counting)?;
    let refused = |axes: [&[i64]; 2], change: fn(&mut Managed), kind, words: &[&str]| {
        let owner = Arc::new(());
        assert_fails(import(memory.offer(axes, owner.clone(), change)), kind, words);
        assert!(is_deleted(&owner), "{words:?}");
    };
    let two: [&[i64]; 2] = [&[2], &[]];
    refused(two, |it| it.version = [2, 1], Unsupported, &["2.1"]);
    refused(two, |it| it.tensor.device = [10, 3], Unsupported, &["(10, 3)"]);
    refused(two, |it| it.tensor.device = [2, -1], Unsupported, &["(2, -1)"]);
    refused(two, |it| it.tensor.dtype = DataType(2, 32, 4), Unsupported, &["4 lanes"]);
    refused(two, |it| it.tensor.dtype = DataType(10, 8, 1), Unsupported, &["code 10"]);
    refused(two, |it| it.tensor.dtype = DataType(5, 32, 1), Unsupported, &["32 bits"]);
    refused(two, |it| it.tensor.data = null_mut(), InvalidInput, &["null"]);
    refused(two, |it| it.tensor.ndim = -1, Shape, &["-1 axes"]);
    refused(two, |it| it.tensor.shape = null(), Shape, &["null"]);
    refused([&[1; 9], &[]], |_| {}, Shape, &["9 axes"]);
    refused([&[2, -3], &[]], |_| {}, Shape, &["[2, -3]"]);
    refused([&[1 << 40, 1 << 40], &[0, 0]], |_| {}, Shape, &["overflows"]);
    for stride in [i64::MAX, i64::MIN, 1 << 61, -1 << 60] {
        refused([&[2], &[stride]], |_| {}, Shape, &["overflow"]);
    }
    let askew =
        |it: &mut Managed| (it.tensor.dtype, it.tensor.byte_offset) = (DataType(5, 64, 1), 4);
    refused(two, askew, InvalidInput, &[DType::ComplexF32.name(), "multiple of 8"]);
    import(memory.offer(two, (), |it| it.deleter = None)).map(drop)
}

#[test]
fn nothing_writes_a_read_only_import() {
    on_mock_and_devices(&[], || {
        let memory = counting()?;
        let marked = import(memory.offer([&[4], &[]], (), |it| it.flags = 1))?;
        let own = Array::from_slice(&[0u32, 1, 2, 3])?;
        // SAFETY: the default stream, and the tensor is used once.
        let unversioned = unsafe {
            let managed = Tensor::from(own.clone()).export(Abi::Unversioned, None)?;
            Tensor::import(managed, Abi::Unversioned)?
        };
        for (tensor, cause) in [(marked, "marked"), (unversioned, "JAX")] {
            let mut x = tensor.clone().into_array::<u32>()?;
            let mut square = x.reshape([2, 2])?;
            let other = square.copy()?;
            let mut writes = vec![
                x.assign(1),
                x.slice(s![1..])?.try_add_assign(1),
                x.copy_from_slice(&[0; 4]),
                x.copy_from(&own.to(&Device::cpu())?),
                ops::cast_into(&mut x, &own),
                square.try_mul_assign(&other),
                fill(&x, 1, 0),
                Graph::capture(|| fill(&x, 1, 0)).map(drop),
            ];
            writes.extend(x.device().is_cpu().then(|| x.host_mut().map(drop)));
            for outcome in writes {
                assert_fails(outcome, InvalidInput, &["read-only", cause]);
            }
            assert_fails(x.assign(1), InvalidInput, &["`assign`"]);
            assert_eq!((&x + 1).to_vec()?, [1, 2, 3, 4]);

            let again = export(&x, None)?;
            assert_eq!(view(again).flags, 1);
            // SAFETY: the first is deleted once, and the second fails.
            unsafe {
                dlpack::delete(again, Abi::Versioned);
                assert_fails(tensor.export(Abi::Unversioned, None), Unsupported, &["read-only"]);
            }
        }
        // The flag belongs to the import, not to the memory.
        memory.import(0..4)?.assign(5)
    });
}

/// An import is aligned only to its elements, and an operation must not claim to write its input.
#[test]
fn each_family_reads_a_read_only_import() {
    let entry = |i: usize| if i.is_multiple_of(17) { 20.0 } else { ((i / 16 + i % 16) % 3) as f32 };
    let values: Vec<f32> = (0..256).map(entry).collect();
    type Operation = fn(&Array<f32>) -> Result<Array<f32>>;
    let operations: [Operation; 9] = [
        |x| x.softmax(1),
        |x| x.cumsum(),
        |x| x.sort(1),
        |x| x.filter(&x.gt(1.0)?),
        |x| Array::concatenate(&[x, x], 1),
        |x| x.matmul(x),
        |x| fft::rfft(x, 1)?.abs(),
        |x| linalg::solve(x, x),
        |x| linalg::cholesky(x),
    ];
    on_each_device(|| {
        let bits = [0].into_iter().chain(values.iter().map(|value| value.to_bits()));
        let askew = |it: &mut Managed| {
            (it.flags, it.tensor.byte_offset, it.tensor.dtype) = (1, 4, DataType(2, 32, 1));
        };
        let managed = Memory::new(&Vec::from_iter(bits))?.offer([&[16, 16], &[]], (), askew);
        let x = import(managed)?.into_array::<f32>()?;
        let own = Array::from_slice(&values)?.reshape([16, 16])?;
        for (number, operation) in operations.iter().enumerate() {
            let error = (operation(&x)? - operation(&own)?).abs()?.max()?.item()?;
            assert!(error < 1e-3, "operation {number} differs by {error}");
        }
        Ok(())
    });
}

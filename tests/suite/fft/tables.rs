//! The tables that transforms keep: in graphs, across streams and threads, and their bound. Each
//! test has a process of its own, so its transforms are the first of their lengths.

use cuprum::fft::{self, Mode};
use cuprum::{Array, Complex, Device, Graph, Result, Stream};

use super::{Wide, relative_error, widened};
use crate::isolated::{on_mock, on_mock_and_devices};

/// Its transform is `height` at every bin.
fn impulse(len: usize, height: f32) -> Result<Array<Complex<f32>>> {
    let mut values = vec![Complex::default(); len];
    values[0].re = height;
    Array::from_slice(&values)
}

#[track_caller]
fn assert_flat(spectrum: &Array<Complex<f32>>, height: f64) {
    let expected = vec![Wide::from(height); spectrum.len()];
    assert!(relative_error(&widened(spectrum).unwrap(), &expected) < 1e-6);
}

#[test]
fn a_graph_captures_a_first_transform_and_keeps_its_tables() {
    on_mock_and_devices(&[], || {
        let (mut z, x) = (impulse(67, 1.0)?, Array::<f32>::ones([5, 4, 3])?);
        let (graph, (spectrum, sums)) =
            Graph::capture(|| Ok((fft::fft(&z, 0)?, fft::convolve(&x, &x, Mode::Valid)?)))?;
        // Whatever was freed is now overwritten.
        Device::current()?.trim_memory()?;
        let spoilt = [64, 67, 256].map(|len| Array::full([len], Complex::new(f32::NAN, 0.0)));
        Device::current()?.synchronize()?;
        for height in [2.0, 3.0] {
            z.assign(&impulse(67, height)?)?;
            graph.launch()?;
            assert_flat(&spectrum, height.into());
            assert!((sums.item()? - 60.0).abs() < 1e-4);
        }
        assert_eq!(Graph::capture(|| fft::fft(&z, 0))?.0.kernel_count(), 1);
        spoilt.into_iter().try_for_each(|array| array.map(drop))
    });
}

#[test]
fn other_streams_and_threads_wait_for_a_new_table() {
    on_mock_and_devices(&[], || {
        // The mock runs nothing until it must, so the first stream has not made its tables yet.
        let (z, streams) = (impulse(71, 1.0)?, [Stream::new()?, Stream::new()?]);
        let [first, second] = streams.each_ref().map(|stream| stream.scope(|| fft::fft(&z, 0)));
        assert_flat(&second?, 1.0);
        assert_flat(&first?, 1.0);

        let (z, device) = (impulse(73, 2.0)?, Device::current()?);
        let transform = || device.scope(|| Stream::new()?.scope(|| fft::fft(&z, 0)));
        std::thread::scope(|scope| {
            for thread in [(); 4].map(|()| scope.spawn(transform)) {
                assert_flat(&thread.join().unwrap()?, 2.0);
            }
            Ok(())
        })
    });
}

#[test]
fn tables_are_bounded_and_trimmed() {
    on_mock(&[("MOCK_EXECUTE", "0"), ("MOCK_MEMORY", "1073741824")], || {
        let (device, z) = (Device::current()?, impulse(1, 1.0)?);
        let before = device.memory_usage()?.in_use;
        // Each of these primes has tables of 48 MiB.
        for len in [2_000_003, 2_000_029, 2_000_039, 2_000_081, 2_000_083, 2_000_093, 2_000_107] {
            fft::fft(&z, fft::Transform::along(0).lengths([len]))?;
        }
        let kept = device.memory_usage()?.in_use - before;
        assert!((200 << 20..270 << 20).contains(&kept), "{kept}");
        device.trim_memory()?;
        assert_eq!(device.memory_usage()?.in_use, before);
        Ok(())
    });
}

#[test]
fn tables_give_way_when_memory_is_short() {
    on_mock(&[("MOCK_EXECUTE", "0"), ("MOCK_MEMORY", "1073741824")], || {
        let (device, z) = (Device::current()?, impulse(1, 1.0)?);
        device.set_memory_limit(Some(200 << 20))?;
        fft::fft(&z, fft::Transform::along(0).lengths([2_000_003]))?;
        assert!(device.memory_usage()?.in_use > 40 << 20);
        Array::<u8>::empty([190 << 20]).map(drop)
    });
}

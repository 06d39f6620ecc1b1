//! What is refused.

use cuprum::ErrorKind::{DeviceMismatch, InvalidInput, Shape, Unsupported};
use cuprum::fft::{self, Mode, Transform};
use cuprum::{Array, Complex, Device, s};

use crate::isolated::on_mock;
use crate::refusal::assert_fails;
use crate::support::on_each_device;

#[test]
fn bad_axes_and_lengths_are_named() {
    on_each_device(|| {
        let (x, z) = (Array::<f32>::zeros([4, 1])?, Array::<Complex<f32>>::zeros([4, 1])?);
        let first = |lengths: &[usize]| Transform::along(0).lengths(lengths);
        assert_fails(fft::fft(&z, 2), Shape, &["`fft`", "axis 2", "[4, 1]"]);
        assert_fails(fft::ifft(&z, [0, 0]), Shape, &["`ifft`", "axis 0 twice"]);
        assert_fails(fft::fftshift(&x, -3), Shape, &["`fftshift`", "axis -3"]);
        assert_fails(fft::rfft(&x, []), Shape, &["`rfft`", "needs an axis"]);
        assert_fails(fft::rfft(&x, first(&[4, 4])), Shape, &["[4, 4]", "axes [0]"]);
        assert_fails(fft::ihfft(&x, first(&[0])), Shape, &["`ihfft`", "length 0"]);
        assert_fails(fft::irfft(&z, 1), Shape, &["`irfft`", "axis 1", "`Transform::lengths`"]);
        assert_fails(fft::fft(&z.slice(s![..0, ..])?, 0), Shape, &["[0, 1]", "length 0"]);
        for len in [(1 << 31) - 1, 1 << 32, usize::MAX] {
            assert_fails(fft::fft(&z, first(&[len])), Unsupported, &[&len.to_string(), "2^31"]);
        }
        assert_fails(fft::fftfreq::<f32>(0, 1.0), InvalidInput, &["`fftfreq`", "0 and 1"]);
        assert_fails(fft::rfftfreq::<f64>(8, 0.0), InvalidInput, &["`rfftfreq`", "8 and 0"]);
        Ok(())
    });
}

#[test]
fn operands_of_a_convolution_must_suit_each_other() {
    on_each_device(|| {
        let x = Array::<f32>::zeros([4, 2])?;
        let refused = fft::convolve(&x, &x.flatten()?, Mode::Full);
        assert_fails(refused, Shape, &["`convolve`", "[4, 2] and [8]"]);
        let refused = fft::correlate(&x, &x.t(), Mode::Valid);
        assert_fails(refused, Shape, &["`correlate`", "`Mode::Valid`", "[4, 2] and [2, 4]"]);
        let refused = fft::convolve(&x, &x.slice(s![..0, ..])?, Mode::Same);
        assert_fails(refused, Shape, &["not empty", "[0, 2]"]);
        Ok(())
    });
    on_mock(&[], || {
        let x = Array::<f32>::zeros([4])?;
        let refused = fft::convolve(&x, &x.to(&Device::cpu())?, Mode::Full);
        assert_fails(refused, DeviceMismatch, &["`convolve`", "cpu"]);
        Ok(())
    });
}

//! Operations that compute along axes.

use cuprum::{Array, Axes, Element, Float, Result, f16};
use fastrand::Rng;

use super::{any_axis, small_numbers, small_shape};
use crate::numpy::Cases;
use crate::support::{on_each_device, random_view};

#[test]
fn products_and_differences_match_numpy() {
    Cases::check(|cases| {
        let rng = &mut Rng::with_seed(1403);
        for round in 0..40 {
            let shape = small_shape(rng, 3);
            let x = small_numbers::<i32>(rng, &shape)?;
            let ((a, at), order) = (any_axis(rng, x.ndim()), round % 4);
            cases.given("x", &x)?;
            cases.equal(&x.sum_axis(Axes::keep(a))?, &format!("x.sum({a}, keepdims=True)"))?;
            cases.equal(&x.diff(order, a)?, &format!("np.diff(x, {order}, {a})"))?;
            cases.equal(&x.cumprod_axis(a)?, &format!("np.cumprod(x, {a})"))?;
            cases.equal(&x.count_nonzero_axis(a)?, &format!("np.count_nonzero(x, {a})"))?;
            cases.equal(&x.gt(0)?.count_nonzero()?, "np.count_nonzero(x > 0)")?;

            let y = small_numbers::<i32>(rng, &[2, shape[at], 3])?;
            cases.given("y", &y)?;
            cases.equal(&x.outer(&y)?, "np.outer(x, y)")?;
            cases.equal(&x.tensordot(&y, a, 1)?, &format!("np.tensordot(x, y, ({a}, 1))"))?;
            cases.equal(&x.tensordot(&y, [], [])?, "np.tensordot(x, y, 0)")?;
            cases.equal(&x.tensordot(&x, .., ..)?, "np.tensordot(x, x, x.ndim)")?;
            let crossed = y.tensordot(&y.t(), [1, 0], [1, 2])?;
            cases.equal(&crossed, "np.tensordot(y, y.T, ([1, 0], [1, 2]))")?;
            let lens = shape
                .iter()
                .enumerate()
                .map(|(axis, &len)| if axis == at || rng.bool() { len } else { 1 });
            let lens = Vec::from_iter(lens);
            let z = small_numbers::<i32>(rng, &lens)?;
            cases.given("z", &z)?;
            cases.equal(&x.vecdot(&z, a)?, &format!("np.vecdot(x, z, axis={a})"))?;
        }
        // Lines of several chunks, in both of the scan's layouts.
        let (x, _) = random_view(rng, &[1100, 40], |rng| 0.9 + rng.f64() / 5.0)?;
        cases.given("x", &x)?;
        cases.close(&x.cumprod_axis(0)?, "np.cumprod(x, 0)", 1e-12)?;
        cases.close(&x.t().cumprod_axis(-1)?, "np.cumprod(x.T, -1)", 1e-12)?;
        cases.equal(&(x * 3.0).cast::<u8>()?.cumprod()?, "np.cumprod((x * 3).astype('B'))")
    });
}

fn ignore_nan<T: Float>(cases: &mut Cases, rng: &mut Rng, tolerance: f64) -> Result<()> {
    let (shape, density) = (small_shape(rng, 3), [0.0, 0.3, 0.8][rng.usize(..3)]);
    let value = |rng: &mut Rng| match rng.f64() {
        it if it < density => f64::NAN.cast::<T>(),
        it if it > 0.99 => T::HIGHEST,
        _ => (rng.f64() * 3.0 - 1.5).cast(),
    };
    let (x, _) = random_view(rng, &shape, value)?;
    let ((a, at), ddof) = (any_axis(rng, x.ndim()), rng.usize(..3));
    cases.given("x", &x)?;
    let mut close = |found: Array<T>, call: String| {
        cases.close(
            &found,
            &format!("np.{call}.astype(x.dtype)").replace("(x,", "(x.astype('d'),"),
            tolerance,
        )
    };
    close(x.nansum_axis(a)?, format!("nansum(x, {a})"))?;
    close(x.nanprod_axis(a)?, format!("nanprod(x, {a})"))?;
    close(x.nanmean_axis(Axes::keep(a))?, format!("nanmean(x, {a}, keepdims=True)"))?;
    close(x.nanmean()?, "nanmean(x, None)".into())?;
    close(x.nanvar_axis(a, ddof)?, format!("nanvar(x, {a}, ddof={ddof})"))?;
    close(x.nanstd_axis(a, ddof)?, format!("nanstd(x, {a}, ddof={ddof})"))?;
    if shape[at] > 0 {
        close(x.nanmin_axis(a)?, format!("nanmin(x, {a})"))?;
        close(x.nanmax_axis(a)?, format!("nanmax(x, {a})"))?;
        // NumPy refuses a line of nothing but NaN.
        cases.run(format!("y = np.where(np.isnan(x).all({a}, keepdims=True), 0, x)"));
        cases.equal(&x.nanargmin_axis(a)?, &format!("np.nanargmin(y, {a})"))?;
        cases.equal(&x.nanargmax_axis(a)?, &format!("np.nanargmax(y, {a})"))?;
    }
    Ok(())
}

#[test]
fn reductions_that_ignore_nan_match_numpy() {
    Cases::check(|cases| {
        let rng = &mut Rng::with_seed(1404);
        (0..12).try_for_each(|_| {
            ignore_nan::<f16>(cases, rng, 1e-3)?;
            ignore_nan::<f32>(cases, rng, 1e-5)?;
            ignore_nan::<f64>(cases, rng, 1e-13)
        })
    });
}

#[test]
fn half_types_do_not_overflow_on_the_way() {
    on_each_device(|| {
        let x = Array::from_slice(&[300.0f32, -300.0])?.cast::<f16>()?;
        assert_eq!(x.vecdot(&x.abs()?, -1)?.item()?, f16::ZERO);
        let many = Array::full([70_000], f16::from_f32(2.0))?;
        assert_eq!(many.nanmean()?.item()?.to_f32(), 2.0);
        assert_eq!(x.nanstd(0)?.item()?.to_f32(), 300.0);
        Ok(())
    });
}

#[test]
fn sanitize_running_products() {
    on_each_device(|| {
        let x = Array::<i32>::full([2, 40], -2)?;
        let powers = Vec::from_iter((1..=40).map(|n| (-2i64).pow(n)));
        assert_eq!(x.cumprod_axis(-1)?.to_vec()?, powers.repeat(2));
        assert_eq!(x.cumprod_axis(0)?.to_vec()?, [[-2; 40], [4; 40]].concat());
        Ok(())
    });
}

/// Rows that overlap, and are aligned as TMA wants them.
#[test]
fn windows_multiply_like_their_copies() {
    on_each_device(|| {
        let rng = &mut Rng::with_seed(1409);
        let signal = small_numbers::<f16>(rng, &[2296])?.copy()?;
        let frames = signal.windows(256, 0)?.slice(cuprum::s![..;8])?;
        let (filters, packed) = (small_numbers::<f16>(rng, &[256, 128])?, frames.copy()?);
        assert_eq!(frames.matmul(&filters)?.to_vec()?, packed.matmul(&filters)?.to_vec()?);
        Ok(())
    });
}

//! The functions of a complex number over the whole plane: its zeros, infinities, NaNs and cuts, where
//! NumPy follows C as the array API standard does, and the ends of the range.

use cuprum::{Array, Complex, Component, Element, Result};
use fastrand::Rng;

use super::{everywhere, everywhere_against_numpy};
use crate::numpy::Cases;

/// Compares `found` with NumPy's `function` of `x`, computed in `complex128` or better. A part must be
/// NaN, infinite, or a signed zero where NumPy's is, and else near it beside the whole result.
const COMPARE: &str = "
def compare(name, function, units):
    limits = np.finfo(x.dtype)
    exact = function(x.astype(np.clongdouble))
    expected = exact.astype(x.dtype)
    size = np.maximum(*(np.where(np.isfinite(part), abs(part), 0) for part in (expected.real, expected.imag)))
    # The standard leaves the signs open wherever a NaN comes in or goes out.
    unsigned = np.isnan(x) | np.isnan(expected) | np.isinf(x.imag) | np.isinf(x.real) & (name in 'sin cos tan tanh')
    for part in np.real, np.imag:
        a, b = (np.where(unsigned, abs(part(z)), part(z)) for z in (found, expected))
        near = abs(a - b) <= units * limits.eps * size + limits.smallest_subnormal
        same = (a == b) | np.isnan(a) & np.isnan(b) | near & np.isfinite(b)
        wrong = ~same | (part(exact) == 0) & (a == 0) & (np.signbit(a) != np.signbit(b))
        assert not wrong.any(), f'{name} of {x[wrong][:5]} is {found[wrong][:5]}, not {expected[wrong][:5]}'
";

/// Every pair of special values, and random numbers of moderate and of any size.
fn plane<T: Component>() -> Vec<Complex<T>> {
    let (huge, tiny, steep) =
        if size_of::<T>() == 8 { (1.7e308, 1e-310, 710.0) } else { (3.3e38, 1e-40, 89.0) };
    let special = [0.0, tiny, 1e-9, 0.5, 1.0, 2.0, 25.0, steep, huge, f64::INFINITY, f64::NAN];
    let special = special.map(|x| [x, -x]).concat();
    let mut points =
        Vec::from_iter(special.iter().flat_map(|&x| special.iter().map(move |&y| [x, y])));
    let rng = &mut Rng::with_seed(7);
    for spread in [1.0, 8.0, huge.ln()] {
        let mut part =
            || ((rng.f64() * 2.0 - 1.0) * spread).exp() * if rng.bool() { 1.0 } else { -1.0 };
        points.extend((0..200).map(|_| [part(), part()]));
    }
    points.into_iter().map(|[x, y]| Complex::new(x.cast(), y.cast())).collect()
}

fn functions<T: Component>(cases: &mut Cases) -> Result<()> {
    let x = Array::from_slice(&plane::<T>())?;
    cases.run(COMPARE);
    cases.given("x", &x)?;
    macro_rules! compare {
        ($($method:ident = $function:literal within $units:literal,)*) => {$(
            cases.given("found", &x.$method()?)?;
            cases.run(format!("compare('{}', {}, {})", stringify!($method), $function, $units));
        )*};
    }
    compare! {
        sqrt = "np.sqrt" within 2, exp = "np.exp" within 3, ln = "np.log" within 3,
        log2 = "lambda z: by_parts(np.log(z), np.log(np.longdouble(2)))" within 4,
        log10 = "lambda z: by_parts(np.log(z), np.log(np.longdouble(10)))" within 4,
        sin = "np.sin" within 4, cos = "np.cos" within 4, tan = "np.tan" within 6,
        sinh = "np.sinh" within 4, cosh = "np.cosh" within 4, tanh = "np.tanh" within 6,
        asin = "np.arcsin" within 4, acos = "np.arccos" within 4, atan = "np.arctan" within 4,
        asinh = "np.arcsinh" within 4, acosh = "np.arccosh" within 4, atanh = "np.arctanh" within 4,
    }
    cases.equal(&x.is_nan()?, "np.isnan(x)")?;
    cases.equal(&x.is_finite()?, "np.isfinite(x)")?;
    cases.equal(&x.is_infinite()?, "np.isinf(x)")?;
    cases.given("found", &x.abs()?.cast::<Complex<T>>()?)?;
    cases.run("compare('abs', lambda z: np.hypot(z.real, z.imag).astype(z.dtype), 2)");
    Ok(())
}

#[test]
fn functions_match_numpy_over_the_whole_plane() {
    everywhere_against_numpy(|cases| {
        cases.run("by_parts = lambda z, by: (z.view(np.longdouble) / by).view(z.dtype)");
        functions::<f32>(cases).and(functions::<f64>(cases))
    });
}

/// Any NaN matches any other, and zeros match by their signs.
#[track_caller]
fn assert_gives(
    function: impl Fn(&Array<Complex<f64>>) -> Result<Array<Complex<f64>>>,
    cases: &[[f64; 4]],
) -> Result<()> {
    for &[x, y, re, im] in cases {
        let found = function(&Array::full([], Complex::new(x, y))?)?.item()?;
        assert_eq!(
            format!("{:?}", [found.re, found.im]),
            format!("{:?}", [re, im]),
            "of {x:?}, {y:?}"
        );
    }
    Ok(())
}

/// NumPy does not follow the standard in these.
#[test]
fn the_standards_own_special_cases_hold() {
    use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI};
    let (inf, nan) = (f64::INFINITY, f64::NAN);
    everywhere(|| {
        #[rustfmt::skip]
        assert_gives(Array::exp_m1, &[
            [0.0, 0.0, 0.0, 0.0], [-0.0, 0.0, 0.0, 0.0], [1.0, inf, nan, nan], [inf, 0.0, inf, 0.0],
            [-inf, 1.0, -1.0, 0.0], [inf, 2.0, -inf, inf], [inf, nan, inf, nan], [nan, 0.0, nan, 0.0],
            [nan, 1.0, nan, nan], [1e-20, 1e-20, 1e-20, 1e-20], [0.0, 2f64.powi(-40), -(2f64.powi(-81)), 2f64.powi(-40)],
        ])?;
        #[rustfmt::skip]
        assert_gives(Array::ln_1p, &[
            [-1.0, 0.0, -inf, 0.0], [1.0, inf, inf, FRAC_PI_2], [1.0, nan, nan, nan], [-inf, 1.0, inf, PI],
            [inf, 1.0, inf, 0.0], [inf, inf, inf, FRAC_PI_4], [nan, inf, inf, nan], [1e-20, 1e-20, 1e-20, 1e-20],
        ])?;
        assert_gives(
            Array::tanh,
            &[[inf, 2.0, 1.0, 0.0], [-inf, -2.0, -1.0, -0.0], [0.0, inf, 0.0, nan]],
        )?;
        assert_gives(
            Array::sign,
            &[[0.0, -0.0, 0.0, 0.0], [nan, 1.0, nan, nan], [0.0, -1e-320, 0.0, -1.0]],
        )?;
        assert_gives(|z| z.pow(Complex::new(2.0, 0.0)), &[[0.0, 1.0, -1.0, 0.0]])?;
        assert_gives(|z| z.pow(Complex::ZERO), &[[0.0, 0.0, 1.0, 0.0], [nan, inf, 1.0, 0.0]])?;
        assert_gives(|z| z.pow(Complex::new(0.5, 1.0)), &[[0.0, 0.0, 0.0, 0.0]])?;
        assert_gives(
            |z| z.try_div(Complex::ZERO),
            &[[1.0, -2.0, inf, -inf], [0.0, 0.0, nan, nan]],
        )?;
        assert_gives(|z| z.try_div(Complex::new(inf, inf)), &[[3.0, 1.0, 0.0, -0.0]])?;
        Ok(())
    });
}

fn quotients<T: Component>(cases: &mut Cases) -> Result<()> {
    let usable = |z: &Complex<T>| z.re.is_finite() && z.im.is_finite() && *z != Complex::default();
    let mut points = Vec::from_iter(plane::<T>().into_iter().filter(usable));
    let x = Array::from_slice(&points)?;
    cases.given("x", &x)?;
    for seed in 0..3 {
        let y = Array::from_slice(&points)?;
        cases.given("y", &y)?;
        cases.given("found", &(&x / &y))?;
        cases.run("quotients()");
        Rng::with_seed(seed).shuffle(&mut points);
    }
    Ok(())
}

#[test]
fn division_overflows_only_with_its_result() {
    // The scaled operands are near 1, so this holds where `longdouble` is no wider than `float64`.
    const CHECK: &str = "
def quotients():
    def scaled(z, by):
        return np.ldexp(z.real.astype('f8'), by) + 1j * np.ldexp(z.imag.astype('f8'), by)
    above, below = (np.frexp(np.maximum(abs(z.real), abs(z.imag)))[1] for z in (x, y))
    limits, near_one = np.finfo(x.dtype), scaled(x, -above) / scaled(y, -below)
    fits = (limits.minexp + 2 < above - below) & (above - below < limits.maxexp - 2)
    error = abs(scaled(found, below - above) - near_one) / abs(near_one)
    assert fits.sum() > 500 and error[fits].max() <= 3 * limits.eps, error[fits].max()
";
    everywhere_against_numpy(|cases| {
        cases.run(CHECK);
        quotients::<f32>(cases).and(quotients::<f64>(cases))
    });
}

//! The elementwise functions of the Python array API standard, and their kin, against NumPy. The
//! inputs hold every pair of the special values that the standard lists.

use cuprum::{Array, DType, Element, Float, Graph, Integer, Result, bf16, f16, ops};
use fastrand::Rng;

use super::catalog::{self, Catalog, outcome};
use super::value::Value;
use crate::numpy::NumPy;
use crate::support::on_each_device;

/// For each type's `x` and `y`. Inexact functions are computed in `longdouble` and rounded.
const SCRIPT: &str = "
import math, statistics
def each(function, otherwise):
    def guarded(x):
        try:
            return function(float(x))
        except (ValueError, OverflowError):
            return otherwise(x)
    return np.vectorize(guarded, otypes=[float])
def erf_inv(x):
    if abs(x) < 0.5:
        y = x
        for _ in range(8):
            y -= (math.erf(y) - x) * math.exp(y * y) * math.sqrt(math.pi) / 2
        return math.copysign(y, x)
    return math.copysign(statistics.NormalDist().inv_cdf((1 - abs(x)) / 2) / math.sqrt(2), x)
exact = dict(
    sign=np.sign, pow2=np.square, remainder=np.remainder, floor_div=np.floor_divide,
    try_rem=np.fmod, trunc=np.trunc, round_ties_even=np.round, recip=np.reciprocal,
    is_finite=np.isfinite, is_infinite=np.isinf, is_sign_negative=np.signbit,
    copysign=np.copysign, nextafter=np.nextafter)
inexact = dict(
    exp=np.exp, exp_m1=np.expm1, ln=np.log, ln_1p=np.log1p, log2=np.log2, log10=np.log10,
    sin=np.sin, cos=np.cos, tan=np.tan, asin=np.arcsin, acos=np.arccos, atan=np.arctan,
    sinh=np.sinh, cosh=np.cosh, tanh=np.tanh, asinh=np.arcsinh, acosh=np.arccosh,
    atanh=np.arctanh, atan2=np.arctan2, hypot=np.hypot, pow=np.power, logaddexp=np.logaddexp,
    powi=lambda x: x * x * x, rsqrt=lambda x: 1 / np.sqrt(x),
    sigmoid=lambda x: np.exp(np.minimum(x, 0)) / (1 + np.exp(-abs(x))),
    erf=each(math.erf, None), erfc=each(math.erfc, None),
    erf_inv=each(erf_inv, lambda x: x * np.inf if abs(x) == 1 else np.nan),
    ln_gamma=each(math.lgamma, lambda x: np.inf))
for kind in [name[2:] for name in given if name.startswith('x_')]:
    x, y = given['x_' + kind], given['y_' + kind]
    whole = x.dtype.kind != 'f'
    for name, function in list(exact.items())[:5] if whole else {**exact, **inexact}.items():
        operands = [x, y][:getattr(function, 'nin', 1)]
        if name in inexact:
            operands = [operand.astype(np.longdouble) for operand in operands]
        out[f'{name}_{kind}'] = function(*operands).astype(x.dtype)
";

/// Those of the catalog's other list that the script has too.
const ALSO: [&str; 10] =
    ["floor_div", "try_rem", "exp", "exp_m1", "ln", "ln_1p", "sin", "cos", "tanh", "pow"];

/// Every pair of `special`, and then random pairs.
fn operands<T: Element>(special: &[T], random: impl Fn(&mut Rng) -> T) -> [Vec<T>; 2] {
    let rng = &mut Rng::with_seed(T::DTYPE as u64);
    let pairs = special.iter().flat_map(|&x| special.iter().map(move |&y| (x, y)));
    let (x, y) = pairs.chain((0..1500).map(|_| (random(rng), random(rng)))).unzip();
    [x, y]
}

fn float_operands<T: Float>(greatest: T, least: T) -> [Vec<T>; 2] {
    let moderate = [0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, f64::INFINITY, f64::NAN].map(f64::cast::<T>);
    let special = moderate.into_iter().chain([greatest, least]).flat_map(|x| [x, -x]);
    let random = |rng: &mut Rng| ((rng.f64() * 2.0 - 1.0) * 2f64.powi(rng.i32(-4..8))).cast();
    operands(&special.collect::<Vec<_>>(), random)
}

fn integer_operands<T: Integer>() -> [Vec<T>; 2] {
    let special = [T::ZERO, T::ONE, T::ONE.negate(), T::LOWEST, T::HIGHEST];
    operands(&special, |rng| (rng.i64(..) >> rng.u8(..64)).cast())
}

/// Whether `found` has the sign of `expected`, and is near enough for the function `name`.
fn agrees(name: &str, dtype: DType, found: Value, expected: Value) -> bool {
    let (epsilon, least_normal) = match dtype {
        DType::F16 => (f16::EPSILON.into(), f16::MIN_POSITIVE.into()),
        DType::F32 => (f32::EPSILON.into(), f32::MIN_POSITIVE.into()),
        DType::F64 => (f64::EPSILON, f64::MIN_POSITIVE),
        _ => return found == expected,
    };
    let (found, expected) = (found.real(), expected.real());
    let allowed = match name {
        "sign" | "pow2" | "remainder" | "floor_div" | "try_rem" | "trunc" | "round_ties_even"
        | "recip" | "copysign" | "nextafter" => 0.0,
        // These cancel near their zeros, and Python's `lgamma` is rough.
        "logaddexp" | "ln_gamma" if expected.is_finite() => {
            return (found - expected).abs() <= 16.0 * epsilon * expected.abs().max(1.0);
        }
        _ if !expected.is_finite() => 0.0,
        _ => 5.0 * epsilon * expected.abs().max(least_normal),
    };
    let is_near = found == expected || (found - expected).abs() <= allowed;
    is_near && found.is_sign_negative() == expected.is_sign_negative()
        || found.is_nan() && expected.is_nan()
}

fn compare<T: Element>(numpy: &NumPy, catalog: Catalog<T>, [x, y]: &[Vec<T>; 2]) -> Result<()> {
    let operands = [Array::from_slice(x)?, Array::from_slice(y)?, Array::from_slice(y)?];
    let is_whole = matches!(Value::of(T::ZERO), Value::Whole(_));
    let also = &ALSO[..if is_whole { 2 } else { ALSO.len() }];
    let others = catalog.elementwise.into_iter().filter(|(name, _)| also.contains(name));
    for (name, run) in catalog.by_numpy.into_iter().chain(others) {
        let expected = outcome(&numpy.get::<T>(&format!("{name}_{}", T::DTYPE))?)?.values;
        let found = run(&operands)?.values;
        assert_eq!(found.len(), expected.len());
        for (i, (found, expected)) in found.into_iter().zip(expected).enumerate() {
            // NumPy's `nextafter` of equal halves gives the first, and the standard the second.
            let is_tie = name == "nextafter" && x[i] == y[i];
            let expected = if is_tie { Value::of(y[i]) } else { expected };
            assert!(
                agrees(name, T::DTYPE, found, expected),
                "{name} of {} {:?} and {:?} is {found:?}, not {expected:?}",
                T::DTYPE,
                x[i],
                y[i]
            );
        }
    }
    Ok(())
}

#[test]
fn functions_match_numpy() -> Result<()> {
    let Some(numpy) = NumPy::new() else { return Ok(()) };
    macro_rules! compare {
        ($($name:ident: $catalog:ident = $operands:expr;)*) => {
            $(let $name = $operands;
            let dtype = Array::from_slice(&$name[0])?.dtype();
            numpy.put(&format!("x_{dtype}"), &Array::from_slice(&$name[0])?)?;
            numpy.put(&format!("y_{dtype}"), &Array::from_slice(&$name[1])?)?;)*
            numpy.run(SCRIPT);
            on_each_device(|| {
                $(compare(&numpy, catalog::$catalog(), &$name)?;)*
                Ok(())
            });
        };
    }
    compare! {
        halves: floats = float_operands(f16::MAX, f16::from_bits(1));
        singles: floats = float_operands(f32::MAX, f32::from_bits(1));
        doubles: floats = float_operands(f64::MAX, f64::from_bits(1));
        bytes: integers = integer_operands::<u8>();
        signed_bytes: integers = integer_operands::<i8>();
        shorts: integers = integer_operands::<i16>();
        unsigned_shorts: integers = integer_operands::<u16>();
        signed: integers = integer_operands::<i32>();
        unsigned: integers = integer_operands::<u32>();
        long: integers = integer_operands::<i64>();
        unsigned_long: integers = integer_operands::<u64>();
    }
    Ok(())
}

/// NumPy has no `bf16`.
#[test]
fn bf16_has_the_results_of_f32_rounded() {
    on_each_device(|| {
        let [x, y] = float_operands(bf16::MAX, bf16::from_bits(1));
        let narrow = [Array::from_slice(&x)?, Array::from_slice(&y)?, Array::from_slice(&y)?];
        let wide = [narrow[0].cast::<f32>()?, narrow[1].cast()?, narrow[2].cast()?];
        let both = catalog::floats::<bf16>().by_numpy.into_iter().zip(catalog::floats().by_numpy);
        for ((name, run), (_, run_wide)) in both.filter(|(it, _)| it.0 != "nextafter") {
            let mut expected = run_wide(&wide)?;
            for value in &mut expected.values {
                if let Value::Real(x) = value {
                    *x = x.cast::<bf16>().cast();
                }
            }
            run(&narrow)?.assert_identical(&expected, name);
        }
        let next = ops::nextafter(bf16::ONE, &narrow[0].try_neg()?.try_add(bf16::from_f32(2.0))?)?;
        assert_eq!(next.get([0])?, bf16::ONE + bf16::EPSILON);
        Ok(())
    });
}

#[test]
fn formulas_and_half_types_fuse() {
    on_each_device(|| {
        let x = Array::<f32>::linspace(-2.0, 2.0, 1001)?.cast::<f16>()?;
        let chain = || {
            let y = x.tan()?.erfc()?.recip()?.ln_gamma()?.atan2(&x)?.erf()?.pow2()?;
            y.is_finite()?.select(&y, x.remainder(f16::ONE)?)
        };
        let (graph, fused) = Graph::capture(chain)?;
        graph.launch()?;
        assert_eq!(graph.kernel_count(), 1, "{}", graph.explain());
        outcome(&fused)?.assert_identical(&outcome(&cuprum::unfused(chain)?)?, "the chain");
        Ok(())
    });
}

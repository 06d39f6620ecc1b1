//! Every operation gives the same bits on each GPU, and in the mock's interpreter, as on the CPU.

use cuprum::{Array, Axes, Device, Element, Float, Result, bf16, f16};
use fastrand::Rng;

use super::catalog::{self, Catalog, outcome};
use super::value::Outcome;
use crate::support::on_each_gpu;

type Shape = [usize; 2];

const ON_A_GPU: Shape = [67, 1031];

fn on_both(what: &str, run: &dyn Fn(Device) -> Result<Outcome>) -> Result<()> {
    let [gpu, cpu] = [Device::current()?, Device::cpu()].map(|device| device.scope(|| run(device)));
    gpu?.assert_identical(&cpu?, what);
    Ok(())
}

/// `from_bits` makes any value, and `special` has those that random bits would miss.
fn compare<T: Element>(
    shape: Shape,
    catalog: Catalog<T>,
    from_bits: fn(u64) -> T,
    special: &[T],
) -> Result<()> {
    let mut rng = Rng::with_seed(T::DTYPE as u64);
    let mut matrix = |value: &dyn Fn(&mut Rng) -> T| {
        let values: Vec<T> = (0..shape[0] * shape[1]).map(|_| value(&mut rng)).collect();
        Array::from_slice(&values)?.reshape(shape)
    };
    let ordinary = |rng: &mut Rng| (rng.f64() * 20.0 - 10.0).cast();
    let wild = |rng: &mut Rng| match rng.u8(..3) {
        0 => special[rng.usize(..special.len())],
        1 => from_bits(rng.u64(..)),
        _ => ordinary(rng),
    };

    let [a, b, c] = [matrix(&wild)?, matrix(&wild)?, matrix(&wild)?];
    for (name, run) in catalog.elementwise.into_iter().chain(catalog.by_numpy) {
        let what = format!("{name} of {}", T::DTYPE);
        on_both(&what, &|device| run(&[a.to(&device)?, b.to(&device)?, c.to(&device)?]))?;
    }

    let cast = |name: &str, cast: fn(&Array<T>) -> Result<Outcome>| {
        on_both(&format!("{} as {name}", T::DTYPE), &|device| cast(&a.to(&device)?))
    };
    for_types!([bool, u8, i8, u16, i16, i32, u32, i64, u64, f16, bf16, f32, f64], |U| {
        cast(&U::DTYPE.to_string(), |x| outcome(&x.cast::<U>()?))
    });

    // One NaN hides the rest of a sum, so each kind of value has an input of its own.
    let inputs = [
        ("ordinary", matrix(&ordinary)?),
        (
            "sparsely special",
            matrix(&|rng| if rng.u8(..) == 0 { wild(rng) } else { ordinary(rng) })?,
        ),
        ("near one", matrix(&|rng| (rng.f64() * 0.02 + 0.99).cast())?),
        ("tiny", matrix(&|rng| from_bits(rng.u64(..100)))?),
        ("zero", matrix(&|rng| [0.0, -0.0][rng.usize(..2)].cast())?),
    ];
    for (name, run) in catalog.reductions {
        for (kind, x) in &inputs {
            for axes in [Axes::from(0), 1.into(), (..).into()] {
                let what = format!("{name} of {kind} {} over {axes:?}", T::DTYPE);
                on_both(&what, &|device| run(&x.to(&device)?, &axes))?;
            }
        }
    }
    Ok(())
}

fn compare_floats<T: Float>(shape: Shape, from_bits: fn(u64) -> T) -> Result<()> {
    let magnitudes =
        [T::ZERO, T::ONE, T::HIGHEST, f32::NAN.cast(), 0.5.cast(), from_bits(1), from_bits(100)];
    compare(shape, catalog::floats(), from_bits, &[magnitudes, magnitudes.map(|x| -x)].concat())?;
    on_both("random", &|_| outcome(&Array::<T>::random(shape, 5)?))?;
    on_both("random_normal", &|_| outcome(&Array::<T>::random_normal(shape, 5)?))?;
    on_both("uniform", &|_| outcome(&cuprum::Rng::new(5)?.uniform::<T>(shape)?))?;
    on_both("normal", &|_| outcome(&cuprum::Rng::new(5)?.normal::<T>(shape)?))?;
    on_both("exponential", &|_| outcome(&cuprum::Rng::new(5)?.exponential::<T>(shape)?))?;
    on_both("linspace", &|_| outcome(&Array::<T>::linspace(0.1.cast(), 77.cast(), 999)?))
}

fn floats(shape: Shape) -> Result<()> {
    compare_floats(shape, |bits| f16::from_bits(bits as u16))?;
    compare_floats(shape, |bits| bf16::from_bits(bits as u16))?;
    compare_floats(shape, |bits| f32::from_bits(bits as u32))?;
    compare_floats(shape, f64::from_bits)
}

fn integers_and_bool(shape: Shape) -> Result<()> {
    for_types!(integers, |T| {
        compare(shape, catalog::integers(), u64::cast, &[0, 1, !0, T::MIN, T::MAX])
    });
    for_types!(integers, |T| {
        let range = 1..T::MAX / 3 * 2;
        on_both("integers", &|_| outcome(&cuprum::Rng::new(5)?.integers(shape, range.clone())?))
    });
    on_both("bernoulli", &|_| outcome(&cuprum::Rng::new(5)?.bernoulli(shape, 0.3)?))?;
    compare(shape, catalog::booleans(), |bits| bits & 1 == 1, &[false])
}

/// Sums that are long enough for a second pass, which combines the first one's results.
fn long_reductions() -> Result<()> {
    let x = || Array::<f32>::random_normal([70_001], 1);
    on_both("sum", &|_| outcome(&x()?.sum()?))?;
    on_both("var", &|_| outcome(&x()?.cast::<f16>()?.var(0)?))?;
    on_both("argmax", &|_| outcome(&x()?.cast::<f64>()?.argmax()?))?;
    on_both("norm", &|_| outcome(&x()?.norm()?))
}

#[test]
fn of_floats() {
    on_each_gpu(|| floats(ON_A_GPU));
}

#[test]
fn of_integers_and_bool() {
    on_each_gpu(|| integers_and_bool(ON_A_GPU));
}

#[test]
fn of_long_reductions() {
    on_each_gpu(long_reductions);
}

#[cfg(target_os = "linux")]
mod interpreted {
    use crate::runtime::mock::{EXECUTE, launches, with_mock};

    /// Small, for speed, with rows that end inside a packet.
    const SHAPE: super::Shape = [7, 139];

    #[test]
    fn of_floats() {
        with_mock(&[EXECUTE], || super::floats(SHAPE));
    }

    #[test]
    fn of_integers_and_bool() {
        with_mock(&[EXECUTE], || super::integers_and_bool(SHAPE));
    }

    #[test]
    fn of_long_reductions() {
        with_mock(&[EXECUTE], || {
            super::long_reductions()?;
            assert!(launches("combine_") >= 4);
            Ok(())
        });
    }
}

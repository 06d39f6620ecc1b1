//! `i8`, `i16` and `u16`, where they have no kernel of their own.

use cuprum::{Array, Element, ErrorKind, Gemm, Graph, Integer, Result, Rng, bf16, f16, ops};

use super::everywhere;
use crate::numpy::Cases;
use crate::refusal::assert_fails;
use crate::support::{on_each_device, random_view};

/// Each pair is one conversion of a scalar, and up to two kernels for an array.
fn casts<T: Element, U: Element>() -> Result<()> {
    let reals = [-0.5, 1.9, -128.9, 200.0, -32_768.5, 40_000.0, 65_535.9, -1e10, 3e9, f64::NAN];
    let wholes = [-1, 0, 127, 128, -129, 257, 2049, -32_768, 65_535, 0x1_2345_8081i64];
    let values: Vec<T> = [reals.map(Element::cast), wholes.map(Element::cast)].concat();
    let found = Array::from_slice(&values)?.cast::<U>()?.to_vec()?;
    let expected = Vec::from_iter(values.iter().map(|value| value.cast::<U>()));
    assert_eq!(found, expected, "{} to {}", T::DTYPE, U::DTYPE);
    Ok(())
}

fn casts_both_ways<T: Integer>() -> Result<()> {
    macro_rules! with {
        ($($other:ty),*) => { [$(casts::<T, $other>(), casts::<$other, T>()),*] };
    }
    with!(bool, u8, i8, u16, i16, i32, u32, i64, u64, f16, bf16, f32, f64).into_iter().collect()
}

#[test]
fn every_cast_is_that_of_a_scalar() {
    everywhere(|| {
        let x = Array::from_slice(&[-1.5f64, 300.7, -1e9])?;
        assert_eq!(x.cast::<i8>()?.to_vec()?, [-1, 127, -128]);
        assert_eq!(x.cast::<i16>()?.cast::<u16>()?.to_vec()?, [65_535, 300, 32_768]);
        casts_both_ways::<i8>().and(casts_both_ways::<i16>()).and(casts_both_ways::<u16>())
    });
}

fn like_numpy<T: Integer>(cases: &mut Cases) -> Result<()> {
    let rng = &mut fastrand::Rng::with_seed(T::DTYPE as u64);
    let mut random = |shape: &[usize]| random_view(rng, shape, |rng| rng.i32(..).cast::<T>());
    let (x, y) = (random(&[19, 37])?.0, random(&[37, 21])?.0);
    cases.given("x", &x)?;
    cases.given("y", &y)?;
    cases.equal(&x.matmul(&y)?, "x @ y")?;
    cases.equal(&x.vecdot(&x, 1)?, "np.vecdot(x, x)")?;
    cases.equal(&x.cumprod_axis(1)?, "np.cumprod(x, 1)")?;
    cases.equal(&x.filter(&x.gt(T::ONE)?)?, "x[x > 1]")?;
    cases.equal(&Array::stack(&[&x, &x, &x], 2)?, "np.stack([x, x, x], 2)")?;
    let indices = Array::<T>::range(30.cast(), 37.cast(), T::ONE)?;
    cases.equal(&y.take(&indices, 0)?, "y[30:]")?;
    let mut c = Array::<T>::ones([19, 21])?;
    Gemm::new().alpha(3.cast()).beta(5.cast()).apply_into(&mut c, &x, &y)?;
    cases.equal(&c, "3 * (x @ y) + 5")
}

#[test]
fn products_and_indexing_match_numpy() {
    Cases::check(|cases| {
        [like_numpy::<i8>, like_numpy::<i16>, like_numpy::<u16>].iter().try_for_each(|it| it(cases))
    });
}

#[test]
fn a_widened_function_is_one_kernel_and_names_itself_sanitize() {
    on_each_device(|| {
        let x = Array::from_slice(&[-7i16, 7, i16::MIN])?;
        let (graph, quotients) = Graph::capture(|| x.floor_div(-1)?.abs())?;
        graph.launch()?;
        assert_eq!((graph.kernel_count(), quotients.to_vec()?), (1, vec![7, 7, i16::MIN]));

        let mut short = Array::zeros([2])?;
        assert_fails(ops::abs_into(&mut short, &x), ErrorKind::Shape, &["`abs`", "[3]", "[2]"]);
        assert_fails(ops::cast_into(&mut short.cast::<f64>()?, &x), ErrorKind::Shape, &["`cast`"]);
        assert_fails(x.take(&x, 0), ErrorKind::Index, &["index -7"]);
        Ok(())
    });
}

#[test]
fn random_integers_are_those_of_a_wider_type() {
    on_each_device(|| {
        let wide = Rng::new(5)?.integers::<i32>([999], -128..=127)?;
        assert_eq!(
            Rng::new(5)?.integers::<i8>([999], ..)?.cast::<i32>()?.to_vec()?,
            wide.to_vec()?
        );
        let wide = Rng::new(5)?.integers::<u32>([999], 300..60_000)?;
        let narrow = Rng::new(5)?.integers::<u16>([999], 300..60_000)?;
        assert_eq!(narrow.cast::<u32>()?.to_vec()?, wide.to_vec()?);
        Ok(())
    });
}

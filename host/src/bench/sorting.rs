//! Rows that sort, select, count and scan, against other libraries. Each result is checked in full
//! on the host, in linear time. `scripts/peer_bench/sorting.py` has the same inputs.

use anyhow::Result;
use cuprum::{Array, Element, Float, Rng, f16};

use super::cliffs::Work;
use super::rig::{Measurement, Rig, verify};
use crate::{data, timing};

/// The range of a histogram, and of a sorted input.
const LOW: f64 = -4.0;
const HIGH: f64 = 4.0;

/// The lengths of many rows: awkward ones, on each side of each change of kernel.
const LENGTHS: [usize; 7] = [3, 33, 97, 1001, 2500, 5000, 70_001];
const SINGLE_LENGTHS: [usize; 3] = [1000, 100_003, 3_000_017];

/// Rows, and their length.
type Shape = [usize; 2];

#[derive(Clone, Copy, Debug)]
pub enum Pattern {
    /// Normally distributed.
    Random,
    Sorted,
    Reversed,
    Constant,
    /// About ten values.
    Few,
}

fn input<T: Float>(shape: Shape, pattern: Pattern) -> Result<Array<T>> {
    let [low, high, value] = [LOW, HIGH, 0.7].map(Element::cast::<T>);
    timing::once(|| match pattern {
        Pattern::Random => Array::random_normal(shape, 1),
        Pattern::Sorted => Array::linspace(low, high, shape[0] * shape[1])?.reshape(shape),
        Pattern::Reversed => Array::linspace(high, low, shape[0] * shape[1])?.reshape(shape),
        Pattern::Constant => Array::full(shape, value),
        Pattern::Few => Array::<T>::random_normal(shape, 1)?.floor()?.try_mul(value),
    })
}

/// A sum that does not depend on the order of the values, and on all else does.
fn fingerprint(values: &[f64]) -> u64 {
    let mix = |bits: u64| (bits ^ bits >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    values.iter().fold(0, |sum, value| sum.wrapping_add(mix(mix(value.to_bits()))))
}

pub fn sort<T: Float>(rig: &Rig, shape: Shape, pattern: Pattern) -> Result<Measurement> {
    let x = input::<T>(shape, pattern)?;
    let measurement = rig.alone(|| Ok(x.sort(1)?))?;

    let (given, found) = (data::to_f64(&x)?, data::to_f64(&x.sort(1)?)?);
    for (row, (given, found)) in given.chunks(shape[1]).zip(found.chunks(shape[1])).enumerate() {
        verify!(found.is_sorted(), "row {row} is out of order");
        verify!(fingerprint(found) == fingerprint(given), "row {row} has other elements");
    }
    Ok(measurement)
}

pub fn argsort(rig: &Rig, shape: Shape, pattern: Pattern) -> Result<Measurement> {
    let x = input::<f32>(shape, pattern)?;
    let measurement = rig.alone(|| Ok(x.argsort(1)?))?;

    let indices = x.argsort(1)?;
    let (values, indices) = (x.along(&indices, 1)?.take_or(f32::NAN)?.to_vec()?, indices.to_vec()?);
    for (row, (values, indices)) in
        values.chunks(shape[1]).zip(indices.chunks(shape[1])).enumerate()
    {
        // Pairs that rise strictly have each index once.
        let rises = values.iter().zip(indices).is_sorted_by(|a, b| a < b);
        verify!(rises, "row {row} is not in a stable order");
    }
    Ok(measurement)
}

pub fn top_k(rig: &Rig, shape: Shape, pattern: Pattern, k: usize) -> Result<Measurement> {
    let x = input::<f32>(shape, pattern)?;
    let measurement = rig.alone(|| Ok(x.top_k(k, 1)?))?;

    let (values, indices) = x.top_k(k, 1)?;
    let found: Vec<_> = values.to_vec()?.iter().map(|&it| -it).zip(indices.to_vec()?).collect();
    for (row, (given, found)) in x.to_vec()?.chunks(shape[1]).zip(found.chunks(k)).enumerate() {
        let all = given.iter().map(|&it| -it).zip(0..);
        let mut expected: Vec<_> = all.filter(|&pair| pair <= found[k - 1]).collect();
        expected.sort_by(|a, b| a.partial_cmp(b).expect("NaN fails the filter"));
        verify!(found == expected, "row {row} has other elements than its {k} greatest, in order");
    }
    Ok(measurement)
}

pub fn median(rig: &Rig, shape: Shape, pattern: Pattern) -> Result<Measurement> {
    let (x, len) = (input::<f32>(shape, pattern)?, shape[1]);
    let measurement = rig.alone(|| Ok(x.median_axis(1)?))?;

    let (mut given, found) = (x.to_vec()?, x.median_axis(1)?.to_vec()?);
    for (row, (given, found)) in given.chunks_mut(len).zip(found).enumerate() {
        let mut nth = |rank| *given.select_nth_unstable_by(rank, f32::total_cmp).1;
        let expected = nth((len - 1) / 2).midpoint(nth(len / 2));
        verify!(found == expected, "row {row} has the median {expected}, not {found}");
    }
    Ok(measurement)
}

pub fn histogram(rig: &Rig, shape: Shape, pattern: Pattern, bins: usize) -> Result<Measurement> {
    let x = input::<f32>(shape, pattern)?;
    let measurement = rig.alone(|| Ok(x.histogram(bins, LOW, HIGH)?))?;

    let step = (HIGH - LOW) / bins as f64;
    let edge = |bin: usize| (bin as f64 * step + LOW) as f32;
    let mut expected = vec![0; bins];
    for value in x.to_vec()?.into_iter().filter(|&it| (LOW..=HIGH).contains(&it.into())) {
        let above = ((f64::from(value) - LOW) / step) as usize + 2;
        let bin = (0..above.min(bins)).rfind(|&bin| edge(bin) <= value);
        expected[bin.expect("the value is in range")] += 1;
    }
    verify!(x.histogram(bins, LOW, HIGH)?.to_vec()? == expected, "the counts are wrong");
    Ok(measurement)
}

pub fn unique(rig: &Rig, len: usize, distinct: i32) -> Result<Measurement> {
    let x = Rng::new(1)?.integers([len], 0..distinct)?;
    let measurement = rig.alone(|| Ok(x.unique()?))?;

    let mut occurs = vec![false; distinct as usize];
    x.to_vec()?.into_iter().for_each(|value| occurs[value as usize] = true);
    let expected: Vec<_> = (0..distinct).filter(|&value| occurs[value as usize]).collect();
    verify!(x.unique()?.to_vec()? == expected, "the values are wrong");
    Ok(measurement)
}

pub fn cumsum(rig: &Rig, len: usize) -> Result<Measurement> {
    let x = input::<f32>([1, len], Pattern::Random)?;
    let measurement = rig.alone(|| Ok(x.cumsum()?))?;

    // The sums wander as far as the root of the length, and are rounded a few dozen times.
    let (mut sum, allowed) = (0.0, 1e-5 * (len as f64).sqrt());
    for (at, (value, found)) in x.to_vec()?.into_iter().zip(x.cumsum()?.to_vec()?).enumerate() {
        sum += f64::from(value);
        verify!((f64::from(found) - sum).abs() <= allowed, "sum {at} is {found}, not {sum}");
    }
    Ok(measurement)
}

/// Keeps half of the elements, by a mask that is there already.
pub fn filter(rig: &Rig, len: usize) -> Result<Measurement> {
    let x = input::<f32>([1, len], Pattern::Random)?;
    let mask = timing::once(|| x.gt(0.0))?;
    let measurement = rig.alone(|| Ok(x.filter(&mask)?))?;

    let expected: Vec<_> = x.to_vec()?.into_iter().filter(|&value| value > 0.0).collect();
    verify!(x.filter(&mask)?.to_vec()? == expected, "other elements were kept");
    Ok(measurement)
}

/// Every row of the sweep, with its name, for inputs of up to so many elements.
pub fn sweep(elements: usize) -> Vec<(String, Work)> {
    use Pattern::{Constant, Few, Random, Reversed, Sorted};
    type Operation = fn(&Rig, Shape, Pattern, usize) -> Result<Measurement>;
    let mut rows = Vec::<(String, Work)>::new();
    let mut add = |name: &str, operation: Operation, shape: Shape, pattern: Pattern, number| {
        let suffix = if number > 0 { format!("/{number}") } else { String::new() };
        let name = format!("{name}/{}x{}/{pattern:?}{suffix}", shape[0], shape[1]).to_lowercase();
        rows.push((name, Box::new(move |rig| operation(rig, shape, pattern, number))));
    };

    let many = LENGTHS.map(|len| ([elements / len, len], Random));
    let single = SINGLE_LENGTHS.map(|len| ([1, len], Random));
    let patterns = [Random, Sorted, Reversed, Constant, Few].map(|it| ([1, elements], it));
    let inputs = many.into_iter().chain(single).chain(patterns);
    for (shape, pattern) in inputs.filter(|(shape, _)| shape[1] <= elements) {
        add("sort/f32", |rig, shape, it, _| sort::<f32>(rig, shape, it), shape, pattern, 0);
        add("argsort/f32", |rig, shape, it, _| argsort(rig, shape, it), shape, pattern, 0);
        add("top-k/f32", top_k, shape, pattern, shape[1].min(10));
        add("median/f32", |rig, shape, it, _| median(rig, shape, it), shape, pattern, 0);
    }
    for pattern in [Random, Constant, Few] {
        for bins in [256, 100_000] {
            add("histogram/f32", histogram, [1, elements], pattern, bins);
        }
    }
    for shape in [[elements / 1001, 1001], [1, elements]] {
        add("sort/f16", |rig, shape, it, _| sort::<f16>(rig, shape, it), shape, Random, 0);
        add("sort/f64", |rig, shape, it, _| sort::<f64>(rig, shape, it), shape, Random, 0);
    }
    rows
}

//! `Rng`: its bits against Philox, its distributions against their laws, and its state.

use cuda_std::math;
use cuprum::{Array, Device, Element, ErrorKind, Float, Graph, Integer, Result, Rng, s};

use super::create::philox;
use super::errors::fails;
use crate::support::{on_each_device, on_each_gpu};

const SEED: u64 = 0x0123_4567_89ab_cdef;

/// The words of subsequence 0.
fn words() -> impl Iterator<Item = u32> {
    (0..).flat_map(|position| philox([position, 0, !0, !0], [0x89ab_cdef, 0x0123_4567]))
}

fn wide<T: Element>(array: Array<T>) -> Result<Vec<f64>> {
    array.cast::<f64>()?.to_vec()
}

/// The known answers that Philox's authors publish with Random123.
#[test]
fn it_gives_the_published_vectors() {
    on_each_device(|| {
        let vectors = [
            (0, 0, 0, [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]),
            (!0, !0, !0, [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]),
            (
                0x299f_31d0_a409_3822,
                0x85a3_08d3_243f_6a88,
                0x0370_7344_1319_8a2e_u64,
                [0xd16c_fe09, 0x94fd_cceb, 0x5001_e420, 0x2412_6ea1],
            ),
        ];
        for (key, low, high, expected) in vectors {
            let mut rng = Rng::with_subsequence(key, !high)?;
            rng.set_position(low)?;
            assert_eq!(rng.integers::<u32>([4], ..)?.to_vec()?, expected);
            assert_eq!(rng.position()?, low.wrapping_add(1));
        }
        Ok(())
    });
}

fn takes_leading_bits<T: Float>(digits: u32, len: usize) -> Result<()> {
    let mut words = words().map(u64::from);
    let mut next = || words.next().unwrap();
    let mut bits = || next() << 32 | if digits > 32 { next() } else { 0 };
    let found = wide(Rng::new(SEED)?.uniform::<T>([len])?)?;
    for (i, found) in found.into_iter().enumerate() {
        let expected = (bits() >> (64 - digits)) as f64 / (1u64 << digits) as f64;
        assert_eq!(found, expected, "element {i} of {len}");
    }
    Ok(())
}

#[test]
fn uniform_numbers_use_every_word_sanitize() {
    on_each_device(|| {
        for len in [0, 1, 2, 3, 4, 1027, 70_001] {
            takes_leading_bits::<cuprum::bf16>(8, len)?;
            takes_leading_bits::<cuprum::f16>(11, len)?;
            takes_leading_bits::<f32>(24, len)?;
            takes_leading_bits::<f64>(53, len)?;
        }
        Ok(())
    });
}

#[test]
fn threads_that_take_several_groups_leave_no_gap() {
    on_each_gpu(|| takes_leading_bits::<f32>(24, 7_000_003));
}

/// Kolmogorov and Smirnov's test, at the level of one in a thousand.
#[track_caller]
fn assert_follows(mut sample: Vec<f64>, distribution: impl Fn(f64) -> f64) {
    sample.sort_unstable_by(f64::total_cmp);
    let len = sample.len() as f64;
    let gaps = sample.iter().enumerate().map(|(i, &x)| (distribution(x) - i as f64 / len).abs());
    let statistic = gaps.fold(0.0, Element::maximum) * len.sqrt();
    assert!(statistic < 1.95, "the statistic is {statistic}");
}

/// Within four standard deviations.
#[track_caller]
fn assert_share(events: impl ExactSizeIterator<Item = bool>, p: f64) {
    let len = events.len() as f64;
    let share = events.filter(|&event| event).count() as f64 / len;
    approx::assert_abs_diff_eq!(share, p, epsilon = 4.0 * (p * (1.0 - p) / len).sqrt());
}

fn has_its_laws<T: Float>(len: usize) -> Result<()> {
    let rng = &mut Rng::new(1)?;
    let bell = |x: f64| math::erfc(-x / 2f64.sqrt()) / 2.0;
    assert_follows(wide(rng.uniform::<T>([len])?)?, |x| x);
    assert_follows(wide(rng.exponential::<T>([len])?)?, |x| -(-x).exp_m1());
    let normal = wide(rng.normal::<T>([len])?)?;
    assert_share(normal.iter().map(|x| x.abs() > 3.0), 2.0 * bell(-3.0));
    // Neighbours share a radius or a position, and must still be independent.
    for lag in 1..4 {
        let pairs = || normal.chunks_exact(4).map(|group| (group[0], group[lag]));
        assert_follows(pairs().map(|(x, y)| (x + y) / 2f64.sqrt()).collect(), bell);
        assert_follows(pairs().map(|(x, y)| x * x + y * y).collect(), |r| -(-r / 2.0).exp_m1());
    }
    assert_follows(normal, bell);
    Ok(())
}

#[test]
fn floats_have_their_distributions() {
    on_each_device(|| {
        has_its_laws::<f32>(1 << 18)?;
        has_its_laws::<f64>(1 << 18)?;
        // A larger sample would show their few digits.
        has_its_laws::<cuprum::f16>(1 << 14)?;
        has_its_laws::<cuprum::bf16>(1 << 12)
    });
}

/// Over three quarters of a type's range, both a remainder and a product without rejection would
/// make a third of the values twice as likely.
fn is_unbiased<T: Integer>() -> Result<()> {
    let count = 3u64 << (8 * size_of::<T>() - 2);
    let end = T::LOWEST.cast::<u64>().wrapping_add(count).cast::<T>();
    let values = Rng::new(2)?.integers([30_001], ..end)?.to_vec()?;
    assert!(values.iter().all(|&x| x < end));
    let offsets = || values.iter().map(|x| x.cast::<u64>().wrapping_sub(T::LOWEST.cast()));
    assert_share(offsets().map(|x| x % 3 == 0), 1.0 / 3.0);
    assert_share(offsets().map(|x| x < count / 3), 1.0 / 3.0);

    let dice = Rng::new(3)?.integers::<T>([30_001], T::ONE..=6.cast())?.to_vec()?;
    for face in 0..8 {
        let p = if (1..=6).contains(&face) { 1.0 / 6.0 } else { 0.0 };
        assert_share(dice.iter().map(|&x| x == face.cast()), p);
    }
    let all = Rng::new(4)?.integers::<T>([30_001], ..)?.to_vec()?;
    assert_share(all.iter().map(|x| x.cast::<u64>() >> (8 * size_of::<T>() - 1) & 1 == 1), 0.5);
    assert_eq!(Rng::new(5)?.integers([2], T::HIGHEST..)?.to_vec()?, [T::HIGHEST; 2]);
    Ok(())
}

#[test]
fn integers_are_unbiased_sanitize() {
    on_each_device(|| {
        for_types!(integers, |T| is_unbiased::<T>());
        Ok(())
    });
}

#[test]
fn masks_have_their_probability() {
    on_each_device(|| {
        let mut rng = Rng::new(6)?;
        for p in [0.0, 0.001, 0.3, 1.0] {
            assert_share(rng.bernoulli([100_003], p)?.to_vec()?.into_iter(), p);
        }
        Ok(())
    });
}

#[test]
fn seeds_subsequences_and_draws_are_independent() {
    on_each_device(|| {
        let (len, mut rng) = (40_000, Rng::new(0)?);
        let samples = [
            rng.uniform::<f64>([len])?,
            rng.uniform([len])?,
            Rng::new(1)?.uniform([len])?,
            Rng::with_subsequence(0, 1)?.uniform([len])?,
            Array::random([len], 0)?,
        ];
        let samples = samples.iter().map(Array::to_vec).collect::<Result<Vec<_>>>()?;
        for (i, first) in samples.iter().enumerate() {
            for second in &samples[..i] {
                assert_share(first.iter().zip(second).map(|(x, y)| (x - y).abs() < 0.5), 0.75);
            }
        }
        let mut all = samples.concat();
        all.sort_unstable_by(f64::total_cmp);
        assert!(all.is_sorted_by(|x, y| x < y), "a number came twice");
        Ok(())
    });
}

#[test]
fn each_replay_draws_what_the_next_call_would() {
    on_each_device(|| {
        let step = |rng: &mut Rng| {
            rng.bernoulli([3, 67], 0.5)?.select(rng.normal::<f32>([3, 67])?, rng.uniform([67])?)
        };
        let (mut captured, mut eager) = (Rng::new(SEED)?, Rng::new(SEED)?);
        let (graph, drawn) = Graph::capture(|| step(&mut captured))?;
        assert_eq!(captured.position()?, 0);
        let mut results = Vec::new();
        for _ in 0..3 {
            graph.launch()?;
            results.push(drawn.to_vec()?);
            assert_eq!(drawn.to_vec()?, step(&mut eager)?.to_vec()?);
            assert_eq!(step(&mut captured)?.to_vec()?, step(&mut eager)?.to_vec()?);
        }
        assert_ne!(results[0], results[1]);
        captured.set_position(0)?;
        graph.launch()?;
        assert_eq!(drawn.to_vec()?, results[0]);
        Ok(())
    });
}

#[test]
fn a_view_gets_the_numbers_of_a_new_array_sanitize() {
    on_each_device(|| {
        let expected = Rng::new(SEED)?.uniform::<f32>([5])?.to_vec()?;
        for part in [s![..5], s![1..6], s![..;2], s![..5;-1]] {
            let whole = Array::<f32>::full([10], -1.0)?;
            let mut view = whole.slice(part)?;
            Rng::new(SEED)?.uniform_into(&mut view)?;
            assert_eq!(view.to_vec()?, expected);
            assert_eq!(whole.eq(-1.0)?.sum()?.item()?, 5);
        }
        Ok(())
    });
}

#[test]
#[allow(clippy::reversed_empty_ranges, reason = "that is the bad input")]
fn bad_input_is_refused_and_draws_nothing() {
    on_each_device(|| {
        let (mut rng, kind) = (Rng::new(0)?, ErrorKind::InvalidInput);
        fails(rng.integers([3], 5..5), kind, &["`integers`", "5..5"]);
        fails(rng.integers([3], 5..=-1), kind, &["`integers`", "5..0"]);
        fails(rng.bernoulli([3], 1.5), kind, &["`bernoulli`", "1.5"]);
        fails(rng.bernoulli([3], f64::NAN), kind, &["`bernoulli`", "NaN"]);
        let mut broadcast = Array::<f32>::zeros([1])?.broadcast_to([4])?;
        assert!(rng.normal_into(&mut broadcast).unwrap_err().to_string().contains("`normal`"));
        assert_eq!(rng.position()?, 0);
        let elsewhere = Device::cpu().scope(|| rng.uniform::<f32>([3]))?;
        assert_eq!(elsewhere.device(), Device::current()?);
        Ok(())
    });
}

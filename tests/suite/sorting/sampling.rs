//! `Rng::permutation` and the choices.

use cuprum::{Array, Device, Result, Rng};

use crate::support::on_each_device;

/// Asserts that each count is within five standard deviations of its share of them all.
#[track_caller]
fn assert_shares(counts: &[u64], shares: &[f64]) {
    let total = counts.iter().sum::<u64>() as f64;
    assert_eq!(counts.len(), shares.len());
    for (&count, share) in counts.iter().zip(shares) {
        assert!((count as f64 - total * share).abs() <= 5.0 * (total * share).sqrt(), "{counts:?}");
    }
}

#[test]
fn every_order_and_every_choice_has_its_share() {
    on_each_device(|| {
        let (mut rng, three) = (Rng::new(1)?, Array::<u64>::arange(3)?);
        let (mut orders, mut pairs) = ([0; 9], [0; 9]);
        for _ in 0..600 {
            let (order, pair) =
                (rng.permutation(3)?.to_vec()?, rng.choice_distinct(&three, 2)?.to_vec()?);
            orders[(3 * order[0] + order[1]) as usize] += 1;
            pairs[(3 * pair[0] + pair[1]) as usize] += 1;
        }
        let shares: [f64; 9] = std::array::from_fn(|i| if i % 4 == 0 { 0.0 } else { 1.0 / 6.0 });
        assert_shares(&orders, &shares);
        assert_shares(&pairs, &shares);

        assert_shares(&rng.choice(&three, [9000])?.bincount(0)?.to_vec()?, &[1.0 / 3.0; 3]);
        let weights = Array::from_slice(&[0.0, 3e300, 0.0, 1e300, 0.0])?;
        let drawn = rng.choice_weighted(&Array::<u64>::arange(5)?, [90, 100], &weights)?;
        assert_shares(&drawn.bincount(5)?.to_vec()?, &[0.0, 0.75, 0.0, 0.25, 0.0]);
        Ok(())
    });
}

#[test]
fn every_device_draws_the_same_whole_slices() {
    let draw = || -> Result<[Vec<u64>; 3]> {
        let (mut rng, rows) = (Rng::new(2)?, Array::<u64>::arange(20_000)?.reshape([10_000, 2])?);
        let (repeated, distinct) = (rng.choice(&rows, [3, 4])?, rng.choice_distinct(&rows, 50)?);
        assert_eq!([repeated.shape(), distinct.shape()], [&[3, 4, 2][..], &[50, 2]]);
        assert_eq!(rng.choice(&Array::<u64>::zeros([0])?, [0])?.shape(), [0]);
        Ok([rng.permutation(10_000)?.to_vec()?, repeated.to_vec()?, distinct.to_vec()?])
    };
    let expected = Device::cpu().scope(draw).unwrap();
    assert!(expected[1..].concat().chunks(2).all(|row| row[0] % 2 == 0 && row[1] == row[0] + 1));
    let mut order = expected[0].clone();
    order.sort_unstable();
    assert!(order != expected[0] && order.into_iter().eq(0..10_000));
    on_each_device(|| draw().map(|found| assert!(found == expected)));
}

//! The planner, for every card and for lengths too large to run, and the kernels' short cuts.

use std::collections::HashSet;
use std::f64::consts::TAU;

use cuda_std::__private::Divisor32;
use cuprum_kernels::fft::mixed_radix::BATCH;
use cuprum_kernels::fft::power_of_two::POINTS;
use cuprum_kernels::fft::{Circle, Seat};

use super::route::{LONGEST, Limits, SECTOR};
use super::tile::{Kernel, Tile};
use super::{Transform, fft, ihfft, irfft, rfft};
use crate::{Array, Complex, Device, Result};

const SEATINGS: [[bool; 2]; 4] = [[false, false], [true, true], [true, false], [false, true]];

fn limits(point_bytes: usize, kibibytes: usize) -> Limits {
    Limits { point_bytes, shared_bytes: kibibytes << 10, lines: i32::MAX as usize }
}

fn lengths_of(limits: Limits, len: usize, columns: usize) -> Vec<usize> {
    limits.route(len, columns).unwrap().passes.iter().map(|stages| stages.len).collect()
}

#[test]
fn hopper_takes_the_fewest_passes() {
    let (narrow, wide) = (limits(8, 227), limits(16, 227));
    assert_eq!(lengths_of(narrow, 16384, 1), [16384]);
    assert_eq!(lengths_of(narrow, 4099, 1), [8232]);
    assert_eq!(lengths_of(narrow, 2039, 1), [4096]);
    assert_eq!(lengths_of(narrow, 17 * 64, 1), [17 * 64]);
    assert_eq!(lengths_of(narrow, 8192, 4), [128, 64]);
    assert_eq!(lengths_of(narrow, 1_000_000, 1), [1000, 1000]);
    assert_eq!(lengths_of(narrow, 1 << 20, 1), [1024, 1024]);
    assert_eq!(lengths_of(wide, 1 << 20, 1), [1024, 1024]);
    assert_eq!(lengths_of(narrow, 1 << 26, 1), [512, 512, 256]);
    assert_eq!(narrow.route(1000, 1).unwrap().passes[0].radices().collect::<Vec<_>>(), [10; 3]);
}

#[test]
fn every_length_has_a_route_whose_blocks_fit_every_card() {
    let long = (11..=30).flat_map(|bits| [0, 1, 3 << (bits - 3)].map(|less| (1 << bits) - less));
    let smooth = [3usize.pow(19), 13usize.pow(8), 10usize.pow(9), 127usize.pow(4), LONGEST];
    let lengths: Vec<_> =
        (1..400).chain((400..17_000).step_by(97)).chain(long).chain(smooth).collect();
    for (bytes, kibibytes) in [(8, 64), (16, 64), (8, 99), (16, 99), (8, 227), (16, 227)] {
        let limits = limits(bytes, kibibytes);
        for (&len, columns) in lengths.iter().flat_map(|len| [(len, 1), (len, SECTOR / bytes)]) {
            let route = limits.route(len, columns).unwrap_or_else(|| panic!("{len}, {limits:?}"));
            assert!(if route.convolves { route.len() >= 2 * len - 1 } else { route.len() == len });
            for (&stages, across) in route.passes.iter().flat_map(|it| SEATINGS.map(|s| (it, s))) {
                let tile = Tile::new(&limits, stages, across, 1 << 20);
                assert!(tile.slots * bytes <= limits.shared_bytes, "{stages:?}, {limits:?}");
                assert!(tile.lines * tile.threads_per_line <= limits.threads(), "{stages:?}");
                let reach = stages.len.next_multiple_of(BATCH * tile.threads_per_line);
                assert!(reach * (route.len() / stages.len) <= 1 << 32, "{stages:?} of {len}");
            }
        }
        assert!(limits.route(LONGEST - 1, 1).is_none() && limits.route(2 * LONGEST, 1).is_none());
    }
}

#[test]
fn no_exchange_has_a_bank_conflict() {
    for (bytes, bits) in [8, 16].into_iter().flat_map(|bytes| (6..14).map(move |it| (bytes, it))) {
        let (limits, banks) = (limits(bytes, 227), 128 / bytes as u32);
        let stages = limits.route(1 << bits, 1).unwrap().passes[0];
        for across in &SEATINGS[..3] {
            let tile = Tile::new(&limits, stages, *across, 1 << 20);
            let Kernel::PowerOfTwo(exchanges) = tile.kernel else { unreachable!() };
            let assert_free = |side: usize, slot: &dyn Fn(Seat) -> u32| {
                let bank = |thread| slot(tile.seating(across[side]).seat_of(thread)) % banks;
                for first in
                    (0..(tile.lines * tile.threads_per_line) as u32).step_by(banks as usize)
                {
                    let used: HashSet<_> = (first..first + banks).map(bank).collect();
                    assert_eq!(used.len() as u32, banks, "{stages:?}, {across:?}, {tile:?}");
                }
            };
            assert_free(0, &|seat| exchanges.first.written_by(seat));
            assert_free(1, &|seat| exchanges.first.read_by(seat, 0, exchanges.first_bits));
            for done in (exchanges.first_bits..bits - POINTS.ilog2()).step_by(4) {
                let pitches = exchanges.later.staggered(done);
                assert_free(1, &|seat| pitches.written_by(seat));
                assert_free(1, &|seat| pitches.read_by(seat, done, POINTS.ilog2()));
            }
        }
    }
}

#[test]
fn roots_and_quotients_hold_up_to_the_longest_line() {
    for parts in [1u32, 3, 1000, 1 << 24, 2_000_000_011, 1 << 31] {
        let near = |sixteenth: u64| (u64::from(parts) * sixteenth / 16) as u32;
        for turn in (0..=16).map(near).flat_map(|it| [it.saturating_sub(1), it, it / 7]) {
            let (sin, cos) = (-TAU * (f64::from(turn) / f64::from(parts))).sin_cos();
            let circle = Circle::new(parts);
            let (narrow, wide) = (circle.root::<f32>(turn), circle.root::<f64>(turn));
            assert!((wide.re - cos).hypot(wide.im - sin) < 1e-15, "{turn} of {parts}");
            let error = (f64::from(narrow.re) - cos).hypot(f64::from(narrow.im) - sin);
            assert!(error < 1.5e-7, "{turn} of {parts}");
            let number = turn.min(i32::MAX as u32);
            for value in [parts, parts / 3 + 1] {
                assert_eq!(Divisor32::new(value).divide(number), (number / value, number % value));
            }
        }
    }
}

/// The suite relies on these, to take short lines through the routes of very long ones.
#[test]
fn tiny_blocks_take_many_passes() {
    let tiny = Limits { point_bytes: 16, shared_bytes: 1200, lines: 700 };
    let passes = [60, 1200, 5400, 101, 2 * 149].map(|len| lengths_of(tiny, len, 1).len());
    assert_eq!(passes, [2, 3, 4, 2, 3]);
}

/// Plain and untangled lines take short cuts through the kernels. The last block is seldom full.
#[test]
fn sanitize_the_short_cuts() -> Result<()> {
    let check = |found: Array<Complex<f32>>, expected: Array<Complex<f32>>| -> Result<()> {
        let (found, expected, shape) = (found.to_vec()?, expected.to_vec()?, expected.shape());
        let largest = expected.iter().map(|bin| bin.norm_sqr()).fold(0.0, f32::max);
        let is_near =
            |(a, b): (&Complex<f32>, &Complex<f32>)| (a - b).norm_sqr() <= 1e-11 * largest;
        assert!(found.iter().zip(&expected).all(is_near), "{shape:?}");
        Ok(())
    };
    let powers = [[3, 64], [5, 512], [3, 4096]];
    let others = [[4, 1000], [70, 6], [9, 14], [5, 60], [3, 90], [3, 17 * 12], [2, 2 * 149]];
    Device::cpu().scope(|| {
        let roomy = powers.into_iter().chain(others).map(|shape| (shape, 1 << 16));
        for (shape, shared_bytes) in roomy.chain([([1, 1200], 1200), ([2, 600], 1200)]) {
            let numbers = (0..shape[0] * shape[1]).map(|i| (i * i % 101) as f32 - 50.0);
            let x = Array::from_slice(&Vec::from_iter(numbers))?.reshape(shape)?;
            let kernels = |axis: i32| Transform::along(axis).__with_kernels(shared_bytes, 1 << 20);
            check(rfft(&x, kernels(1))?, rfft(&x, 1)?)?;
            for row in rfft(&x, kernels(1))?.to_vec()?.chunks(shape[1] / 2 + 1) {
                // With -0 there, the angle of a negative bin would be -π.
                assert_eq!(row[shape[1] / 2].im.to_bits(), 0, "{shape:?}");
            }
            check(ihfft(&x, kernels(1))?, ihfft(&x, 1)?)?;
            let bins = rfft(&x, 1)?;
            check(rfft(&irfft(&bins, kernels(1))?, 1)?, rfft(&x, 1)?)?;
            let whole = |along: Transform| fft(&bins, along.lengths([shape[1]]));
            let z = whole(Transform::along(1))?;
            check(whole(kernels(1))?, z.clone())?;
            check(fft(&z, kernels(1))?, fft(&z, 1)?)?;
            check(fft(&z, kernels(0))?, fft(&z, 0)?)?;
        }
        Ok(())
    })
}

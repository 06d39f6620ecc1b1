//! How a length is cut into passes over memory, and each pass into stages: pure logic.

use std::sync::{LazyLock, Mutex};

use cuprum_kernels::fft::mixed_radix::LARGEST_RADIX;
use cuprum_kernels::fft::power_of_two::{POINTS, SHORTEST};
use cuprum_kernels::fft::{MAX_LINE_AXES, max_threads};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::backend::{cpu, lock};
use crate::{DType, Device};

/// Positions along a line have 32 bits, with room to run past its end.
pub const LONGEST: usize = 1 << 31;

/// The bytes that memory moves at once. A block takes enough strided lines to use all of them.
pub const SECTOR: usize = 32;

/// The first pass numbers its lines by each other pass, and by the axes before and after its own.
const MOST_PASSES: usize = MAX_LINE_AXES - 1;

/// A prime radix outside the registers costs about five instructions a point for each unit of its
/// size. These are where that passes Bluestein's algorithm in one kernel, and in several.
const PRIME_IN_ONE_PASS: usize = 61;
const PRIME_IN_SEVERAL: usize = 127;

const MOST_REMEMBERED: usize = 1024;

/// What a device allows a transform of one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Limits {
    pub point_bytes: usize,
    /// Of one block.
    pub shared_bytes: usize,
    /// Of one launch.
    pub lines: usize,
}

/// The transform within one pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stages {
    pub len: usize,
    /// A byte for each, from the lowest.
    pub radices: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    /// Their lengths multiply to the transform's, or else to that of Bluestein's convolution.
    pub passes: SmallVec<[Stages; MOST_PASSES]>,
    pub convolves: bool,
}

impl Stages {
    fn from_radices(radices: &[usize]) -> Self {
        let packed = radices.iter().rev().fold(0, |packed, &radix| packed << 8 | radix as u64);
        Self { len: radices.iter().product(), radices: packed }
    }

    /// The fewest and most even stages, unless two prime factors or one above `prime` have no
    /// butterfly in registers.
    fn of(len: usize, prime: usize) -> Option<Self> {
        if is_in_registers(len) {
            let later = (len.ilog2() - 1) / POINTS.ilog2();
            let mut radices = vec![POINTS; later as usize + 1];
            radices[0] = len / POINTS.pow(later);
            return Some(Self::from_radices(&radices));
        }
        let large = without_factors(len, LARGEST_RADIX);
        if large > prime {
            return None;
        }
        let options: Vec<_> = (2..=LARGEST_RADIX).rev().map(|radix| (radix, radix)).collect();
        let (_, mut radices) = (0..).find_map(|count| cheapest(len / large, count, &options))?;
        // The first stage's outputs lie a radix apart, so the oddest has the fewest bank conflicts.
        radices.sort_by_key(|radix| radix.trailing_zeros());
        if large > 1 {
            radices.insert(0, large);
        }
        Some(Self::from_radices(&radices))
    }

    pub fn radices(self) -> impl Iterator<Item = usize> {
        self.radices.to_le_bytes().into_iter().map(usize::from).take_while(|&radix| radix > 0)
    }
}

/// Whether the power-of-two kernel takes this length.
pub fn is_in_registers(len: usize) -> bool {
    len >= SHORTEST && len.is_power_of_two()
}

/// A length a little above `least`, or that itself, whose transform is quick.
pub fn quick_length(least: usize) -> usize {
    let with = |factor: usize| least.div_ceil(factor).next_power_of_two().saturating_mul(factor);
    [6, 10, 14, 18].map(with).into_iter().fold(with(1), usize::min)
}

/// What is left of `len` without its prime factors up to `largest`.
fn without_factors(mut len: usize, largest: usize) -> usize {
    for factor in 2..=largest {
        while len.is_multiple_of(factor) {
            len /= factor;
        }
    }
    len
}

/// The least cost of `count` factors whose product is `len`, and those. `options` has each allowed
/// factor with its cost, largest first.
fn cheapest(len: usize, count: u32, options: &[(usize, usize)]) -> Option<(usize, Vec<usize>)> {
    if count == 0 {
        return (len == 1).then(Default::default);
    }
    let large_enough = |(_, (factor, _)): &(_, &(usize, _))| factor.saturating_pow(count) >= len;
    let complete = |(at, &(factor, cost)): (usize, &(usize, usize))| {
        let rest = len.is_multiple_of(factor).then(|| len / factor)?;
        let (others, factors) = cheapest(rest, count - 1, &options[at..])?;
        Some((cost + others, [&[factor], &factors[..]].concat()))
    };
    options.iter().enumerate().take_while(large_enough).filter_map(complete).min()
}

impl Limits {
    pub fn of(device: Device, dtype: DType) -> Self {
        let shared = device.card().map(|card| card.gpu.properties.shared_per_block);
        let shared_bytes = shared.unwrap_or(cpu::SHARED_LIMIT) as usize;
        Self { point_bytes: dtype.size(), shared_bytes, lines: i32::MAX as usize }
    }

    pub fn threads(&self) -> usize {
        max_threads(self.point_bytes / 2) as usize
    }

    /// The most points of a block whose lines have this length. If it `shares` its multiprocessor,
    /// on Hopper, one block's loads overlap with another's arithmetic.
    pub fn points(&self, len: usize, shares: bool) -> usize {
        // A sixteenth is left for padding.
        let slots = (self.shared_bytes - self.shared_bytes / 16) / self.point_bytes;
        match is_in_registers(len) {
            true => ((self.threads() * POINTS) >> u32::from(shares)).min(1 << slots.ilog2()),
            false if shares => slots.min((100 << 10) / self.point_bytes) / 2,
            false => slots / 2,
        }
    }

    /// Whether a block holds `columns` lines of this length.
    fn holds(&self, len: usize, columns: usize) -> bool {
        len * columns <= self.points(len, columns > 1)
    }

    /// The fewest passes for a line too long for one. Those read and write columns.
    fn split(&self, len: usize, prime: usize) -> Option<SmallVec<[Stages; MOST_PASSES]>> {
        if len > LONGEST || without_factors(len, prime) > 1 {
            return None;
        }
        // The threads of a very short line would run past the end of the positions.
        let shortest = if len < LONGEST >> 7 { 2 } else { SHORTEST };
        let columns = SECTOR / self.point_bytes;
        let option = |factor: usize| {
            let is_quick = is_in_registers(factor);
            // One more pass of the quicker kernel costs no more than its narrowest columns do.
            let fits = self.holds(factor, columns << u32::from(is_quick));
            (len.is_multiple_of(factor) && fits && Stages::of(factor, prime).is_some())
                .then_some((factor, factor + if is_quick { 0 } else { 1024 }))
        };
        let longest = self.points(SHORTEST, true).max(self.points(1, true)) / columns;
        let options: Vec<_> = (shortest..=longest).rev().filter_map(option).collect();
        let (_, lens) =
            (2..=MOST_PASSES as u32).find_map(|count| cheapest(len, count, &options))?;
        lens.into_iter().map(|len| Stages::of(len, prime)).collect()
    }

    /// The cheapest transform of at least `least` points that one block holds.
    fn convolution(&self, least: usize) -> Option<Stages> {
        // In proportion to the instructions of a load, two transforms and a store.
        let cost = |stages: &Stages| match (is_in_registers(stages.len), stages.radices().count()) {
            (true, count) => stages.len * (4 * count + 3),
            (false, count) => stages.len * (5 * count + 6),
        };
        let near = (least..least + least / 8).take_while(|&len| len <= self.points(1, false));
        let lens = near.chain([least.next_power_of_two()]).filter(|&len| self.holds(len, 1));
        lens.filter_map(|len| Stages::of(len, 1)).min_by_key(cost)
    }

    fn choose(&self, len: usize, columns: usize) -> Option<Route> {
        let whole = |len: usize, columns: usize, prime: usize| {
            self.holds(len, columns).then(|| Some(smallvec![Stages::of(len, prime)?])).flatten()
        };
        let direct = |passes| Route { passes, convolves: false };
        let convolved = |passes| Route { passes, convolves: true };
        let least = (2 * len - 1).max(SHORTEST);
        None.or_else(|| whole(len, columns, PRIME_IN_ONE_PASS).map(direct))
            .or_else(|| self.split(len, LARGEST_RADIX).map(direct))
            // Its arithmetic takes so long that narrow columns matter little.
            .or_else(|| self.convolution(least).map(|stages| convolved(smallvec![stages])))
            .or_else(|| whole(len, columns, PRIME_IN_SEVERAL).map(direct))
            .or_else(|| self.split(len, PRIME_IN_SEVERAL).map(direct))
            .or_else(|| self.split(quick_length(least), LARGEST_RADIX).map(convolved))
    }

    /// The route for lines of `len` points, of which a block should have `columns` side by side,
    /// unless they are too long.
    pub fn route(&self, len: usize, columns: usize) -> Option<Route> {
        type Known = FxHashMap<(Limits, usize, usize), Route>;
        static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);
        let key = (*self, len, columns);
        if let Some(route) = lock(&KNOWN).get(&key) {
            return Some(route.clone());
        }
        let route = (len <= LONGEST).then(|| self.choose(len, columns))??;
        let mut known = lock(&KNOWN);
        if known.len() == MOST_REMEMBERED {
            known.clear();
        }
        known.insert(key, route.clone());
        Some(route)
    }
}

impl Route {
    /// The length of the lines that the passes transform.
    pub fn len(&self) -> usize {
        self.passes.iter().map(|stages| stages.len).product()
    }
}

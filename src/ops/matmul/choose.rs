//! Picks the kernel, and the split-K, that a rough model of the card says is quickest. The model
//! counts cycles; its constants are Hopper's, and elsewhere only rank the choices.

use std::collections::VecDeque;
use std::sync::Mutex;

use super::Precision;
use super::catalog::{self, Family, Inputs, Needs, Variant};
use crate::backend::cuda::Arch;
use crate::backend::lock;
use crate::{DType, Device};

/// The bytes that a multiprocessor gets in a cycle from memory, and from the L2 cache.
const MEMORY: f64 = 12.0;
const CACHE: f64 = 48.0;

/// The cycles that one more kernel adds.
const LAUNCH: f64 = 8000.0;

/// Below this K, summing in order is already nearly exact, and bf16x3 would not be.
const SHORTEST_BF16X3_K: usize = 256;

/// The tuned kernels count in 32 bits.
const LONGEST_SIDE: usize = 1 << 30;

/// What the model knows about a GPU.
#[derive(Clone, Copy, PartialEq)]
pub struct Hardware {
    pub arch: Arch,
    pub multiprocessors: usize,
}

impl Hardware {
    /// The CPU device runs the GPU's kernels as a very small Hopper would.
    pub fn of(device: Device) -> Self {
        let gpu = device.card().map(|card| &card.gpu.properties);
        gpu.map_or(Self { arch: Arch::Sm90a, multiprocessors: 4 }, |gpu| Self {
            arch: gpu.arch,
            multiprocessors: gpu.multiprocessors as usize,
        })
    }
}

/// What matters about A or B.
#[derive(Clone, Copy, PartialEq)]
pub struct Side {
    /// M or N.
    pub lines: usize,
    /// The matrices that are really there: one, if the batches share it.
    pub matrices: usize,
    pub k_major: bool,
    pub contiguous: bool,
    pub aligned: bool,
}

impl Side {
    pub fn meets(&self, needs: Needs) -> bool {
        match needs {
            Needs::Nothing => true,
            Needs::Contiguous => self.contiguous,
            Needs::Aligned => self.aligned,
            Needs::AlignedKMajor => self.aligned && self.k_major,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Size {
    pub batches: usize,
    pub a: Side,
    pub b: Side,
    pub k: usize,
}

/// How K is divided.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SplitK {
    /// Into about this many equal parts.
    Even(usize),
    /// Into a short part, and one this many times as long. It suits tiles that fill most of a wave:
    /// the idle blocks each take several short parts.
    Uneven(usize),
}

/// The lengths of K's parts, and their number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cut {
    pub first: usize,
    pub others: usize,
    pub parts: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Choice {
    pub variant: &'static Variant,
    /// For every tile after the first `whole_tiles`.
    pub split: SplitK,
    pub whole_tiles: usize,
    /// Whether to compute the transpose, Bᵀ·Aᵀ.
    pub swapped: bool,
}

impl Variant {
    /// The tiles down and across one matrix. A cluster's blocks lie one below the other.
    pub fn tiles(&self, m: usize, n: usize) -> (usize, usize) {
        (m.div_ceil(self.tile[0]).next_multiple_of(self.cluster()), n.div_ceil(self.tile[1]))
    }

    /// The multiprocessors that whole clusters can use.
    pub fn processors(&self, hardware: Hardware) -> usize {
        hardware.multiprocessors / self.cluster() * self.cluster()
    }

    /// The parts of `k`, in whole stages.
    pub fn cut(&self, k: usize, split: SplitK) -> Cut {
        let stages = |len: usize| len.next_multiple_of(self.tile[2]).max(1);
        let (first, others) = match split {
            SplitK::Even(parts) => (stages(k.div_ceil(parts)), stages(k.div_ceil(parts))),
            SplitK::Uneven(times) => {
                // Storing each short part's sums takes about as long as four stages.
                let short = k.saturating_sub(4 * (times - 1) * self.tile[2]) / (times + 1);
                let first = stages(k - short);
                (first, stages(k.saturating_sub(first)))
            }
        };
        Cut { first, others, parts: k.min(1) + k.saturating_sub(first).div_ceil(others) }
    }
}

fn cycles(
    Choice { variant, split, whole_tiles, swapped }: Choice,
    Size { batches, a, b, k }: Size,
    hardware: Hardware,
) -> f64 {
    let ([rows, columns, _], bytes) =
        (variant.tile.map(|side| side as f64), variant.value.size() as f64);
    let (processors, outputs) =
        (hardware.multiprocessors as f64, (batches * a.lines * b.lines) as f64);
    let ((down, across), cut) = (variant.tiles(a.lines, b.lines), variant.cut(k, split));
    let split_tasks = (batches * down * across - whole_tiles) * cut.parts;
    let whole_turns = whole_tiles.div_ceil(variant.processors(hardware));
    let split_turns = match split {
        SplitK::Even(_) => split_tasks.div_ceil(variant.processors(hardware)),
        SplitK::Uneven(_) => 1,
    };
    let turns = whole_turns + split_turns;

    // Four warps alone on a multiprocessor cannot cover each other's stalls.
    let alone = turns.min(variant.resident) * variant.threads() < 256;
    let arithmetic = rows * columns / variant.rate * if alone { 1.15 } else { 1.0 };
    // Unaligned rows are copied in pieces that much smaller.
    let fetching = (rows.min(a.lines as f64) + columns.min(b.lines as f64)) * bytes / CACHE
        * if variant.needs == Needs::Contiguous && !(a.aligned && b.aligned) {
            16.0 / bytes.max(4.0)
        } else {
            1.0
        };
    let ends = match variant.family {
        Family::Tma => 500.0 + rows * columns * bytes / 64.0,
        Family::CpAsync => 2000.0 + rows * columns * bytes / 40.0,
        Family::Simt => 2000.0 + rows * columns * bytes / 4.0,
    };
    let tasks = (whole_turns * k + split_turns * cut.first) as f64 * arithmetic.max(fetching)
        + turns.div_ceil(variant.resident) as f64 * ends;

    let streaming = |bytes: f64| bytes / (processors * MEMORY);
    let elements = |side: Side| (side.matrices * side.lines) as f64 * k as f64;
    let memory = streaming((elements(a) + elements(b) + outputs) * bytes);
    let preparing = |side: Side| {
        let packing = if side.meets(variant.needs) {
            0.0
        } else {
            LAUNCH + streaming(2.0 * elements(side) * bytes)
        };
        let decomposing = if variant.inputs == Inputs::Bf16x3 {
            1.5 * LAUNCH + streaming(10.0 * elements(side))
        } else {
            0.0
        };
        packing + decomposing
    };
    let partials =
        2.0 * split_tasks as f64 * rows.min(a.lines as f64) * columns * variant.sum.size() as f64;
    let reducing = if cut.parts > 1 { LAUNCH + streaming(partials) / 2.0 } else { 0.0 };
    let scattering = if swapped { outputs / processors } else { 0.0 };
    let clustering = if variant.cluster() > 1 { LAUNCH / 4.0 } else { 0.0 };
    // Arithmetic and memory overlap, but never perfectly.
    tasks.max(memory)
        + 0.2 * tasks.min(memory)
        + preparing(a)
        + preparing(b)
        + reducing
        + scattering
        + clustering
}

/// Programs repeat a few shapes, and weighing every kernel takes as long as a launch.
pub fn choose(size: Size, dtype: DType, precision: Precision, hardware: Hardware) -> Choice {
    const REMEMBERED: usize = 16;
    type Question = (Size, DType, Precision, Hardware);
    static RECENT: Mutex<VecDeque<(Question, Choice)>> = Mutex::new(VecDeque::new());

    let (question, mut recent) = ((size, dtype, precision, hardware), lock(&RECENT));
    if let Some(&(_, choice)) = recent.iter().find(|(asked, _)| *asked == question) {
        return choice;
    }
    let choice = quickest(size, dtype, precision, hardware);
    recent.push_front((question, choice));
    recent.truncate(REMEMBERED);
    choice
}

fn quickest(size: Size, dtype: DType, precision: Precision, hardware: Hardware) -> Choice {
    let huge = size.a.lines.max(size.b.lines).max(size.k) > LONGEST_SIDE;
    let suits = |variant: &&Variant| {
        (!huge || variant.family == Family::Simt)
            && (variant.inputs != Inputs::Bf16x3 || size.k >= SHORTEST_BF16X3_K)
    };
    let mut best: Option<(f64, Choice)> = None;
    // The thin tiles are thin in M, so few columns may do better as few rows.
    for swapped in
        [false, true].into_iter().take(if size.b.lines < size.a.lines.min(64) { 2 } else { 1 })
    {
        let size = if swapped { Size { a: size.b, b: size.a, ..size } } else { size };
        for variant in catalog::usable(dtype, precision, hardware.arch).filter(suits) {
            let (down, across) = variant.tiles(size.a.lines, size.b.lines);
            let (tiles, processors) = (size.batches * down * across, variant.processors(hardware));
            // Blocks are not spread evenly over a card that has room for more of them.
            let wave = processors * variant.resident;
            let (whole_tiles, left) = (tiles / wave * wave, tiles % wave);
            // The tiles left after whole waves may fill the card from half to four times over, which
            // also bounds their scratch.
            let filling = |halves: usize| (processors * halves).checked_div(2 * left);
            let splits = [1, 2, 4, 6, 8]
                .map(filling)
                .into_iter()
                .flatten()
                .filter(|&parts| parts > 1)
                .map(SplitK::Even);
            let uneven = (variant.family == Family::Tma && 2 * left > processors)
                .then(|| SplitK::Uneven(left.div_ceil(processors - left)));
            for split in [SplitK::Even(1)].into_iter().chain(splits).chain(uneven) {
                let choice = Choice { variant, split, whole_tiles, swapped };
                let cost = cycles(choice, size, hardware);
                if best.is_none_or(|(least, _)| cost < least) {
                    best = Some((cost, choice));
                }
            }
        }
    }
    best.expect("the SIMT kernel takes every type").1
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOPPER: Hardware = Hardware { arch: Arch::Sm90a, multiprocessors: 132 };

    fn size(m: usize, n: usize, k: usize) -> Size {
        let side =
            |lines, k_major| Side { lines, matrices: 1, k_major, contiguous: true, aligned: true };
        Size { batches: 1, a: side(m, true), b: side(n, false), k }
    }

    #[test]
    fn a_last_wave_of_few_tiles_is_split() {
        let choice = choose(size(128 * 19, 128 * 14, 20_000), DType::F64, Precision::Full, HOPPER);
        assert!(choice.split != SplitK::Even(1) && choice.whole_tiles == 264, "{choice:?}");
    }

    #[test]
    fn a_last_wave_of_most_blocks_gives_the_others_short_parts() {
        let choice = choose(size(128 * 26, 128 * 14, 20_000), DType::F64, Precision::Full, HOPPER);
        assert_eq!((choice.whole_tiles, choice.split), (264, SplitK::Uneven(4)));
        let cut = choice.variant.cut(20_000, choice.split);
        assert_eq!(cut, Cut { first: 16_048, others: 3952, parts: 2 });
    }

    #[test]
    fn large_products_get_large_tiles() {
        let choice = choose(size(6000, 7000, 5000), DType::BF16, Precision::Full, HOPPER);
        assert_eq!((choice.variant.family, choice.variant.tile), (Family::Tma, [128, 256, 64]));
    }

    #[test]
    fn deep_products_are_split_and_thin_ones_lie_down() {
        let deep = choose(size(100, 100, 100_000), DType::F64, Precision::Full, HOPPER);
        assert!(matches!(deep.split, SplitK::Even(17..)), "{deep:?}");
        let tall = choose(size(10_000, 8, 10_000), DType::F64, Precision::Full, HOPPER);
        assert!(tall.swapped && tall.variant.tile[0] == 16);
    }

    #[test]
    fn inputs_are_changed_only_as_the_precision_allows() {
        let inputs = |k, precision| {
            choose(size(5000, 5000, k), DType::F32, precision, HOPPER).variant.inputs
        };
        assert_eq!(inputs(5000, Precision::Full), Inputs::Bf16x3);
        assert_eq!(inputs(64, Precision::Full), Inputs::Exact);
        assert_eq!(inputs(5000, Precision::Plain), Inputs::Exact);
        assert_eq!(inputs(5000, Precision::Tf32), Inputs::Tf32);
    }

    #[test]
    fn a_card_gets_only_what_it_can_run() {
        for (arch, family) in [(Arch::Sm70, Family::Simt), (Arch::Sm80, Family::CpAsync)] {
            for dtype in [DType::F64, DType::F16, DType::BF16] {
                let variant = choose(
                    size(3000, 3000, 3000),
                    dtype,
                    Precision::Full,
                    Hardware { arch, ..HOPPER },
                )
                .variant;
                assert_eq!((variant.arch, variant.family), (arch, family));
            }
        }
        let huge = choose(size(2, 2, 1 << 32), DType::BF16, Precision::Full, HOPPER);
        assert_eq!(huge.variant.family, Family::Simt);
    }
}

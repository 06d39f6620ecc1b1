//! How a block divides its lines among its threads, and lays them out in shared memory: pure logic.

use cuda_std::__private::Divisor32;
use cuprum_kernels::fft::Seating;
use cuprum_kernels::fft::mixed_radix::LARGEST_RADIX;
use cuprum_kernels::fft::power_of_two::{Exchanges, POINTS, Pitches};

use super::route::{Limits, SECTOR, Stages, is_in_registers};

/// The bytes of all banks of shared memory, and of a line of the caches.
const ROW: usize = 128;

/// A block takes more lines until it has about this part of the most threads, so that four blocks
/// share a multiprocessor and are seldom all at a barrier.
const SHARE: usize = 4;

/// A thread of the mixed-radix kernel has up to about this many points in a stage. With fewer than
/// half as many, finding its line would take most of its time.
const POINTS_IN_A_STAGE: usize = 12;
const FEW_POINTS: usize = POINTS_IN_A_STAGE / 2;

const WARP: usize = cuda_std::warp::WARP_SIZE as usize;

/// One block's lines.
#[derive(Clone, Copy, Debug)]
pub struct Tile {
    pub threads_per_line: usize,
    pub lines: usize,
    /// The points of shared memory that it needs.
    pub slots: usize,
    pub kernel: Kernel,
}

#[derive(Clone, Copy, Debug)]
pub enum Kernel {
    PowerOfTwo(Exchanges),
    MixedRadix { across: bool, pitch: usize },
}

impl Tile {
    /// For `count` lines in all. `across` says whether the input and the output are seated so.
    pub fn new(limits: &Limits, stages: Stages, across: [bool; 2], count: usize) -> Self {
        let (len, banks) = (stages.len, ROW / limits.point_bytes);
        let (is_across, most) = (across.contains(&true), limits.threads());
        let threads = match is_in_registers(len) {
            true => len / POINTS,
            false if is_across => stage_threads(stages),
            // A short row's threads should cover a sector, while they have a few points each.
            false => stage_threads(stages).max((len / FEW_POINTS).min(SECTOR / limits.point_bytes)),
        };
        let columns = if is_across { banks.min(limits.points(len, true) / len) } else { 1 };
        let mut lines = 1 << (most / SHARE / threads).max(columns).max(1).ilog2();
        if !is_across && threads >= banks && !is_in_registers(len) {
            // Registers are dealt to whole warps, so some numbers of lines leave fewer idle.
            let resident = |lines: &usize| most / (lines * threads).next_multiple_of(WARP) * lines;
            lines = (lines..=most / (SHARE - 1) / threads).rev().max_by_key(resident).unwrap_or(1);
        }
        lines = lines.min(count.next_power_of_two());
        loop {
            let tile = match is_in_registers(len) {
                true => Self::power_of_two(stages, lines, across, banks),
                false => Self::mixed_radix(len, threads.min(most / lines), lines, is_across, banks),
            };
            if lines == 1 || tile.slots * limits.point_bytes <= limits.shared_bytes {
                return tile;
            }
            lines /= 2;
        }
    }

    fn power_of_two(stages: Stages, lines: usize, across: [bool; 2], banks: usize) -> Self {
        let (len, threads) = (stages.len, stages.len / POINTS);
        let radix = stages.radices().next().expect("there are several stages");
        let pitches = |output: usize, line: usize, butterfly: usize| Pitches {
            output: output as u32,
            line: line as u32,
            butterfly: butterfly as u32,
        };
        // Each pitch moves on by as many banks as the threads before it take.
        let (butterflies, narrow) = (len / radix, threads % banks);
        let first = if across == [true; 2] {
            pitches(butterflies * lines + lines.max(banks / radix) % banks, 1, lines)
        } else {
            let line =
                butterflies + if across.contains(&true) { banks.div_ceil(lines) } else { narrow };
            let is_short = across == [false; 2] && narrow > 0;
            let stagger = if is_short || across[1] { 1 } else { banks.div_ceil(radix) };
            pitches((line * lines).next_multiple_of(banks) + stagger, line, 1)
        };
        let (later, whole) = match across[1] {
            true => (pitches(threads * lines, 1, lines), pitches(0, 1, lines)),
            false => (pitches(threads * lines, threads, 1), pitches(0, len + narrow, 1)),
        };
        let others = if len > POINTS * POINTS { (POINTS - 1) * POINTS } else { narrow * lines };
        Self {
            threads_per_line: threads,
            lines,
            slots: (radix * first.output as usize).max(len * lines + others),
            kernel: Kernel::PowerOfTwo(Exchanges {
                first_bits: radix.ilog2(),
                first,
                later,
                lines: whole,
            }),
        }
    }

    fn mixed_radix(
        len: usize,
        threads: usize,
        lines: usize,
        is_across: bool,
        banks: usize,
    ) -> Self {
        // Across, a stage with few butterflies leaves whole warps idle, and not parts of each.
        let across = is_across || threads < banks / 2;
        let starting_in = |bank: usize| len + bank.wrapping_sub(len) % banks;
        let pitch = match across {
            _ if lines == 1 => len,
            true if lines < banks => starting_in(banks / lines),
            true if is_across || threads == 1 => len | 1,
            true => starting_in(threads | 1),
            false => starting_in(threads),
        };
        let kernel = Kernel::MixedRadix { across, pitch };
        Self { threads_per_line: threads, lines, slots: 2 * lines * pitch, kernel }
    }

    pub fn seating(&self, across: bool) -> Seating {
        let width = if across { self.lines } else { self.threads_per_line };
        Seating { across, width: Divisor32::new(width as u32) }
    }
}

/// The threads with which no stage gives one many more than [`POINTS_IN_A_STAGE`].
fn stage_threads(stages: Stages) -> usize {
    let needs = |radix: usize| match radix {
        ..=LARGEST_RADIX => (stages.len / radix).div_ceil((POINTS_IN_A_STAGE / radix).max(1)),
        _ => stages.len.div_ceil(LARGEST_RADIX / 2),
    };
    stages.radices().map(needs).max().unwrap_or(1)
}

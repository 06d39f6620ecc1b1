//! A rough model of the card, which counts the cycles of one kernel on one product. Its constants are
//! Hopper's, and elsewhere only rank the choices.

use cuprum_kernels::matmul::{Triangle, direct, patch};

use super::hardware::Hardware;
use super::stack::Side;
use super::variant::{Family, Inputs, Needs, SplitK, Variant};
use crate::DType;

/// The bytes that a multiprocessor gets in a cycle from memory, and from the L2 cache.
const MEMORY: f64 = 12.0;
const CACHE: f64 = 48.0;

/// The cycles that one more kernel adds.
const LAUNCH: f64 = 8000.0;

/// The cycles of a load that a thread waits for, from the L2 cache and from memory.
const LATENCY: [f64; 2] = [500.0, 1100.0];

/// The cycles that memory takes to fill the L2 cache.
const CACHE_FILL: f64 = 20_000.0;

#[derive(Clone, Copy, PartialEq)]
pub struct Size {
    pub batches: usize,
    pub a: Side,
    pub b: Side,
    pub k: usize,
    pub reads_c: bool,
    pub triangle: Option<Triangle>,
}

impl Size {
    pub fn swapped(self) -> Self {
        Self { a: self.b, b: self.a, triangle: self.triangle.map(Triangle::transposed), ..self }
    }

    /// Whether it is too large for the tuned kernels, which count in 32 bits.
    pub fn is_huge(&self) -> bool {
        self.a.lines.max(self.b.lines).max(self.k).max(self.batches) > 1 << 30
    }

    /// Whether the direct kernel's neighbouring threads go down C rather than across, so that a block
    /// has all of a few rows, and B is read once.
    pub fn goes_down(&self) -> bool {
        self.a.lines <= 32 && self.b.lines >= 128
    }

    /// The operand with more lines.
    pub fn longer(&self) -> Side {
        if self.a.lines >= self.b.lines { self.a } else { self.b }
    }
}

/// The terms that do not depend on how K is split.
pub struct Model {
    pub variant: &'static Variant,
    size: Size,
    multiprocessors: f64,
    /// The multiprocessors that it can use, and the blocks on each.
    pub processors: usize,
    resident: usize,
    pub tiles: usize,
    /// Those that fill whole waves.
    pub whole_tiles: usize,
    /// The cycles that a tile's arithmetic takes for each K.
    arithmetic: f64,
    /// Those of moving the operands and C once.
    memory: f64,
    /// Those that nothing overlaps.
    extra: f64,
}

impl Model {
    /// With `swapped`, C is written transposed.
    pub fn new(variant: &'static Variant, size: Size, swapped: bool, hardware: Hardware) -> Self {
        let Size { batches, a, b, k, .. } = size;
        let (multiprocessors, bytes) =
            (hardware.multiprocessors as f64, variant.value.size() as f64);
        let (processors, resident) = (variant.processors(hardware), variant.resident(hardware));
        let tiles = batches * variant.tiles(a.lines, b.lines, size.triangle).count();
        let area = (variant.tile[0] * variant.tile[1]) as f64;
        let outputs = ((batches * a.lines * b.lines) as f64).min(tiles as f64 * area);
        let speed = if variant.sum == DType::F64 { hardware.f64_speed() } else { 1.0 };

        let streaming = |bytes: f64| bytes / (multiprocessors * MEMORY);
        let elements = |side: Side| (side.matrices * side.lines) as f64 * k as f64;
        let preparing = |side: Side| {
            let packing = match side.meets(variant.needs) {
                true => 0.0,
                false => LAUNCH + streaming(2.0 * elements(side) * bytes),
            };
            let decomposing = match variant.inputs {
                Inputs::Bf16x3 => 1.5 * LAUNCH + streaming(10.0 * elements(side)),
                _ => 0.0,
            };
            packing + decomposing
        };
        let scattering = if swapped { outputs / multiprocessors } else { 0.0 };
        let clustering = if variant.cluster() > 1 { LAUNCH / 4.0 } else { 0.0 };
        let moved = elements(a) + elements(b) + outputs * if size.reads_c { 2.0 } else { 1.0 };
        Self {
            variant,
            size,
            multiprocessors,
            processors,
            resident,
            tiles,
            // Blocks are not spread evenly over a card that has room for more of them.
            whole_tiles: tiles - tiles % (processors * resident),
            arithmetic: area / (variant.rate * speed),
            memory: streaming(moved * bytes),
            extra: preparing(a) + preparing(b) + scattering + clustering,
        }
    }

    /// No more than [`cycles`](Self::cycles), and much quicker to find.
    pub fn least_cycles(&self, split: SplitK) -> f64 {
        let is_reduced = split != SplitK::Even(1) && self.variant.family != Family::Direct;
        let arithmetic = self.tiles as f64 * self.size.k as f64 * self.arithmetic;
        self.total(arithmetic / self.multiprocessors, self.memory)
            + if is_reduced { LAUNCH } else { 0.0 }
    }

    pub fn cycles(&self, split: SplitK) -> f64 {
        match (self.variant.family, split) {
            (Family::Direct, SplitK::Even(sharers)) => self.direct(sharers),
            _ => self.tiled(split),
        }
    }

    /// Arithmetic and memory overlap, but never perfectly.
    fn total(&self, tasks: f64, memory: f64) -> f64 {
        tasks.max(memory) + 0.2 * tasks.min(memory) + self.extra
    }

    fn tiled(&self, split: SplitK) -> f64 {
        let Self { variant, size: Size { a, b, k, reads_c, .. }, resident, .. } = *self;
        let ([rows, columns, _], bytes) =
            (variant.tile.map(|side| side as f64), variant.value.size() as f64);
        let cut = variant.cut(k, split);
        let split_tasks = (self.tiles - self.whole_tiles) * cut.parts;
        let whole_turns = self.whole_tiles / self.processors;
        let split_turns = match split {
            SplitK::Even(_) => split_tasks.div_ceil(self.processors),
            SplitK::Uneven(_) => 1,
        };
        let turns = whole_turns + split_turns;

        // Four warps alone on a multiprocessor cannot cover each other's stalls.
        let alone = turns.min(resident) * variant.threads() < 256;
        let arithmetic = self.arithmetic * if alone { 1.15 } else { 1.0 };
        // A cluster's blocks share the loading of B. Unaligned rows are copied in smaller pieces.
        let weight = |side: Side| {
            let is_in_place = variant.inputs != Inputs::Bf16x3 && side.meets(variant.needs);
            // TMA slows down where a row straddles cache lines, and more where it straddles sectors.
            match side.alignment {
                _ if variant.family != Family::Tma || !is_in_place => 1.0,
                128.. => 1.0,
                32.. => 1.2,
                _ => 1.8,
            }
        };
        let lines = rows.min(a.lines as f64) * weight(a)
            + columns.min(b.lines as f64) * weight(b) / variant.cluster() as f64;
        let in_pieces = variant.needs == Needs::Contiguous && !(a.aligned && b.aligned);
        let fetching = lines * bytes / CACHE * if in_pieces { 16.0 / bytes.max(4.0) } else { 1.0 };
        let moved = rows * columns * bytes * if reads_c { 2.0 } else { 1.0 };
        let ends = match variant.family {
            Family::Tma => 500.0 + moved / 64.0,
            Family::CpAsync => 2000.0 + moved / 40.0,
            Family::Simt | Family::Direct => 2000.0 + moved / 4.0,
        };
        let tasks = (whole_turns * k + split_turns * cut.first) as f64 * arithmetic.max(fetching)
            + turns.div_ceil(resident) as f64 * ends;

        let partials =
            split_tasks as f64 * rows.min(a.lines as f64) * columns * variant.sum.size() as f64;
        let reducing = match split {
            SplitK::Even(1) => 0.0,
            _ => LAUNCH + partials / (self.multiprocessors * MEMORY),
        };
        self.total(tasks, self.memory) + reducing
    }

    fn direct(&self, sharers: usize) -> f64 {
        let Self { size: size @ Size { a, b, k, .. }, resident, .. } = *self;
        let (slots, bytes) =
            ((direct::THREADS / sharers).min(self.tiles), self.variant.value.size());
        let turns = self.tiles.div_ceil(slots).div_ceil(self.processors);
        let steps = k.div_ceil(patch::SIDE * sharers) as f64;

        // The bytes that a block fetches for each K. Lines across memory come 64 bytes at a time.
        let mut left = slots;
        let fetched = if size.goes_down() { [a, b] } else { [b, a] }.map(|side| {
            let patches = side.lines.div_ceil(patch::SIDE).min(left);
            left /= patches;
            let least = if side.k_major { 0 } else { 64 };
            (patches * patch::SIDE * bytes).max(least).min(side.lines * bytes)
        });
        let fetching = (left * (fetched[0] + fetched[1])) as f64 / CACHE;
        let arithmetic =
            slots as f64 * self.arithmetic * if a.quads && b.quads { 1.0 } else { 2.0 };
        let step = (patch::SIDE * sharers) as f64 * arithmetic.max(fetching);

        let gathering = if sharers > 1 { 300.0 + 8.0 * sharers as f64 } else { 0.0 };
        let working = turns as f64 * (steps * step + 500.0 + gathering.min(400.0));
        let latency = LATENCY[usize::from(self.memory > CACHE_FILL)];
        let waiting = turns.div_ceil(resident) as f64 * (2000.0 + steps * latency + gathering);
        // Memory is slower where each block takes a little of many rows, above all less than a line.
        let slowdown = match slots * patch::SIDE * bytes {
            _ if sharers == 1 || size.longer().k_major => 1.0,
            128.. => 1.2,
            _ => 1.45,
        };
        self.total(working.max(waiting), self.memory * slowdown)
    }
}

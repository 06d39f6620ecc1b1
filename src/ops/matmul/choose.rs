//! Picks the kernel, and the split-K, that the [`Model`] says is quickest.

use std::collections::VecDeque;
use std::sync::Mutex;

use cuprum_kernels::matmul::direct;
use smallvec::{SmallVec, smallvec};

use super::cost::{Model, Size};
use super::hardware::Hardware;
use super::variant::{Family, Inputs, SplitK, Variant};
use super::{Precision, catalog};
use crate::DType;
use crate::backend::lock;

/// Below this K, summing in order is already nearly exact, and bf16x3 would not be.
const SHORTEST_BF16X3_K: usize = 256;

#[derive(Clone, Copy, Debug)]
pub struct Choice {
    pub variant: &'static Variant,
    /// For every tile after the first `whole_tiles`.
    pub split: SplitK,
    pub whole_tiles: usize,
    /// Whether to compute the transpose, Bᵀ·Aᵀ.
    pub swapped: bool,
}

/// All that a choice depends on.
#[derive(Clone, Copy, PartialEq)]
pub struct Question {
    pub size: Size,
    pub dtype: DType,
    pub precision: Precision,
    pub hardware: Hardware,
}

/// The ways of dividing K that are worth weighing, the first of which is not to.
fn splits(model: &Model, k: usize) -> SmallVec<[SplitK; 10]> {
    let Model { variant, tiles, whole_tiles, processors, .. } = *model;
    let mut splits: SmallVec<_> = smallvec![SplitK::Even(1)];
    let stages = k.div_ceil(variant.tile[2]);
    if variant.family == Family::Direct {
        // Each sharer has work, and the threads fill the card at most four times over.
        let most = (4 * processors * variant.most_resident * direct::THREADS / tiles).min(stages);
        let sharers = (1..=direct::THREADS.ilog2()).map(|bits| 1 << bits);
        splits.extend(sharers.take_while(|&it| it <= most).map(SplitK::Even));
        return splits;
    }
    let left = tiles - whole_tiles;
    if left == 0 || stages < 2 {
        return splits;
    }
    // The tiles left after whole waves may fill the card from half to four times over, which also
    // bounds their scratch.
    let parts = [1, 2, 4, 6, 8].map(|halves| (processors * halves / (2 * left)).clamp(1, stages));
    splits.extend(parts.map(SplitK::Even));
    splits.dedup();
    if variant.family == Family::Tma && 2 * left > processors {
        splits.push(SplitK::Uneven(left.div_ceil(processors - left)));
    }
    splits
}

impl Question {
    /// Gives `weigh` the choices and their cycles. It returns the cycles from which it has no use
    /// for further ones, most of which then cost next to nothing.
    pub fn weigh(&self, mut weigh: impl FnMut(Choice, f64) -> f64) {
        let Self { size, dtype, precision, hardware } = *self;
        let suits = |variant: &&Variant| {
            (!size.is_huge() || variant.family == Family::Simt)
                && (variant.inputs != Inputs::Bf16x3 || size.k >= SHORTEST_BF16X3_K)
        };
        // The thin tiles are thin in M, so few columns may do better as few rows.
        let may_swap = size.b.lines < size.a.lines.min(64);
        let mut enough = f64::INFINITY;
        for (size, swapped) in
            [(size, false)].into_iter().chain(may_swap.then(|| (size.swapped(), true)))
        {
            for variant in catalog::usable(dtype, precision, hardware).filter(suits) {
                let model = Model::new(variant, size, swapped, hardware);
                if model.least_cycles(SplitK::Even(1)) >= enough
                    || (swapped && variant.family == Family::Direct)
                {
                    continue;
                }
                for split in splits(&model, size.k) {
                    if model.least_cycles(split) < enough {
                        let whole_tiles = model.whole_tiles;
                        enough = weigh(
                            Choice { variant, split, whole_tiles, swapped },
                            model.cycles(split),
                        );
                    }
                }
            }
        }
    }

    fn quickest(&self) -> Choice {
        let (mut best, mut least) = (None, f64::INFINITY);
        self.weigh(|choice, cycles| {
            if cycles < least {
                (best, least) = (Some(choice), cycles);
            }
            least
        });
        best.expect("the SIMT kernel takes every type")
    }

    /// Programs repeat a few shapes, so the last answers are kept.
    pub fn choose(self) -> Choice {
        const REMEMBERED: usize = 16;
        static RECENT: Mutex<VecDeque<(Question, Choice)>> = Mutex::new(VecDeque::new());

        let mut recent = lock(&RECENT);
        if let Some(&(_, choice)) = recent.iter().find(|(asked, _)| *asked == self) {
            return choice;
        }
        let choice = self.quickest();
        recent.push_front((self, choice));
        recent.truncate(REMEMBERED);
        choice
    }
}

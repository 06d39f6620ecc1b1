//! A matmul kernel as the host sees it, and how a product is cut up for it.

use cuda_std::__private::RawKernel;
use cuprum_kernels::matmul::{TileGrid, Triangle};

use super::hardware::Hardware;
use crate::DType;
use crate::backend::cuda::Arch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Its tile is one thread's patch.
    Direct,
    Simt,
    CpAsync,
    Tma,
}

/// What a kernel does to its inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inputs {
    Exact,
    Bf16x3,
    Tf32,
}

/// What a kernel needs of its operands; others are packed first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs {
    Nothing,
    /// Lines that are contiguous, and aligned to 4 bytes.
    Contiguous,
    Aligned,
    AlignedKMajor,
}

/// A kernel for one layout, and its dynamic shared memory.
pub type Build = (&'static RawKernel, usize);

/// A kernel, in each of its layouts.
#[derive(Debug)]
pub struct Variant {
    pub family: Family,
    pub arch: Arch,
    pub value: DType,
    pub sum: DType,
    pub inputs: Inputs,
    pub needs: Needs,
    /// The kernel's tile: rows, columns, and the K of one stage.
    pub tile: [usize; 3],
    /// The blocks that one multiprocessor has registers for.
    pub most_resident: usize,
    /// Multiply-adds in each cycle of a busy Hopper multiprocessor.
    pub rate: f64,
    /// By whether A, and then whether B, is K-major.
    pub builds: [[Build; 2]; 2],
}

impl Variant {
    pub fn build(&self, a_k_major: bool, b_k_major: bool) -> Build {
        self.builds[usize::from(a_k_major)][usize::from(b_k_major)]
    }

    pub fn name(&self) -> &'static str {
        self.build(true, false).0.entry.name
    }

    pub fn threads(&self) -> usize {
        self.builds[0][0].0.entry.bounds.max_threads as usize
    }

    pub fn cluster(&self) -> usize {
        self.builds[0][0].0.entry.bounds.cluster.max(1) as usize
    }

    /// The most dynamic shared memory of any layout.
    pub fn shared_bytes(&self) -> usize {
        self.builds.as_flattened().iter().fold(0, |most, &(_, bytes)| most.max(bytes))
    }

    /// The blocks that share one of this card's multiprocessors.
    pub fn resident(&self, hardware: Hardware) -> usize {
        self.most_resident.min(hardware.room_for(self.shared_bytes()))
    }

    /// The tiles of one matrix. A cluster's blocks lie one below the other. Only square tiles, each
    /// on its own, can leave out what is outside a triangle.
    pub fn tiles(&self, m: usize, n: usize, triangle: Option<Triangle>) -> TileGrid {
        let down = m.div_ceil(self.tile[0]).next_multiple_of(self.cluster());
        let skips_tiles = self.family != Family::Direct && self.cluster() == 1;
        let triangle = triangle.filter(|_| skips_tiles && self.tile[0] == self.tile[1]);
        let narrow = |tiles: usize| u32::try_from(tiles).unwrap_or(u32::MAX);
        TileGrid::new(narrow(down), narrow(n.div_ceil(self.tile[1])), triangle)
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

/// How K is divided.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SplitK {
    /// Into about this many equal parts. For the direct kernel, among this many sharers.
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

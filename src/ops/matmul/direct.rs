//! Launching the direct kernel.

use cuda_std::__private::Divisor;
use cuprum_kernels::matmul::direct::{THREADS, Walk};
use cuprum_kernels::matmul::{Problem, patch};

use super::choose::Choice;
use super::product::{Options, Product};
use super::variant::SplitK;
use crate::backend::Params;
use crate::runtime::{kernels, work};
use crate::{Grid, Result};

impl Product {
    /// It computes all of C, even if a triangle would do.
    pub fn launch_direct(&self, choice: Choice, options: &Options) -> Result<()> {
        let SplitK::Even(sharers) = choice.split else { unreachable!("sharers take even parts") };
        let (device, size) = (self.c.0.device(), self.size(options));
        let (a, b, quads) = (size.a, size.b, size.a.quads && size.b.quads);
        let [down, across] = [a, b].map(|side| side.lines.div_ceil(patch::SIDE));
        let adjacent = [quads && !a.k_major, (quads && !b.k_major) || self.c.form().has_quads()];
        let patches = if size.goes_down() { [down, across] } else { [across, down] };
        let walk = Walk {
            patches: patches.map(|count| Divisor::new(count as u64)),
            goes_down: size.goes_down(),
            spacing: [0, 1].map(|i| if adjacent[i] { 1 } else { [down, across][i] as u32 }),
            sharer_bits: sharers.ilog2(),
            sharers_adjacent: size.longer().k_major,
            quads,
            k_major: [a.k_major, b.k_major],
        };
        let mut params = Params::with_capacity(size_of::<(Problem, Walk)>() + 32);
        params.push(&self.problem(options));
        params.push(&walk);

        let (kernel, shared_bytes) = choice.variant.build(a.k_major, b.k_major);
        let grid = Grid::new((size.batches * down * across).div_ceil(THREADS / sharers), THREADS)
            .shared_memory(if sharers > 1 { shared_bytes } else { 0 });
        let dimensions = grid.dimensions(kernel.entry.name)?.expect("a product has a patch");
        let work = kernels::launch(device, &kernel.entry, dimensions, params)?;
        let accesses = [self.a.0.read(), self.b.0.read(), self.c_access(options)];
        // SAFETY: the problem and the walk describe those three, and each patch of C has its threads.
        unsafe { work::submit(device, &accesses, work) }
    }
}

//! Launching a tiled kernel: packing or decomposing its operands, cutting the problem into tasks,
//! and the split-K reduction.

use cuda_std::__private::Kernel;
use cuda_std::tensor::tma::TensorMap;
use cuda_std::tensor::wgmma::SLAB_ROWS;
use cuprum_kernels::matmul::tma_loads::{Boxes, Edge, TensorMaps};
use cuprum_kernels::matmul::tma_wgmma::STORE_ROWS;
use cuprum_kernels::matmul::{Problem, bf16x3, split_k};
use smallvec::SmallVec;

use super::catalog;
use super::choose::Choice;
use super::product::{Options, Product};
use super::stack::{Form, Stack};
use super::variant::{Cut, Family, Inputs, Needs, SplitK, Variant};
use crate::array::Untyped;
use crate::backend::Params;
use crate::engine::grid::launch_with;
use crate::error::ensure;
use crate::runtime::{Use, kernels, work};
use crate::{DType, Grid, Result};

/// An operand that a kernel can take, and which way its lines lie.
#[derive(Clone)]
struct Ready {
    stack: Stack,
    k_major: bool,
}

impl Ready {
    fn new(stack: &Stack, needs: Needs) -> Result<Self> {
        let side = stack.form().side();
        let k_major = side.k_major || needs == Needs::AlignedKMajor;
        let stack = if side.meets(needs) {
            stack.clone()
        } else {
            stack.along_memory(k_major).packed()?.along_memory(k_major)
        };
        Ok(Self { stack, k_major })
    }

    /// Room for the three bf16x3 planes of each matrix, one after another, and the job of filling it.
    ///
    /// # Safety
    ///
    /// The job must run before anything reads the planes.
    unsafe fn planes(&self) -> Result<(Self, bf16x3::Decomposition)> {
        let from = self.stack.along_memory(self.k_major);
        let [matrices, lines, line_len] = from.shape();
        // SAFETY: the job writes every element, and none beyond a line's end is used.
        let to = unsafe {
            Stack::scratch(from.0.device(), DType::BF16, [3 * matrices, lines, line_len])
        }?;
        let job = bf16x3::Decomposition {
            from: from.matrix(),
            to: to.matrix(),
            matrices,
            lines,
            line_len,
        };
        Ok((Self { stack: to.along_memory(self.k_major), k_major: self.k_major }, job))
    }
}

/// The bf16x3 planes of both operands, and the fallback flags, of which one is set if some value is
/// outside the range in which bf16x3 is accurate.
fn decompose([a, b]: &[Ready; 2]) -> Result<([Ready; 2], Untyped)> {
    let device = a.stack.0.device();
    let flags = Untyped::empty(device, DType::U8, &[bf16x3::FLAGS])?;
    // SAFETY: both jobs are launched below.
    let ((a_planes, a_job), (b_planes, b_job)) = unsafe { (a.planes()?, b.planes()?) };
    let job = bf16x3::Job { a: a_job, b: b_job, fallback_flags: flags.address() };
    let blocks = (a_job.runs() + b_job.runs()).div_ceil(bf16x3::THREADS).min(bf16x3::FLAGS);
    let accesses = [
        a.stack.0.read(),
        b.stack.0.read(),
        flags.overwrite(),
        a_planes.stack.0.storage.whole(Use::Update),
        b_planes.stack.0.storage.whole(Use::Update),
    ];
    let (kernel, grid) = (bf16x3::matmul_decompose::kernel(), Grid::new(blocks, bf16x3::THREADS));
    // SAFETY: the job describes those five, and the kernel writes every flag.
    unsafe { launch_with(device, kernel, grid, &job, &accesses) }?;
    Ok(([a_planes, b_planes], flags))
}

impl Product {
    pub fn launch(&self, choice: Choice, options: &Options) -> Result<()> {
        let variant = choice.variant;
        if variant.family == Family::Direct {
            return self.launch_direct(choice, options);
        }
        if self.a.shape()[2] == 0 {
            return self.reduce_splits(variant, self.tiled(choice, options)?, &[], options);
        }
        let operands = [Ready::new(&self.a, variant.needs)?, Ready::new(&self.b, variant.needs)?];
        if variant.inputs != Inputs::Bf16x3 {
            return self.launch_tiles(choice, &operands, None, options);
        }
        // The host never reads the fallback flags: both kernels are launched, and one returns at once.
        let (planes, fallback_flags) = decompose(&operands)?;
        let fallback = Choice {
            variant: catalog::fallback(self.hardware(options)),
            split: SplitK::Even(1),
            ..choice
        };
        self.launch_tiles(choice, &planes, Some(&fallback_flags), options)?;
        self.launch_tiles(fallback, &operands, Some(&fallback_flags), options)
    }

    fn tiled(
        &self,
        Choice { variant, split, whole_tiles, .. }: Choice,
        options: &Options,
    ) -> Result<Problem> {
        let (problem, batches) = (self.problem(options), self.c.shape()[0]);
        let Cut { first: first_len, others: split_len, parts: splits } =
            variant.cut(problem.k, split);
        let grid = variant.tiles(problem.m, problem.n, self.triangle);
        let tiles = batches * grid.count();
        let whole_tiles = match splits {
            0 => 0,
            1 => tiles,
            _ if whole_tiles < tiles => whole_tiles,
            _ => 0,
        };
        let tasks = whole_tiles + (tiles - whole_tiles) * splits.max(1);
        ensure!(
            tasks <= i32::MAX as usize,
            Shape,
            "cannot multiply into {:?} at once: that takes {tasks} blocks",
            self.c.shape()
        );
        Ok(Problem {
            tile: [variant.tile[0] as u32, variant.tile[1] as u32],
            tiles: grid,
            matrix_tiles: grid.count() as u32,
            whole_tiles: whole_tiles as u32,
            split_tiles: (tiles - whole_tiles) as u32,
            splits: splits as u32,
            tasks: tasks as u32,
            partials_in_fragments: variant.family != Family::Simt && variant.sum == DType::F32,
            first_len,
            split_len,
            ..problem
        })
    }

    /// The parameters of a kernel that TMA feeds.
    fn tma_params(
        &self,
        variant: &Variant,
        [a, b]: &[Ready; 2],
        problem: &Problem,
    ) -> Result<Params> {
        let (device, c, as_tf32) =
            (self.c.0.device(), self.c.form(), variant.inputs == Inputs::Tf32);
        let map = |form: Form, box_rows, as_tf32| match (device.card(), form.tensor(box_rows)) {
            (Some(card), tensor) => card.gpu.tensor_map(tensor, as_tf32),
            (None, tensor) => Ok(TensorMap::for_cpu(tensor)),
        };
        let operand = |ready: &Ready, lines: usize| -> Result<_> {
            let (form, depth) = (ready.stack.form().along_memory(ready.k_major), variant.tile[2]);
            let missing = lines.next_multiple_of(SLAB_ROWS) - lines;
            // The first map's form, if it differs from the second, and the rows of each one's box.
            let (first, rows, edge) = if ready.k_major {
                let edge = Edge { missing: missing as u32, exact_from: 0 };
                ((lines > SLAB_ROWS).then_some(form), [SLAB_ROWS, SLAB_ROWS - missing], edge)
            } else {
                let long = form.lengthened(SLAB_ROWS);
                let edge = Edge { missing: 0, exact_from: (long.lines() / depth * depth) as u32 };
                ((edge.exact_from > 0).then_some(long), [depth; 2], edge)
            };
            let second = map(form, rows[1], as_tf32)?;
            let first = first.filter(|_| missing > 0);
            Ok(([first.map_or(Ok(second), |form| map(form, rows[0], as_tf32))?, second], edge))
        };
        let ((a, a_edge), (b, b_edge)) = (operand(a, problem.m)?, operand(b, problem.n)?);
        let has_c = variant.sum == DType::F32
            && problem.whole_tiles > 0
            && problem.beta.is_zero()
            && c.has_aligned_lines()
            && c.has_aligned_ends();
        let c = if has_c { map(c, STORE_ROWS, false)? } else { TensorMap::default() };

        let mut params = Params::with_capacity(size_of::<(TensorMaps, Problem, Boxes)>() + 32);
        params.push(&TensorMaps { a, b, c });
        params.push(problem);
        params.push(&Boxes { edges: [a_edge, b_edge], has_c });
        Ok(params)
    }

    fn launch_tiles(
        &self,
        choice: Choice,
        operands: &[Ready; 2],
        fallback_flags: Option<&Untyped>,
        options: &Options,
    ) -> Result<()> {
        let (device, variant, [a, b]) = (self.c.0.device(), choice.variant, operands);
        let mut problem = self.tiled(choice, options)?;
        (problem.a, problem.b) = (a.stack.matrix(), b.stack.matrix());
        let partial_shape =
            [(problem.tasks - problem.whole_tiles) as usize, variant.tile[0] * variant.tile[1]];
        let partials = (problem.split_tiles > 0)
            .then(|| Untyped::empty(device, variant.sum, &partial_shape))
            .transpose()?;
        (problem.fallback_flags, problem.partials) = (
            fallback_flags.map_or(0, Untyped::address),
            partials.as_ref().map_or(0, Untyped::address),
        );
        let mut params = Params::default();
        match variant.family {
            Family::Tma => params = self.tma_params(variant, operands, &problem)?,
            _ => params.push(&problem),
        }

        // Blocks are persistent where that lets them load ahead, or where the fallback flag may
        // make them return at once.
        let persistent = variant.family == Family::Tma
            || (variant.family == Family::CpAsync && fallback_flags.is_some());
        let hardware = self.hardware(options);
        let resident = variant.processors(hardware) * variant.resident(hardware);
        let blocks = (problem.tasks as usize).min(if persistent { resident } else { usize::MAX });
        let (kernel, shared_bytes) = variant.build(a.k_major, b.k_major);
        let grid = Grid::new(blocks, variant.threads()).shared_memory(shared_bytes);
        let reads = [&a.stack.0, &b.stack.0].into_iter().chain(fallback_flags).map(Untyped::read);
        let finishes = partials.is_none() && fallback_flags.is_none() && self.triangle.is_none();
        let c =
            if finishes || options.private { self.c_access(options) } else { self.c.0.update() };
        let accesses: SmallVec<[_; 4]> =
            reads.chain([c]).chain(partials.iter().map(Untyped::overwrite)).collect();
        let dimensions = grid.dimensions(kernel.entry.name)?.expect("a product has a task");
        let work = kernels::launch(device, &kernel.entry, dimensions, params)?;
        // SAFETY: the operands meet the variant's needs, and the problem is cut into its tiles. What
        // this kernel leaves of C, the split-K reduction or the other kernel of a bf16x3 pair
        // writes before the call returns to the user; the reduction reads only the partial sums
        // that were written.
        unsafe { work::submit(device, &accesses, work) }?;
        let Some(partials) = &partials else { return Ok(()) };
        let reads: SmallVec<[_; 2]> = fallback_flags.into_iter().chain([partials]).collect();
        self.reduce_splits(variant, problem, &reads, options)
    }

    fn reduce_splits(
        &self,
        variant: &Variant,
        problem: Problem,
        reads: &[&Untyped],
        options: &Options,
    ) -> Result<()> {
        let accesses: SmallVec<[_; 3]> =
            reads.iter().map(|array| array.read()).chain([self.c.0.update()]).collect();
        let (tiles, hardware) = (problem.split_tiles as usize, self.hardware(options));
        // Threads beyond those that fill the card would only add the cost of finding their tile.
        let rows = variant.tile[0].min(problem.m);
        let rows = if problem.partials_in_fragments { rows.next_multiple_of(16) / 4 } else { rows };
        let parts = (rows * variant.tile[1])
            .min(2048 * hardware.multiprocessors / tiles + 1)
            .div_ceil(split_k::THREADS);
        let grid = Grid::new([tiles, parts], split_k::THREADS);
        // SAFETY: the blocks of each split tile read its splits' sums.
        unsafe {
            launch_with(
                self.c.0.device(),
                catalog::split_k_reduction(variant),
                grid,
                &problem,
                &accesses,
            )
        }
    }
}

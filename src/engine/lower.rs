//! From records and fused programs to work for a device. Only this chooses between CPU and GPU.

use std::ops::Range;
use std::sync::Arc;

use cuda_std::__private::Kind;
use smallvec::SmallVec;

use super::compiler::Request;
use super::fuse::{Fusion, Nest};
use super::record::{Function, Record};
use crate::backend::plan::{Axis, FusedPlan, MapPlan, Port, Program, ReducePlan};
use crate::backend::{Dimensions, Params, cpu};
use crate::runtime::work::{Sink, Work};
use crate::runtime::{Access, Storage, Use, kernels};
use crate::{Device, Result};

/// The storage in each slot.
pub type Storages<'a> = &'a dyn Fn(u16) -> &'a Arc<Storage>;

/// The widest vector. A kernel's class depends on its addresses up to a multiple of this.
pub const ALIGNMENT: u64 = 16;

/// What a loop over `axes` does to a port's storage.
#[inline]
pub fn usage<'a>(
    (i, port): (usize, &Port),
    axes: impl Iterator<Item = &'a Axis>,
    inputs: usize,
) -> (Range<usize>, Use) {
    let moves = axes.map(|axis| (axis.len, axis.strides[i]));
    match (
        port.span(moves.filter(|&(len, stride)| stride != 0 || (len == 0 && i < inputs))),
        i < inputs,
    ) {
        ((bytes, _), true) => (bytes, Use::Read),
        ((bytes, true), false) => (bytes, Use::Overwrite),
        ((bytes, false), false) => (bytes, Use::Update),
    }
}

/// Binds the ports' storages, gives the ports their addresses, and lists what the loop does.
#[inline]
fn resolve<'a, 'b>(
    ports: &mut [Port],
    inputs: usize,
    axes: impl Iterator<Item = &'b Axis> + Clone,
    storages: Storages<'a>,
    sink: &Sink,
    accesses: &mut SmallVec<[Access<'a>; 4]>,
) -> Result<()> {
    for (i, port) in ports.iter_mut().enumerate().filter(|(_, port)| port.has_storage()) {
        let (storage, (bytes, how)) = (storages(port.slot), usage((i, port), axes.clone(), inputs));
        port.address += storage.bind(sink)?;
        accesses.push(Access { storage, bytes, how });
    }
    Ok(())
}

/// Starts one operation as it is.
pub fn record(record: Record, storages: Storages<'_>, sink: &Sink) -> Result<()> {
    let kernel = match record.function {
        Function::Map(kernel) => kernel.0,
        Function::Reduce(kernel) => return passes(record.first_pass(kernel), storages, sink),
    };
    let (mut plan, mut accesses) =
        (MapPlan::new(record.ports, kernel.inputs.len(), record.axes), SmallVec::new());
    resolve(&mut plan.ports, plan.inputs, plan.axes.iter(), storages, sink, &mut accesses)?;
    let work = if sink.device.is_cpu() {
        // SAFETY: work runs only while its accesses are held.
        Work::cpu(kernel.entry.name, move || unsafe { cpu::map(kernel, &plan) })
    } else {
        let (dimensions, params) = plan.launch(kernel);
        kernels::launch(sink.device, &kernel.entry, dimensions, params)?
    };
    // SAFETY: the loop reads the inputs and writes every element of the outputs, and nothing else.
    unsafe { sink.start(&accesses, work) }
}

/// Starts a pass of a reduction, and those that must follow it.
pub fn passes(mut plan: ReducePlan, storages: Storages<'_>, sink: &Sink) -> Result<()> {
    // A slot that neither the table nor the pass before has used.
    let slot = plan.ports[0]
        .slot
        .checked_sub(1)
        .filter(|&slot| slot > i16::MAX as u16)
        .unwrap_or(u16::MAX);
    let bytes = (plan.chunk_stride() * plan.chunks) as usize;
    let next = (bytes > 0).then(|| (plan.divert(slot), Storage::unbound(sink.device, bytes)));
    let storages = |wanted| match &next {
        Some((_, partials)) if wanted == slot => partials,
        _ => storages(wanted),
    };

    let (inputs, mut accesses) = (plan.ports.len() - 1, SmallVec::new());
    let axes = plan.kept.iter().chain(&plan.reduced);
    resolve(&mut plan.ports, inputs, axes, &storages, sink, &mut accesses)?;
    if let Some((_, partials)) = &next {
        *accesses.last_mut().expect("a pass has an output") = partials.whole(Use::Overwrite);
    }
    let work = if sink.device.is_cpu() {
        // SAFETY: work runs only while its accesses are held.
        Work::cpu(plan.pass.entry.name, move || unsafe { cpu::reduce(&plan) })
    } else {
        let (dimensions, params) = plan.launch();
        kernels::launch(sink.device, &plan.pass.entry, dimensions, params)?
    };
    // SAFETY: a pass reads its inputs and writes all its results, and nothing else.
    unsafe { sink.start(&accesses, work) }?;
    next.as_ref().map_or(Ok(()), |(plan, _)| passes(plan.clone(), &storages, sink))
}

/// A fused kernel, ready but for the storages' addresses and the scalars.
pub struct Fused {
    pub accesses: Vec<(u16, Range<usize>, Use)>,
    /// The slot of each port that has one.
    slots: Vec<(usize, u16)>,
    /// For each port that is an operation's scalar, that operation and its port.
    scalars: Vec<(usize, (usize, usize))>,
    code: Code,
}

enum Code {
    Cpu(Arc<Program>, MapPlan),
    /// With where each port's words start.
    Gpu {
        request: Request,
        dimensions: Dimensions,
        words: Vec<u64>,
        starts: Vec<usize>,
    },
}

impl Fused {
    /// `skew` tells how far a slot's storage is from being aligned.
    pub fn new(device: Device, fusion: Fusion, skew: impl Fn(u16) -> u64) -> Self {
        let inputs = fusion.inputs();
        let Fusion { program, mut ports, nest, scalars } = fusion;
        let (mut accesses, mut slots) = (Vec::new(), Vec::new());
        for (i, port) in ports.iter_mut().enumerate().filter(|(_, port)| port.has_storage()) {
            let (mut bytes, how) = usage((i, port), nest.axes(), inputs);
            if let (Kind::Partial(_), Nest::Reduce { order, .. }) = (port.kind, &nest) {
                bytes.end *= order.chunks as usize;
            }
            accesses.push((port.slot, bytes, how));
            slots.push((i, port.slot));
            port.address += skew(port.slot);
        }
        let on_gpu = |card, FusedPlan { blueprint, dimensions, words }| Code::Gpu {
            starts: blueprint.starts(),
            request: Request::new(card, blueprint),
            dimensions,
            words,
        };
        let code = match (device.card(), nest) {
            (None, Nest::Map(axes)) => {
                Code::Cpu(Arc::new(program), MapPlan::new(ports, inputs, axes))
            }
            (None, Nest::Reduce { .. }) => unreachable!("the CPU fuses only short reductions"),
            (Some(card), Nest::Map(axes)) => {
                on_gpu(card, FusedPlan::map(program, MapPlan::new(ports, inputs, axes)))
            }
            (Some(card), Nest::Reduce { axes, order, cluster }) => {
                on_gpu(card, FusedPlan::reduce(program, &ports, *axes, order, cluster))
            }
        };
        Self { accesses, slots, scalars, code }
    }

    /// The kernel that has to be compiled, if there is one.
    pub fn request(&mut self) -> Option<&mut Request> {
        if let Code::Gpu { request, .. } = &mut self.code { Some(request) } else { None }
    }

    /// Starts it for these records, which must match the ones that it was planned for.
    pub fn start(&mut self, records: &[Record], storages: Storages<'_>, sink: &Sink) -> Result<()> {
        let bases = self.slots.iter().map(|&(port, slot)| {
            storages(slot).bind(sink).map(|address| (port, address - address % ALIGNMENT))
        });
        let scalars = self
            .scalars
            .iter()
            .map(|&(port, (record, from))| (port, records[record].ports[from].extra));
        let work = match &mut self.code {
            Code::Cpu(program, plan) => {
                let (program, mut plan) = (program.clone(), plan.clone());
                scalars.for_each(|(port, bits)| plan.ports[port].extra = bits);
                for base in bases {
                    base.map(|(port, base)| plan.ports[port].address += base)?;
                }
                // SAFETY: work runs only while its accesses are held.
                Work::cpu("fused", move || unsafe { cpu::fused(&program, &plan) })
            }
            Code::Gpu { request, dimensions, words, starts } => {
                let mut words = SmallVec::<[u64; 64]>::from_slice(words);
                scalars.for_each(|(port, bits)| words[starts[port]] = bits);
                for base in bases {
                    base.map(|(port, base)| words[starts[port]] += base)?;
                }
                kernels::gpu_launch(request.take(), *dimensions, Params::of_words(&words))?
            }
        };
        let access = |(slot, bytes, how): &(u16, Range<usize>, Use)| Access {
            storage: storages(*slot),
            bytes: bytes.clone(),
            how: *how,
        };
        let accesses: SmallVec<[_; 8]> = self.accesses.iter().map(access).collect();
        // SAFETY: the kernel reads its input ports and writes all of its output ports.
        unsafe { sink.start(&accesses, work) }
    }
}

//! From records and fused programs to work for a device. Only this chooses between CPU and GPU.

use std::ops::Range;
use std::sync::Arc;

use cuda_std::__private::Kind;
use smallvec::SmallVec;

use super::compiler::Request;
use super::fuse::{Fusion, Nest};
use super::record::{Function, Record};
use crate::backend::cuda::{self, Command, Held};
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

/// A kernel's launch, ready but for the storages' addresses and the scalars.
pub struct Prepared {
    pub accesses: Vec<(u16, Range<usize>, Use)>,
    /// Where each storage's address goes: a port on the CPU, a word of the parameter on a GPU. Each
    /// has the storage's slot, and the bytes to add to its aligned address.
    addresses: Vec<(usize, u16, u64)>,
    /// Likewise for each word of each scalar, with its record, its port there, and the word's number.
    scalars: Vec<(usize, (usize, usize), usize)>,
    code: Code,
}

enum Code {
    Cpu(Arc<Program>, Box<MapPlan>),
    Gpu { kernel: Kernel, dimensions: Dimensions, params: Params },
}

enum Kernel {
    Single(&'static cuda::Function),
    Fused(Request),
}

/// How far a slot's storage is from being aligned.
pub type Skew<'a> = &'a dyn Fn(u16) -> u64;

impl Prepared {
    /// Lists what a loop does, and gives its ports the alignment that they will have.
    fn survey(
        ports: &mut [Port],
        inputs: usize,
        nest: &Nest,
        skew: Skew<'_>,
    ) -> Vec<(u16, Range<usize>, Use)> {
        let survey = |(i, port): (usize, &mut Port)| {
            let (mut bytes, how) = usage((i, port), nest.axes(), inputs);
            if let (Kind::Partial(_), Nest::Reduce { order, .. }) = (port.kind, nest) {
                bytes.end *= order.chunks as usize;
            }
            port.address += skew(port.slot);
            (port.slot, bytes, how)
        };
        ports.iter_mut().enumerate().filter(|(_, port)| port.has_storage()).map(survey).collect()
    }

    fn addresses(ports: &[Port], place: impl Fn(usize) -> usize) -> Vec<(usize, u16, u64)> {
        let stored = ports.iter().enumerate().filter(|(_, port)| port.has_storage());
        stored.map(|(i, port)| (place(i), port.slot, port.address)).collect()
    }

    /// Lists the words of scalars, given each one's port and source, and the place of a port's word.
    fn scalars(
        ports: &[Port],
        scalars: impl IntoIterator<Item = (usize, (usize, usize))>,
        place: impl Fn(usize, usize) -> usize,
    ) -> Vec<(usize, (usize, usize), usize)> {
        let place = &place;
        let words = |(port, from): (usize, _)| {
            (0..ports[port].scalar_words()).map(move |word| (place(port, word), from, word))
        };
        scalars.into_iter().flat_map(words).collect()
    }

    pub fn fused(device: Device, fusion: Fusion, skew: Skew<'_>) -> Self {
        let inputs = fusion.inputs();
        let Fusion { program, mut ports, nest, scalars } = fusion;
        let accesses = Self::survey(&mut ports, inputs, &nest, skew);
        let (card, plan) = match (device.card(), nest) {
            (None, Nest::Map(axes)) => {
                let addresses = Self::addresses(&ports, |port| port);
                let scalars = Self::scalars(&ports, scalars, |port, _| port);
                let code = Code::Cpu(Arc::new(program), MapPlan::new(ports, inputs, axes).into());
                return Self { accesses, addresses, scalars, code };
            }
            (None, Nest::Reduce { .. }) => unreachable!("the CPU fuses only short reductions"),
            (Some(card), Nest::Map(axes)) => {
                (card, FusedPlan::map(program, MapPlan::new(ports.clone(), inputs, axes)))
            }
            (Some(card), Nest::Reduce { axes, order, cluster }) => {
                (card, FusedPlan::reduce(program, &ports, *axes, order, cluster))
            }
        };
        let FusedPlan { blueprint, dimensions, words } = plan;
        let starts = blueprint.starts();
        let scalars = Self::scalars(&ports, scalars, |port, word| starts[port] + word);
        let kernel = Kernel::Fused(Request::new(card, blueprint));
        let code = Code::Gpu { kernel, dimensions, params: Params::of_words(&words) };
        Self { accesses, addresses: Self::addresses(&ports, |port| starts[port]), scalars, code }
    }

    /// The launch of record `number` as it is, if that is a map on a GPU, where planning it each time
    /// would take a good part of the launch.
    pub fn single(device: Device, record: &Record, number: usize, skew: Skew<'_>) -> Option<Self> {
        let (Function::Map(kernel), Some(card)) = (record.function, device.card()) else {
            return None;
        };
        let (mut ports, inputs) = (record.ports.clone(), record.input_count());
        let accesses = Self::survey(&mut ports, inputs, &Nest::Map(record.axes.clone()), skew);
        let addresses = Self::addresses(&ports, |port| MapPlan::words_of(port).0);
        let scalars =
            (0..inputs).filter(|&port| ports[port].scalar).map(|port| (port, (number, port)));
        let scalars = Self::scalars(&ports, scalars, |port, word| MapPlan::words_of(port).1[word]);
        let (dimensions, params) = MapPlan::new(ports, inputs, record.axes.clone()).launch(&kernel);
        let function = kernels::function(card, &kernel.0.entry).ok()?;
        let code = Code::Gpu { kernel: Kernel::Single(function), dimensions, params };
        Some(Self { accesses, addresses, scalars, code })
    }

    /// The kernel that has to be compiled, if there is one.
    pub fn request(&mut self) -> Option<&mut Request> {
        match &mut self.code {
            Code::Gpu { kernel: Kernel::Fused(request), .. } => Some(request),
            _ => None,
        }
    }

    /// Starts it for these records, which must match the ones that it was planned for.
    pub fn start(&mut self, records: &[Record], storages: Storages<'_>, sink: &Sink) -> Result<()> {
        let base = |slot| storages(slot).bind(sink).map(|address| address - address % ALIGNMENT);
        let bits = |(record, port): (usize, usize)| records[record].ports[port].bits();
        let mut accesses = SmallVec::<[_; 8]>::new();
        for (slot, bytes, how) in &self.accesses {
            accesses.push(Access { storage: storages(*slot), bytes: bytes.clone(), how: *how });
        }
        match &mut self.code {
            Code::Cpu(program, plan) => {
                let (program, mut plan) = (program.clone(), plan.clone());
                for &(port, from, _) in &self.scalars {
                    let port = &mut plan.ports[port];
                    [port.extra, port.address] = bits(from);
                }
                for &(port, slot, offset) in &self.addresses {
                    plan.ports[port].address = base(slot)? + offset;
                }
                // SAFETY: work runs only while its accesses are held.
                let work = Work::cpu("fused", move || unsafe { cpu::fused(&program, &plan) });
                // SAFETY: the loop reads its input ports and writes all of its output ports.
                unsafe { sink.start(&accesses, work) }
            }
            Code::Gpu { kernel, dimensions, params: kept } => {
                let function = match kernel {
                    Kernel::Single(function) => Held::Forever(function),
                    Kernel::Fused(request) => request.take(),
                };
                kernels::check_launch(&function, *dimensions)?;
                self.scalars
                    .iter()
                    .for_each(|&(at, from, word)| kept.set_word(at, bits(from)[word]));
                for &(at, slot, offset) in &self.addresses {
                    kept.set_word(at, base(slot)? + offset);
                }
                // The parameter is only lent, which spares each launch an allocation and a copy.
                let (dimensions, params) = (*dimensions, std::mem::take(kept));
                let command = Command::Launch { function, dimensions, params };
                // SAFETY: the kernel reads its input ports and writes all of its output ports.
                let outcome = unsafe { sink.queue(&accesses, &command) };
                if let Command::Launch { params, .. } = command {
                    *kept = params;
                }
                outcome
            }
        }
    }
}

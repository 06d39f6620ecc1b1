//! From a kernel's descriptor to work for a device: finding its PTX, loading it on first use, and
//! checking a launch against the limits.

use std::collections::HashMap;
use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use cuda_std::__private::Entry;
use cuprum_archive::Archive;

use super::Device;
use super::device::Card;
use super::work::Work;
use crate::Result;
use crate::backend::cuda::{Arch, Command, Function, Held, Module};
use crate::backend::{Dimensions, Params, cpu, get_or_try_init, lock};
use crate::error::{ensure, error};

/// The archives of the built-in kernels, which the build script chose.
static BUILT_IN: &[&[u8]] = include!(concat!(env!("OUT_DIR"), "/archives.rs"));

/// Archives that programs have added, of kernel crates that their own build scripts compiled.
static INCLUDED: Mutex<Vec<&'static [u8]>> = Mutex::new(Vec::new());

const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];

/// Adds an archive to those that kernels are looked for in.
pub fn include(archive: &'static [u8]) {
    let mut included = lock(&INCLUDED);
    if !included.iter().any(|known| std::ptr::eq(*known, archive)) {
        included.push(archive);
    }
}

pub fn find_ptx(entry: &Entry) -> Result<String> {
    let Entry { name, package, .. } = entry;
    let built_in = entry.archive.is_none() && *package == cuprum_kernels::PACKAGE;
    let archives = match entry.archive {
        Some(own) => [&[own], &lock(&INCLUDED)[..]].concat(),
        None if built_in => BUILT_IN.to_vec(),
        None => lock(&INCLUDED).clone(),
    };
    let mut reason = format!(
        "the build script of `{package}` did not compile it; add `CudaBuilder::new(…).build()` there, or, if another package's does, call `cuprum::include_kernels!()` in that one"
    );
    for bytes in archives {
        let broken = |cause| error!(Compile, "cannot read the PTX of kernel `{name}`: {cause}");
        let archive = Archive::parse(bytes).map_err(broken)?;
        match archive.kernel(package, name).map_err(broken)? {
            // The shipped kernels have no digests: the build script checked their fingerprints.
            Some(kernel) if built_in || entry.is_source_of(kernel.digest) => return Ok(kernel.ptx),
            Some(_) => {
                reason = format!(
                    "the build script of `{package}` compiled another function of that name, or this one with other types; give each kernel a name of its own, and `CudaBuilder` its file and its features"
                );
            }
            None => reason = archive.unavailable().map_or(reason, str::to_owned),
        }
    }
    Err(error!(Compile, "kernel `{name}` has no GPU code: {reason}"))
}

/// A kernel on one card, once it is loaded.
#[derive(Default)]
struct Slot {
    function: OnceLock<Function>,
    /// Held while it is compiled, as dropping a second copy would wait for the whole card.
    loading: Mutex<()>,
}

/// The kernels that one card has loaded, by each entry's number. They are never unloaded.
#[derive(Default)]
pub struct Functions {
    /// Shelf `n` has 2^n slots, so the table grows without moving, and a look-up takes no lock.
    shelves: [OnceLock<Box<[Slot]>>; 32],
    /// The modules that have mutable statics, by package and PTX. The builder gives all the kernels
    /// that share a static the same PTX, and one module for them makes it one variable.
    with_statics: Mutex<HashMap<(&'static str, String), Arc<Module>>>,
}

impl Functions {
    fn slot(&self, entry: &Entry) -> &Slot {
        static ENTRIES: AtomicUsize = AtomicUsize::new(1);
        let number = *entry.slot.get_or_init(|| ENTRIES.fetch_add(1, Relaxed));
        let (shelf, first) = (&self.shelves[number.ilog2() as usize], 1 << number.ilog2());
        &shelf.get_or_init(|| (0..first).map(|_| Slot::default()).collect())[number - first]
    }
}

/// The kernel for `entry`, which is compiled on its first use.
#[inline]
pub fn function<'a>(card: &'a Card, entry: &Entry) -> Result<&'a Function> {
    let slot = card.functions.slot(entry);
    slot.function.get().map_or_else(|| load(card, entry, slot), Ok)
}

#[cold]
fn load<'a>(card: &Card, entry: &Entry, slot: &'a Slot) -> Result<&'a Function> {
    let (needs, has) = (entry.bounds.arch, card.gpu.properties.arch);
    ensure!(
        needs <= has as u32,
        Unsupported,
        "kernel `{}` needs {}, and cuda:{} runs {} kernels",
        entry.name,
        if needs > Arch::Sm80 as u32 { Arch::Sm90a.name() } else { Arch::Sm80.name() },
        card.gpu.ordinal,
        has.name()
    );
    let _loading = lock(&slot.loading);
    get_or_try_init(&slot.function, || {
        let ptx = find_ptx(entry)?;
        card.with_room(|| match ptx.contains("// cuprum.statics") {
            true => shared_module(card, entry.package, &ptx)?.function(entry.name),
            false => Function::load(card.gpu, &ptx, entry.name),
        })
    })
}

/// The one module of the kernels that share a mutable `static`.
fn shared_module(card: &Card, package: &'static str, ptx: &str) -> Result<Arc<Module>> {
    Ok(match lock(&card.functions.with_statics).entry((package, ptx.to_owned())) {
        Occupied(loaded) => loaded.get().clone(),
        Vacant(place) => place.insert(Module::load(card.gpu, ptx)?).clone(),
    })
}

fn check(
    name: &str,
    Dimensions { grid, block, shared_bytes, .. }: Dimensions,
    max_threads: u32,
    max_shared: u32,
) -> Result<()> {
    let fits = |sides: [u32; 3], limits: [u32; 3]| {
        sides.iter().zip(limits).all(|(side, limit)| (1..=limit).contains(side))
    };
    ensure!(
        fits(grid, MAX_GRID),
        InvalidInput,
        "cannot launch `{name}` on a grid of {grid:?} blocks: each side runs from 1 to {MAX_GRID:?}"
    );
    ensure!(
        fits(block, MAX_BLOCK) && block.iter().product::<u32>() <= max_threads,
        InvalidInput,
        "cannot launch `{name}` with blocks of {block:?} threads: the limit is {max_threads} in all, and each side runs from 1 to {MAX_BLOCK:?}"
    );
    ensure!(
        shared_bytes <= max_shared,
        InvalidInput,
        "cannot launch `{name}` with {shared_bytes} bytes of dynamic shared memory: the limit on this device is {max_shared}"
    );
    Ok(())
}

/// Fails unless `function` can be launched with these dimensions.
pub fn check_launch(function: &Function, dimensions: Dimensions) -> Result<()> {
    check(&function.name, dimensions, function.max_threads, function.max_dynamic_shared)
}

/// A launch of a loaded function.
pub fn gpu_launch(function: Held, dimensions: Dimensions, params: Params) -> Result<Work> {
    check_launch(&function, dimensions)?;
    Ok(Work::Gpu(Command::Launch { function, dimensions, params }))
}

/// A launch of `entry` on either kind of device.
pub fn launch(
    device: Device,
    entry: &'static Entry,
    dimensions: Dimensions,
    params: Params,
) -> Result<Work> {
    let (name, cluster) = (entry.name, entry.bounds.cluster.max(1));
    ensure!(
        dimensions.grid[0].is_multiple_of(cluster),
        InvalidInput,
        "cannot launch `{name}` on {} blocks: its clusters take {cluster} each",
        dimensions.grid[0]
    );
    if let Some(card) = device.card() {
        return gpu_launch(Held::Forever(function(card, entry)?), dimensions, params);
    }
    let max_threads =
        if entry.bounds.max_threads == 0 { MAX_BLOCK[0] } else { entry.bounds.max_threads };
    check(name, dimensions, max_threads, cpu::SHARED_LIMIT)?;
    let body = entry.thread.expect("a #[kernel] has a body for the CPU");
    // SAFETY: work runs only through `submit`, whose caller vouches for it.
    Ok(Work::cpu(name, move || unsafe { cpu::launch(name, body, dimensions, &params) }))
}

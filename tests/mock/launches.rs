//! Launches: checking them as the driver does, and carrying them out.

use crate::devices::MULTIPROCESSORS;
use crate::machine::{Context, Handle, INVALID_VALUE, Machine, Status, find, setting};
use crate::modules::Function;
use crate::streams::Work;
use crate::{list, memory, ptx, stand_ins, tensor_maps};

pub const LAUNCH_FAILED: u32 = 719;
const COOPERATIVE_LAUNCH_TOO_LARGE: u32 = 720;
const INVALID_CLUSTER_SIZE: u32 = 912;

const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
/// The most blocks that every card with clusters allows in one.
const MAX_CLUSTER: u32 = 8;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Dimensions {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
}

#[derive(Clone)]
pub struct Launch {
    function: Handle,
    dimensions: Dimensions,
    /// Laid out as the function's signature says.
    arguments: Vec<u8>,
}

/// The caller's pointer to each argument.
pub type Arguments = *const *const u8;

/// `CUlaunchConfig`.
#[repr(C)]
struct Config {
    dimensions: Dimensions,
    stream: Handle,
    attributes: *const Attribute,
    attribute_count: u32,
}

/// `CUlaunchAttribute`.
#[repr(C, align(8))]
struct Attribute {
    id: u32,
    padding: u32,
    value: [u32; 16],
}

fn check(function: &Function, dimensions: Dimensions, cluster: Option<[u32; 3]>) -> Status {
    let (Dimensions { grid, block, shared_bytes }, signature) = (dimensions, &function.signature);
    let fit = |sides: [u32; 3], most: [u32; 3]| (0..3).all(|i| (1..=most[i]).contains(&sides[i]));
    if !fit(grid, MAX_GRID)
        || !fit(block, MAX_BLOCK)
        || block.iter().product::<u32>() > signature.max_threads
        || signature.block.is_some_and(|required| required != block)
        || shared_bytes as usize > function.max_dynamic_shared
    {
        return Err(INVALID_VALUE);
    }
    let Some(cluster) = cluster.or(signature.cluster) else { return Ok(()) };
    let valid = fit(cluster, [MAX_CLUSTER; 3])
        && cluster.iter().product::<u32>() <= MAX_CLUSTER
        && signature.cluster.is_none_or(|required| required == cluster)
        && (0..3).all(|i| grid[i].is_multiple_of(cluster[i]));
    if valid { Ok(()) } else { Err(INVALID_CLUSTER_SIZE) }
}

/// The attribute of a cooperative launch, on a stream or in a graph.
pub const COOPERATIVE: u32 = 2;

/// The mock does not know a kernel's registers, so only one block is sure to fit a multiprocessor.
fn check_cooperative(Dimensions { grid, .. }: Dimensions) -> Status {
    let blocks: u32 = grid.iter().product();
    if blocks > 1 && setting("EXECUTE", 0) == 1 {
        misuse!("the interpreter runs one block at a time, so it cannot run a cooperative launch");
    }
    if blocks <= MULTIPROCESSORS { Ok(()) } else { Err(COOPERATIVE_LAUNCH_TOO_LARGE) }
}

impl Machine {
    pub fn launch(
        &mut self,
        handle: Handle,
        dimensions: Dimensions,
        cluster: Option<[u32; 3]>,
        pointers: Arguments,
    ) -> Status<Work> {
        let module = find(&mut self.functions, handle).module;
        let owner = find(&mut self.modules, module).context;
        self.ensure_current("a kernel", owner)?;
        let function = &self.functions[&handle];
        check(function, dimensions, cluster)?;
        let parameters = &function.signature.parameters;
        let mut arguments = vec![0; parameters.last().map_or(0, |last| last.end)];
        for (place, &pointer) in parameters.iter().zip(list(pointers, parameters.len())) {
            arguments[place.clone()].copy_from_slice(list(pointer, place.len()));
        }
        Ok(Work::Launch(Launch { function: handle, dimensions, arguments }))
    }

    pub fn run_kernel(&mut self, context: Context, launch: &Launch) {
        let function = find(&mut self.functions, launch.function);
        function.launches += 1;
        find(&mut self.modules, function.module);
        let name = function.name.clone();
        let places = function.signature.parameters.iter();
        let arguments: Vec<_> = places.map(|place| &launch.arguments[place.clone()]).collect();
        for (address, bytes) in arguments.iter().flat_map(|bytes| tensor_maps::within(bytes)) {
            self.count("tensor map");
            self.reach(context, address, bytes);
        }
        if stand_ins::parameters(&name).is_some() {
            self.run_stand_in(context, &name, &arguments);
        } else if setting("EXECUTE", 0) == 1 {
            self.interpret(context, &name, launch);
        }
    }

    fn interpret(&mut self, context: Context, name: &str, launch: &Launch) {
        let module = find(&mut self.modules, self.functions[&launch.function].module);
        // The interpreter has no tensor cores, and no asynchronous copies.
        if name.starts_with("matmul_") && module.ptx.contains("cp.async") {
            self.count("skipped kernel");
            return;
        }
        let program = module.program.get_or_insert_with(|| {
            ptx::parse(&module.ptx).unwrap_or_else(|reason| misuse!("kernel `{name}`: {reason}"))
        });
        let mut find = |address| memory::region(&mut self.allocations, context, address);
        match ptx::run(program, &module.ptx, name, launch.dimensions, &launch.arguments, &mut find)
        {
            Ok(()) => {}
            Err(ptx::Stop::Trap) => _ = self.faults.insert(context, LAUNCH_FAILED),
            Err(ptx::Stop::Misuse(reason)) => misuse!("kernel `{name}`: {reason}"),
        }
    }
}

export! {
    fn cuLaunchKernel(machine, function: Handle, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, shared_bytes: u32, stream: Handle, arguments: Arguments, _extra: usize) {
        let dimensions = Dimensions { grid: [gx, gy, gz], block: [bx, by, bz], shared_bytes };
        machine.launch(function, dimensions, None, arguments).and_then(|work| machine.submit(stream, work))
    }

    fn cuLaunchKernelEx(machine, config: &Config, function: Handle, arguments: Arguments, _extra: usize) {
        const CLUSTER_DIMENSION: u32 = 4;
        const PROGRAMMATIC_STREAM_SERIALIZATION: u32 = 6;
        let mut cluster = None;
        for Attribute { id, value, .. } in list(config.attributes, config.attribute_count as usize) {
            match *id {
                COOPERATIVE => {
                    check_cooperative(config.dimensions)?;
                    machine.count("cooperative launch");
                }
                CLUSTER_DIMENSION => cluster = value.first_chunk().copied(),
                // The manual lets such a kernel start early, and does not promise that it will.
                PROGRAMMATIC_STREAM_SERIALIZATION => {}
                _ => misuse!("the mock does not know launch attribute {id}"),
            }
        }
        let work = machine.launch(function, config.dimensions, cluster, arguments)?;
        machine.submit(config.stream, work)
    }
}

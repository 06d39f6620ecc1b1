//! Modules and launches, with stand-ins for the kernels of `suite/kernels/streams.rs`.

use std::time::Duration;

use crate::machine::{Context, Handle, Machine, Status, find, remove, setting};
use crate::streams::Work;
use crate::{Out, Text, give};

const LAUNCH_FAILED: u32 = 719;

pub struct Module {
    context: Context,
    ptx: String,
}

pub struct Function {
    module: Handle,
    name: String,
}

#[derive(Clone)]
pub struct Launch {
    function: Handle,
    arguments: Vec<usize>,
}

/// The caller's pointer to each argument.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Arguments(*const *const u8);

/// The bytes of each parameter. A slice is two of them.
fn parameters(kernel: &str) -> &'static [usize] {
    match kernel {
        "late_fill" => &[8, 8, 4, 4],
        "late_mix" => &[8, 8, 8, 4, 4],
        "pick_one" => &[8, 8, 8, 8],
        _ => &[],
    }
}

impl Machine {
    pub fn launch(&mut self, function: Handle, arguments: Arguments) -> Status<Work> {
        let Function { module, ref name } = *find(&mut self.functions, function);
        let read = |(i, &bytes): (usize, &usize)| {
            let mut value = [0; 8];
            // SAFETY: the caller passes the arguments that the kernel takes.
            unsafe { value.as_mut_ptr().copy_from(*arguments.0.add(i), bytes) };
            usize::from_le_bytes(value)
        };
        let arguments = parameters(name).iter().enumerate().map(read).collect();
        let owner = find(&mut self.modules, module).context;
        self.ensure_current("a kernel", owner)
            .map(|()| Work::Launch(Launch { function, arguments }))
    }

    pub fn run_kernel(&mut self, context: Context, launch: &Launch) {
        let Function { module, name } = &self.functions[&launch.function];
        find(&mut self.modules, *module);
        match (name.clone().as_str(), &launch.arguments[..]) {
            ("late_fill", &[to, len, value, _]) => {
                self.write(context, to, &vec![value as u32; len]);
            }
            ("late_mix", &[from, len, to, factor, _]) => {
                let pairs =
                    self.read(context, to, len).into_iter().zip(self.read(context, from, len));
                let mix =
                    |(to, from): (u32, u32)| to.wrapping_mul(factor as u32).wrapping_add(from);
                self.write(context, to, &pairs.map(mix).collect::<Vec<_>>());
            }
            ("pick_one", &[from, len, index, to]) => match self.read(context, from, len).get(index)
            {
                Some(&value) => self.write(context, to, &[value]),
                None => _ = self.faults.insert(context, LAUNCH_FAILED),
            },
            _ => {}
        }
    }

    fn words(&mut self, context: Context, address: usize, len: usize) -> *mut u32 {
        let (owner, pointer) = self.locate(address, len * size_of::<u32>());
        if owner.is_some_and(|owner| owner != context) {
            misuse!("a kernel in context {context} touches another card's memory");
        }
        pointer.cast()
    }

    fn read(&mut self, context: Context, from: usize, len: usize) -> Vec<u32> {
        // SAFETY: `words` has checked the range.
        unsafe { std::slice::from_raw_parts(self.words(context, from, len), len) }.to_vec()
    }

    fn write(&mut self, context: Context, to: usize, values: &[u32]) {
        // SAFETY: `words` has checked the range.
        unsafe { self.words(context, to, values.len()).copy_from(values.as_ptr(), values.len()) };
    }
}

export! {
    fn cuModuleLoadDataEx(machine, module: Out<Handle>, ptx: Text, _count: u32, _options: usize, _values: usize) {
        let (context, handle) = (machine.context()?, machine.new_handle());
        std::thread::sleep(Duration::from_millis(setting("LOAD_MS", 0) as u64));
        let ptx = ptx.get();
        if ptx.starts_with("\x7fELF") {
            // Counted like a call, for tests to ask about.
            *machine.calls.entry("cubin").or_default() += 1;
        }
        machine.modules.insert(handle, Module { context, ptx });
        give(module, handle)
    }

    fn cuModuleUnload(machine, module: Handle) {
        let owner = find(&mut machine.modules, module).context;
        machine.ensure_current("a module", owner).and_then(|()| remove(&mut machine.modules, module))
    }

    fn cuModuleGetFunction(machine, function: Out<Handle>, module: Handle, name: Text) {
        let (name, handle) = (name.get(), machine.new_handle());
        if !find(&mut machine.modules, module).ptx.contains(&format!(".entry {name}(")) {
            return Err(500);
        }
        machine.functions.insert(handle, Function { module, name });
        give(function, handle)
    }

    // The most threads are 1024; the rest, such as static shared memory, is 0.
    fn cuFuncGetAttribute(_, value: Out<i32>, attribute: u32, _function: Handle) {
        give(value, if attribute == 0 { 1024 } else { 0 })
    }

    fn cuFuncSetAttribute(_, _function: Handle, _attribute: u32, _value: i32) {
        Ok(())
    }

    fn cuLaunchKernel(machine, function: Handle, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, _shared: u32, stream: Handle, arguments: Arguments, _extra: usize) {
        if [gx, gy, gz, bx, by, bz].contains(&0) {
            return Err(1);
        }
        machine.launch(function, arguments).and_then(|work| machine.submit(stream, work))
    }
}

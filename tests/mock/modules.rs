//! Compiling and loading PTX, and the functions in it.

use std::time::Duration;

use crate::devices::SHARED_LIMIT;
use crate::machine::{
    BLOCKED, Context, Handle, INVALID_VALUE, Machine, Status, call, find, remove, setting,
};
use crate::ptx::Program;
use crate::signature::Signature;
use crate::{Out, Text, give, list};

const INVALID_PTX: u32 = 218;
const NOT_FOUND: u32 = 500;

/// The shared memory that a kernel may use without opting in to more.
const DEFAULT_SHARED: usize = 48 << 10;

pub struct Module {
    pub context: Context,
    pub ptx: String,
    /// Parsed when a kernel first runs.
    pub program: Option<Program>,
}

pub struct Function {
    pub module: Handle,
    pub name: String,
    pub signature: Signature,
    pub max_dynamic_shared: usize,
    pub launches: usize,
}

/// The caller's buffer for a compiler's errors.
#[derive(Clone, Copy)]
struct Log {
    address: usize,
    bytes: usize,
}

impl Log {
    fn among(count: u32, options: *const u32, values: *const usize) -> Self {
        let (options, values) = (list(options, count as usize), list(values, count as usize));
        let value = |wanted| options.iter().position(|&it| it == wanted).map_or(0, |i| values[i]);
        // `CU_JIT_ERROR_LOG_BUFFER`, and its size.
        Self { address: value(5), bytes: value(6) }
    }

    fn write(self, message: &str) {
        if self.address != 0 && self.bytes != 0 {
            let text = [&message.as_bytes()[..message.len().min(self.bytes - 1)], b"\0"].concat();
            // SAFETY: the caller's buffer has that many bytes.
            unsafe { (self.address as *mut u8).copy_from(text.as_ptr(), text.len()) };
        }
    }
}

fn compile(ptx: &str, log: Log) -> Status {
    match std::env::var("MOCK_REFUSE") {
        Ok(text) if ptx.contains(&text) => {
            log.write(&format!("the mock refuses `{text}`"));
            Err(INVALID_PTX)
        }
        _ => Ok(()),
    }
}

impl Machine {
    fn load(&mut self, image: &Text, log: Log) -> Status<Handle> {
        let (context, handle, ptx) = (self.context()?, self.new_handle(), image.get());
        if let Some(folder) = std::env::var_os("MOCK_KEEP") {
            let folder = std::path::Path::new(&folder);
            let number = std::fs::read_dir(folder).unwrap().count();
            std::fs::write(folder.join(format!("{number}.ptx")), &ptx).unwrap();
        }
        if ptx.starts_with("\x7fELF") {
            self.count("cubin");
        } else {
            compile(&ptx, log)?;
        }
        self.modules.insert(handle, Module { context, ptx, program: None });
        Ok(handle)
    }

    fn unload(&mut self, module: Handle) -> Status {
        let owner = find(&mut self.modules, module).context;
        self.ensure_current("a module", owner).and_then(|()| remove(&mut self.modules, module))
    }
}

/// A library has the handle of its one module. The time passes outside the mock's lock, as the
/// driver lets other threads work meanwhile.
#[unsafe(no_mangle)]
extern "C" fn cuLibraryLoadData(
    library: *mut Handle,
    image: Text,
    options: *const u32,
    values: *const usize,
    count: u32,
    _library_options: usize,
    _library_values: usize,
    _library_count: u32,
) -> u32 {
    let status = call("cuLibraryLoadData", |machine| {
        let handle = machine.load(&image, Log::among(count, options, values))?;
        // SAFETY: the caller's place for a handle.
        unsafe { library.write(handle) };
        Ok(())
    });
    std::thread::sleep(Duration::from_millis(setting("LOAD_MS", 0) as u64));
    status
}

export! {
    fn cuLibraryGetModule(machine, module: Out<Handle>, library: Handle) {
        if machine.compiler_held {
            return Err(BLOCKED);
        }
        let owner = find(&mut machine.modules, library).context;
        machine.ensure_current("a library", owner).and_then(|()| give(module, library))
    }

    fn cuLibraryUnload(machine, library: Handle) {
        machine.unload(library)
    }

    fn cuModuleLoadDataEx(machine, module: Out<Handle>, image: Text, count: u32, options: *const u32, values: *const usize) {
        give(module, machine.load(&image, Log::among(count, options, values))?)
    }

    fn cuModuleUnload(machine, module: Handle) {
        machine.unload(module)
    }

    fn cuModuleGetFunction(machine, function: Out<Handle>, module: Handle, name: Text) {
        let (name, handle) = (name.get(), machine.new_handle());
        let signature = Signature::of(&name, &find(&mut machine.modules, module).ptx).ok_or(NOT_FOUND)?;
        let max_dynamic_shared = DEFAULT_SHARED.saturating_sub(signature.static_shared);
        machine.functions.insert(handle, Function { module, name, signature, max_dynamic_shared, launches: 0 });
        give(function, handle)
    }

    fn cuFuncGetAttribute(machine, value: Out<i32>, attribute: u32, function: Handle) {
        let function = find(&mut machine.functions, function);
        give(value, match attribute {
            0 => function.signature.max_threads as i32,
            1 => function.signature.static_shared as i32,
            8 => function.max_dynamic_shared as i32,
            _ => 0,
        })
    }

    fn cuFuncSetAttribute(machine, function: Handle, attribute: u32, value: i32) {
        const MAX_DYNAMIC_SHARED: u32 = 8;
        let function = find(&mut machine.functions, function);
        if attribute == MAX_DYNAMIC_SHARED {
            let fits = |bytes: &usize| bytes + function.signature.static_shared <= SHARED_LIMIT;
            function.max_dynamic_shared = usize::try_from(value).ok().filter(fits).ok_or(INVALID_VALUE)?;
        }
        Ok(())
    }
}

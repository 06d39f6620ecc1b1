//! Compiling and loading PTX, and the functions in it.

use std::ffi::CString;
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

/// The mock's cubin is this line and then the PTX.
const LINKED: &str = "// linked\n";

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

pub struct Link {
    context: Context,
    log: Log,
    ptx: String,
    /// As in the driver, it lives only as long as the link.
    cubin: Option<CString>,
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
    fn link(&mut self, link: Handle) -> Status<&mut Link> {
        let owner = find(&mut self.links, link).context;
        self.ensure_current("a link", owner).map(|()| find(&mut self.links, link))
    }
}

/// The time passes outside the mock's lock, as the driver lets other threads work meanwhile.
#[unsafe(no_mangle)]
extern "C" fn cuLinkAddData_v2(
    link: Handle,
    kind: u32,
    data: Text,
    bytes: usize,
    _name: usize,
    _count: u32,
    _options: usize,
    _values: usize,
) -> u32 {
    const PTX: u32 = 1;
    let status = call("cuLinkAddData_v2", |machine| {
        let (link, ptx) = (machine.link(link)?, data.get());
        if kind != PTX || bytes == 0 || link.cubin.is_some() {
            return Err(INVALID_VALUE);
        }
        if !(ptx.len()..=ptx.len() + 1).contains(&bytes) {
            misuse!("PTX of {bytes} bytes is terminated after {}", ptx.len());
        }
        if let Some(folder) = std::env::var_os("MOCK_KEEP") {
            let folder = std::path::Path::new(&folder);
            let number = std::fs::read_dir(folder).unwrap().count();
            std::fs::write(folder.join(format!("{number}.ptx")), &ptx).unwrap();
        }
        compile(&ptx, link.log).map(|()| link.ptx += &ptx)
    });
    std::thread::sleep(Duration::from_millis(setting("LINK_MS", 0) as u64));
    status
}

export! {
    fn cuLinkCreate_v2(machine, count: u32, options: *const u32, values: *const usize, link: Out<Handle>) {
        let (context, handle) = (machine.context()?, machine.new_handle());
        let log = Log::among(count, options, values);
        machine.links.insert(handle, Link { context, log, ptx: LINKED.into(), cubin: None });
        give(link, handle)
    }

    fn cuLinkComplete(machine, link: Handle, cubin: Out<usize>, bytes: Option<Out<usize>>) {
        if machine.compiler_held {
            return Err(BLOCKED);
        }
        let link = machine.link(link)?;
        let image = link.cubin.insert(CString::new(&*link.ptx).unwrap()).as_bytes_with_nul();
        give(cubin, image.as_ptr() as usize)?;
        bytes.as_mut().map_or(Ok(()), |bytes| give(bytes, image.len()))
    }

    fn cuLinkDestroy(machine, link: Handle) {
        remove(&mut machine.links, link)
    }

    fn cuModuleLoadDataEx(machine, module: Out<Handle>, image: Text, count: u32, options: *const u32, values: *const usize) {
        let (context, handle) = (machine.context()?, machine.new_handle());
        std::thread::sleep(Duration::from_millis(setting("LOAD_MS", 0) as u64));
        let ptx = image.get();
        if ptx.starts_with("\x7fELF") {
            machine.count("cubin");
        } else if !ptx.starts_with(LINKED) {
            machine.count("unlinked PTX");
            compile(&ptx, Log::among(count, options, values))?;
        }
        machine.modules.insert(handle, Module { context, ptx, program: None });
        give(module, handle)
    }

    fn cuModuleUnload(machine, module: Handle) {
        let owner = find(&mut machine.modules, module).context;
        machine.ensure_current("a module", owner).and_then(|()| remove(&mut machine.modules, module))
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

//! The mock's state, and what every call has in common.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{LazyLock, Mutex};

use crate::graphs::Graph;
use crate::kernels::{Function, Module};
use crate::memory::Allocation;
use crate::streams::{Event, Stream};

/// The error is a `CUresult`.
pub type Status<T = ()> = Result<T, u32>;

/// A stream, event, module, function or graph. No two are ever the same.
pub type Handle = usize;

/// A card's number plus one, so that null is no context.
pub type Context = usize;

thread_local! {
    pub static CURRENT: Cell<Context> = const { Cell::new(0) };
}

#[derive(Default)]
pub struct Machine {
    pub calls: BTreeMap<&'static str, usize>,
    pub faults: BTreeMap<Context, u32>,
    pub peers: BTreeSet<(Context, Context)>,
    /// By address.
    pub allocations: BTreeMap<usize, Allocation>,
    pub streams: BTreeMap<Handle, Stream>,
    pub events: BTreeMap<Handle, Event>,
    pub modules: BTreeMap<Handle, Module>,
    pub functions: BTreeMap<Handle, Function>,
    pub graphs: BTreeMap<Handle, Graph>,
    last_handle: Handle,
}

/// The number in the variable `MOCK_{name}`.
pub fn setting(name: &str, default: usize) -> usize {
    std::env::var(format!("MOCK_{name}")).map_or(default, |value| value.parse().unwrap())
}

pub fn call(function: &'static str, body: impl FnOnce(&mut Machine) -> Status) -> u32 {
    static MACHINE: LazyLock<Mutex<Machine>> = LazyLock::new(Mutex::default);
    let mut machine = MACHINE.lock().unwrap();
    let calls = machine.calls.entry(function).or_default();
    *calls += 1;
    let injected = (*calls == 1).then(|| injected_failure(function)).flatten();
    injected.or_else(|| body(&mut machine).err()).unwrap_or(0)
}

fn injected_failure(function: &str) -> Option<u32> {
    let failure = std::env::var("MOCK_FAIL").ok()?;
    failure.strip_prefix(function)?.strip_prefix(':')?.parse().ok()
}

pub fn find<T>(objects: &mut BTreeMap<Handle, T>, handle: Handle) -> &mut T {
    let kind = std::any::type_name::<T>();
    objects.get_mut(&handle).unwrap_or_else(|| misuse!("{handle:#x} is not a live {kind}"))
}

pub fn remove<T>(objects: &mut BTreeMap<Handle, T>, handle: Handle) -> Status {
    find(objects, handle);
    objects.remove(&handle);
    Ok(())
}

impl Machine {
    pub fn new_handle(&mut self) -> Handle {
        self.last_handle += 16;
        self.last_handle
    }

    /// The calling thread's context, unless a fault has ended it.
    pub fn context(&self) -> Status<Context> {
        match CURRENT.get() {
            0 => misuse!("no context is current"),
            context => self.faults.get(&context).map_or(Ok(context), |&code| Err(code)),
        }
    }

    pub fn ensure_current(&self, what: &str, owner: Context) -> Status {
        let current = self.context()?;
        if current != owner {
            misuse!("{what} of context {owner} is used in context {current}");
        }
        Ok(())
    }
}

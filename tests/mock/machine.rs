//! The mock's state, and what every call has in common.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Condvar, LazyLock, Mutex};

use crate::captures::Capture;
use crate::graphs::Graph;
use crate::memory::{Allocation, Usage};
use crate::modules::{Function, Module};
use crate::streams::{Event, Stream};

/// The error is a `CUresult`.
pub type Status<T = ()> = Result<T, u32>;

pub const INVALID_VALUE: u32 = 1;
pub const OUT_OF_MEMORY: u32 = 2;

/// Not a `CUresult`: the call must wait for [`UNBLOCKED`], and then start again.
pub const BLOCKED: u32 = u32::MAX;

pub static UNBLOCKED: Condvar = Condvar::new();

/// A stream, event, link, module, function or graph. No two are ever the same.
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
    pub stack_limits: BTreeMap<Context, usize>,
    /// By address.
    pub allocations: BTreeMap<usize, Allocation>,
    /// By card, and `None` for the host.
    pub usage: BTreeMap<Option<Context>, Usage>,
    /// The callers that wait for room in a stream's queue, or for the compiler.
    pub blocked: usize,
    /// A test holds up whoever compiles.
    pub compiler_held: bool,
    pub streams: BTreeMap<Handle, Stream>,
    pub events: BTreeMap<Handle, Event>,
    pub modules: BTreeMap<Handle, Module>,
    pub functions: BTreeMap<Handle, Function>,
    pub graphs: BTreeMap<Handle, Graph>,
    /// By stream.
    pub captures: BTreeMap<Handle, Capture>,
    last_handle: Handle,
}

/// The number in the variable `MOCK_{name}`.
pub fn setting(name: &str, default: usize) -> usize {
    std::env::var(format!("MOCK_{name}")).map_or(default, |value| value.parse().unwrap())
}

pub fn call(function: &'static str, mut body: impl FnMut(&mut Machine) -> Status) -> u32 {
    static MACHINE: LazyLock<Mutex<Machine>> = LazyLock::new(Mutex::default);
    let mut machine = MACHINE.lock().unwrap();
    if machine.count(function) == 1
        && let Some(code) = injected_failure(function)
    {
        return code;
    }
    loop {
        match body(&mut machine) {
            Err(BLOCKED) => {
                machine.blocked += 1;
                machine = UNBLOCKED.wait(machine).unwrap();
                machine.blocked -= 1;
            }
            status => return status.err().unwrap_or(0),
        }
    }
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
    /// Counts a call, or another event that tests ask about, and returns the new count.
    pub fn count(&mut self, what: &'static str) -> usize {
        let count = self.calls.entry(what).or_default();
        *count += 1;
        *count
    }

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

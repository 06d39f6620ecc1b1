//! A mock of NCCL, in the driver's library: `CUPRUM_NCCL=libcuda.so.1` finds it.
//!
//! Each rank is alone, and takes the others for its mirror images: they hold what it holds, and send it
//! what it sends them. A broadcast fills bytes with the root's number. As in NCCL's non-blocking mode,
//! a call reaches its stream only after it has returned. `MOCK_OTHERS` makes the other ranks misbehave,
//! but not in a communicator's first call, which is part of joining:
//!
//! | Value | The others |
//! |---|---|
//! | `absent` | never join |
//! | `unconnected` | join, and never connect, so that a call never reaches its stream |
//! | `stalled` | keep each kernel waiting until it is aborted, when it leaves garbage |
//! | `dead` | do the same, and NCCL notices |
//! | `vanished` | stall so that an abort never returns, and the process may not run NCCL's exit handler |
//! | `different` | have another first byte in what they give to an all-gather or a receive |
//! | `checked` | win the first call's maximum with a 1, as ranks under `CUPRUM_CHECK=1` do |

use std::cell::RefCell;
use std::ffi::c_char;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::machine::{self, CURRENT, Context, Handle, Machine, setting};
use crate::streams::Work;

const REMOTE_ERROR: i32 = 6;
const IN_PROGRESS: i32 = 7;

/// Of each `ncclDataType_t`.
const SIZES: [usize; 10] = [1, 1, 4, 4, 8, 8, 2, 4, 8, 2];

fn others_are(state: &str) -> bool {
    std::env::var("MOCK_OTHERS").is_ok_and(|value| value == state)
}

#[derive(Default)]
pub struct Comm {
    rank: usize,
    size: usize,
    context: Context,
    /// The call that has not reached its stream yet.
    waiting: Mutex<Option<(Handle, Vec<Step>)>>,
    /// Of calls outside graphs: how many have reached a stream, and how many have run.
    queued: AtomicUsize,
    done: AtomicUsize,
    has_failed: AtomicBool,
    is_aborted: AtomicBool,
}

#[derive(Clone, Copy)]
struct Step {
    action: Action,
    from: usize,
    to: usize,
    bytes: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Reduce { dtype: usize, operation: i32 },
    Gather,
    Broadcast { root: usize },
    Send { peer: usize },
    Receive { peer: usize },
}

/// A call, as a stream's work.
#[derive(Clone)]
pub struct Kernel {
    comm: Arc<Comm>,
    steps: Vec<Step>,
    serial: Option<usize>,
}

/// The sum or the product of `size` times each element. Their minimum and maximum are themselves.
fn reduce(bytes: &mut [u8], dtype: usize, operation: i32, size: usize) {
    macro_rules! each {
        ($type:ty, $sum:expr, $product:expr) => {
            for element in bytes.chunks_mut(size_of::<$type>()) {
                let value = <$type>::from_ne_bytes(element.try_into().unwrap());
                let combine: fn($type, $type) -> $type = [$sum, $product][operation as usize];
                let all = std::iter::repeat_n(value, size).reduce(combine).unwrap();
                element.copy_from_slice(&all.to_ne_bytes());
            }
        };
    }
    match dtype {
        _ if operation > 1 => {}
        2 | 3 => each!(u32, u32::wrapping_add, u32::wrapping_mul),
        7 => each!(f32, |a, b| a + b, |a, b| a * b),
        8 => each!(f64, |a, b| a + b, |a, b| a * b),
        _ => misuse!("the mock NCCL has no arithmetic for type {dtype}"),
    }
}

impl Machine {
    fn bytes(&mut self, context: Context, address: usize, len: usize) -> &mut [u8] {
        if self.locate(address, len).0 != Some(context) {
            misuse!("NCCL is given memory that is not its card's own");
        }
        // SAFETY: `locate` has checked the range.
        unsafe { std::slice::from_raw_parts_mut(self.locate(address, len).1, len) }
    }

    pub fn run_collective(&mut self, context: Context, Kernel { comm, steps, serial }: &Kernel) {
        if serial.is_some_and(|serial| serial != comm.done.fetch_add(1, SeqCst)) {
            misuse!("a communicator's calls run in another order than they were made in");
        }
        // This holds the machine's lock, as a wait in the real driver may.
        let is_first = *serial == Some(0);
        let is_stuck = !is_first && ["stalled", "dead", "vanished"].into_iter().any(others_are);
        comm.has_failed.store(is_stuck && others_are("dead"), SeqCst);
        while is_stuck && !comm.is_aborted.load(SeqCst) {
            std::thread::sleep(Duration::from_millis(1));
        }
        let mut unsent = steps.clone();
        for &Step { action, from, to, bytes } in steps {
            let mut theirs = |from| {
                let mut data = self.bytes(context, from, bytes).to_vec();
                data[0] ^= u8::from(others_are("different"));
                data
            };
            let result = match action {
                Action::Send { .. } => continue,
                _ if is_first && others_are("checked") => vec![1; bytes],
                _ if is_stuck => vec![0xee; bytes],
                Action::Broadcast { root } if root == comm.rank => continue,
                Action::Broadcast { root } => vec![root as u8; bytes],
                Action::Receive { peer } => {
                    let send = unsent.iter().position(|it| it.action == Action::Send { peer });
                    send.map_or(vec![peer as u8; bytes], |at| theirs(unsent.remove(at).from))
                }
                Action::Gather => {
                    let mut all = vec![theirs(from); comm.size];
                    all[comm.rank] = self.bytes(context, from, bytes).to_vec();
                    all.concat()
                }
                Action::Reduce { dtype, operation } => {
                    let mut data = self.bytes(context, from, bytes).to_vec();
                    reduce(&mut data, dtype, operation, comm.size);
                    data
                }
            };
            self.bytes(context, to, result.len()).copy_from_slice(&result);
        }
    }
}

/// What `ncclComm_t` points to.
type Shared = &'static Arc<Comm>;

thread_local! {
    static GROUP: RefCell<Option<Vec<(Shared, Handle, Step)>>> = const { RefCell::new(None) };
}

fn start(comm: Shared, stream: Handle, steps: Vec<Step>) -> i32 {
    if comm.is_aborted.load(SeqCst)
        || comm.waiting.lock().unwrap().replace((stream, steps)).is_some()
    {
        misuse!("a communicator is used after its end, or before its last call has finished");
    }
    IN_PROGRESS
}

fn call(comm: Shared, stream: Handle, action: Action, [from, to, bytes]: [usize; 3]) -> i32 {
    let step = Step { action, from, to, bytes };
    let grouped =
        GROUP.with_borrow_mut(|group| group.as_mut().map(|it| it.push((comm, stream, step))));
    grouped.map_or_else(|| start(comm, stream, vec![step]), |()| 0)
}

/// `ncclUniqueId`, which here holds the text of `NCCL_COMM_ID`.
#[repr(C)]
struct Id([u8; 128]);

/// The start of `ncclConfig_t`.
#[repr(C)]
struct Config {
    size: usize,
    magic: u32,
    version: u32,
    blocking: i32,
}

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> i32;
}

extern "C" fn tear_down() {
    eprintln!("mock NCCL: its exit handler runs");
    if others_are("vanished") {
        // The real one would wait for ever.
        std::process::abort();
    }
}

fn address() -> String {
    std::env::var("NCCL_COMM_ID").unwrap_or_default()
}

/// Exports functions that take no lock, since NCCL's abort must work while the driver is busy.
macro_rules! nccl {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($argument: $type),*) -> $result $body
    )*};
}

nccl! {
    fn ncclGetVersion(version: &mut i32) -> i32 {
        *version = setting("NCCL_VERSION", 22_809) as i32;
        0
    }

    fn ncclGetErrorString(_code: i32) -> *const c_char {
        c"remote process exited or there was a network error".as_ptr()
    }

    fn ncclGetLastError(_comm: usize) -> *const c_char {
        c"Connection closed by remote peer\n".as_ptr()
    }

    fn ncclGetUniqueId(id: &mut Id) -> i32 {
        *id = Id([0; 128]);
        id.0[..address().len()].copy_from_slice(address().as_bytes());
        0
    }

    fn ncclCommInitRankConfig(comm: &mut Option<Shared>, size: i32, id: Id, rank: i32, config: &Config) -> i32 {
        let place = String::from_utf8_lossy(&id.0).trim_end_matches('\0').to_owned();
        let is_right = config.size >= size_of::<Config>() && config.magic == 0xcafe_beef && config.version >= 21_400;
        if !is_right || config.blocking != 0 || place != address() || CURRENT.get() == 0 {
            misuse!("a communicator would block, or has no context, or NCCL_COMM_ID has changed");
        }
        atexit(tear_down);
        let (rank, size, context) = (rank as usize, size as usize, CURRENT.get());
        println!("mock NCCL: rank {rank} of {size} joins at '{place}' on card {}", context - 1);
        *comm = Some(Box::leak(Box::new(Arc::new(Comm { rank, size, context, ..Comm::default() }))));
        IN_PROGRESS
    }

    fn ncclCommGetAsyncError(comm: Shared, state: &mut i32) -> i32 {
        let mut waiting = comm.waiting.lock().unwrap();
        *state = match &*waiting {
            _ if comm.has_failed.load(SeqCst) => REMOTE_ERROR,
            None if !others_are("absent") => 0,
            _ => IN_PROGRESS,
        };
        if let Some((stream, _)) = *waiting && others_are("unconnected") && comm.queued.load(SeqCst) > 0 {
            // A real stream would meanwhile run up to the call.
            machine::call("unconnected", |machine| machine.end_of(stream).map(|end| machine.run(end)));
        } else if let Some((stream, steps)) = waiting.take() {
            machine::call("collective", |machine| {
                machine.ensure_current("a communicator", comm.context)?;
                let is_plain = !machine.captures.contains_key(&stream);
                let serial = is_plain.then(|| comm.queued.fetch_add(1, SeqCst));
                machine.submit(stream, Work::Collective(Kernel { comm: comm.clone(), steps: steps.clone(), serial }))
            });
        }
        0
    }

    fn ncclCommAbort(comm: Shared) -> i32 {
        println!("mock NCCL: rank {} aborts", comm.rank);
        comm.is_aborted.store(true, SeqCst);
        while others_are("vanished") {
            std::thread::park();
        }
        0
    }

    fn ncclCommDestroy(comm: Shared) -> i32 {
        if Arc::strong_count(comm) > 1 || comm.is_aborted.swap(true, SeqCst) {
            misuse!("a communicator is destroyed twice, or while a stream or a graph has its work");
        }
        println!("mock NCCL: rank {} leaves", comm.rank);
        0
    }

    fn ncclGroupStart() -> i32 {
        GROUP.set(Some(Vec::new()));
        0
    }

    fn ncclGroupEnd() -> i32 {
        let group = GROUP.take().unwrap();
        start(group[0].0, group[0].1, group.iter().map(|(.., step)| *step).collect())
    }

    fn ncclAllReduce(from: usize, to: usize, count: usize, dtype: i32, operation: i32, comm: Shared, stream: Handle) -> i32 {
        let dtype = dtype as usize;
        call(comm, stream, Action::Reduce { dtype, operation }, [from, to, count * SIZES[dtype]])
    }

    fn ncclReduceScatter(from: usize, to: usize, count: usize, dtype: i32, operation: i32, comm: Shared, stream: Handle) -> i32 {
        let (dtype, bytes) = (dtype as usize, count * SIZES[dtype as usize]);
        call(comm, stream, Action::Reduce { dtype, operation }, [from + comm.rank * bytes, to, bytes])
    }

    fn ncclAllGather(from: usize, to: usize, count: usize, dtype: i32, comm: Shared, stream: Handle) -> i32 {
        call(comm, stream, Action::Gather, [from, to, count * SIZES[dtype as usize]])
    }

    fn ncclBroadcast(from: usize, to: usize, count: usize, dtype: i32, root: i32, comm: Shared, stream: Handle) -> i32 {
        call(comm, stream, Action::Broadcast { root: root as usize }, [from, to, count * SIZES[dtype as usize]])
    }

    fn ncclSend(from: usize, count: usize, dtype: i32, peer: i32, comm: Shared, stream: Handle) -> i32 {
        call(comm, stream, Action::Send { peer: peer as usize }, [from, 0, count * SIZES[dtype as usize]])
    }

    fn ncclRecv(to: usize, count: usize, dtype: i32, peer: i32, comm: Shared, stream: Handle) -> i32 {
        call(comm, stream, Action::Receive { peer: peer as usize }, [0, to, count * SIZES[dtype as usize]])
    }
}

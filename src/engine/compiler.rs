//! Compiling fused kernels, out of the way of the program that needs them, and keeping the latest.

use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, Weak};

use rustc_hash::FxHashMap;

use super::record::Function;
use crate::Result;
use crate::backend::cuda::{self, splice};
use crate::backend::plan::{Blueprint, Node, Piece};
use crate::backend::{at_exit, lock};
use crate::runtime::{Card, kernels};

/// The kernels that are kept. Each takes some kilobytes on the card, and more on the host.
const MOST_KERNELS: usize = 512;

/// The kernels that may be waiting to be compiled. Others are asked for again when they next come.
const MOST_WAITING: usize = 64;

struct Kernel {
    card: &'static Card,
    blueprint: Arc<Blueprint>,
    /// `None` if it could not be compiled.
    function: OnceLock<Option<Arc<cuda::Function>>>,
    /// The [`CLOCK`] when it was last asked for.
    used: AtomicU64,
}

/// Counts the kernels that have entered the cache.
static CLOCK: AtomicU64 = AtomicU64::new(0);

type Cache = FxHashMap<(usize, Arc<Blueprint>), Arc<Kernel>>;

static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);

impl Kernel {
    fn compile(&self) {
        self.function.get_or_init(|| {
            let compile = || {
                let ptx = splice::join(&self.blueprint, |piece| kernels::find_ptx(piece.entry()))?;
                cuda::Function::load(self.card.gpu, &ptx, splice::ENTRY)
            };
            let outcome = self.card.with_room(compile).inspect_err(|cause| self.report(cause));
            self.card.gpu.quietly(outcome).map(Arc::new)
        });
    }

    fn report(&self, cause: &crate::Error) {
        let name = |node: &Node| match node {
            Node::Call(Piece::Map(kernel), _) => Some(kernel.name),
            Node::Call(Piece::Finish(kernel), _) | Node::Total(kernel, _) => Some(kernel.name),
            _ => None,
        };
        let names: Vec<_> = self.blueprint.program.nodes.iter().filter_map(name).collect();
        if !self.card.gpu.is_lost() {
            let names = names.join(", ");
            // A closed stderr is no reason to fail.
            _ = writeln!(std::io::stderr(), "cuprum: {names} run unfused, because {cause}");
        }
    }
}

/// How much a caller wants a kernel that has not been compiled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    /// It is compiled in the background if it is wanted again.
    IfRepeated,
    Background,
    Now,
}

/// A plan's need of one kernel.
pub struct Request {
    card: &'static Card,
    blueprint: Arc<Blueprint>,
    /// It does not keep the kernel from leaving the cache.
    kernel: Weak<Kernel>,
    /// From a successful [`poll`](Self::poll) to the launch.
    function: Option<Arc<cuda::Function>>,
}

impl Request {
    pub fn new(card: &'static Card, blueprint: Blueprint) -> Self {
        Self { card, blueprint: Arc::new(blueprint), kernel: Weak::new(), function: None }
    }

    /// Whether the kernel is there. If so, [`take`](Self::take) or [`cancel`](Self::cancel) follows.
    pub fn poll(&mut self, urgency: Urgency) -> bool {
        let Some(kernel) = self.kernel.upgrade().or_else(|| self.look_up(urgency)) else {
            return false;
        };
        kernel.used.store(CLOCK.load(Relaxed), Relaxed);
        if urgency == Urgency::Now {
            kernel.compile();
        }
        self.function = kernel.function.get().cloned().flatten();
        self.function.is_some()
    }

    /// The kernel, if it has yet to be compiled.
    pub fn missing(&mut self) -> Option<Missing> {
        let kernel = self.kernel.upgrade().or_else(|| self.look_up(Urgency::Now))?;
        kernel.function.get().is_none().then_some(Missing(kernel))
    }

    pub fn take(&mut self) -> cuda::Held {
        cuda::Held::Counted(
            self.function.take().expect("a plan runs only when its kernels are there"),
        )
    }

    pub fn cancel(&mut self) {
        self.function = None;
    }

    fn look_up(&mut self, urgency: Urgency) -> Option<Arc<Kernel>> {
        let (key, mut cache) = ((self.card.gpu.ordinal, self.blueprint.clone()), lock(&CACHE));
        let mut evicted = None;
        if !cache.contains_key(&key) {
            if urgency == Urgency::IfRepeated && !has_come_before(&key) {
                return None;
            }
            let (card, blueprint) = (self.card, self.blueprint.clone());
            let used = AtomicU64::new(CLOCK.fetch_add(1, Relaxed) + 1);
            let kernel = Arc::new(Kernel { card, blueprint, function: OnceLock::new(), used });
            if urgency != Urgency::Now {
                WORKER.as_ref()?.try_send(Job::Compile(kernel.clone())).ok()?;
            }
            if cache.len() >= MOST_KERNELS {
                let oldest = cache.iter().min_by_key(|(_, kernel)| kernel.used.load(Relaxed));
                evicted = oldest.map(|(key, _)| key.clone()).and_then(|key| cache.remove(&key));
            }
            cache.insert(key.clone(), kernel);
        }
        let kernel = cache[&key].clone();
        drop(cache);
        // Unloading waits for the whole card, which is better done by the worker.
        _ = evicted
            .map(|evicted| WORKER.as_ref().map(|worker| worker.try_send(Job::Unload(evicted))));
        self.kernel = Arc::downgrade(&kernel);
        Some(kernel)
    }
}

/// A kernel that a caller is about to wait for.
pub struct Missing(Arc<Kernel>);

/// Compiles the kernels side by side, so that the wait is nearly that for the slowest.
pub fn compile_together(mut kernels: Vec<Missing>) {
    kernels.sort_by_key(|Missing(kernel)| Arc::as_ptr(kernel));
    kernels.dedup_by_key(|Missing(kernel)| Arc::as_ptr(kernel));
    if kernels.len() < 2 {
        return;
    }
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(kernels.len());
    let kernels = Mutex::new(kernels);
    let next = || lock(&kernels).pop();
    let work = || std::iter::from_fn(next).for_each(|Missing(kernel)| kernel.compile());
    std::thread::scope(|scope| {
        // A thread that cannot be started leaves its share to the others.
        (1..threads).for_each(|_| drop(std::thread::Builder::new().spawn_scoped(scope, work)));
        work();
    });
}

/// Notes a sighting of `thing`, and returns whether one is remembered.
pub fn has_come_before(thing: &impl std::hash::Hash) -> bool {
    static SEEN: [AtomicU64; 1 << 13] = [const { AtomicU64::new(0) }; 1 << 13];
    let hash = std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, thing);
    // With two places for each, two things that alternate cannot keep each other out.
    let places = [hash, hash >> 32].map(|bits| &SEEN[bits as usize % SEEN.len()]);
    let seen = places.iter().any(|place| place.load(Relaxed) == hash);
    if !seen {
        places.iter().for_each(|place| place.store(hash, Relaxed));
    }
    seen
}

/// Why a user's function cannot be part of a fused kernel on a GPU, if it cannot.
pub fn obstacle(function: Function) -> Option<Arc<str>> {
    static KNOWN: LazyLock<Mutex<FxHashMap<Function, Option<Arc<str>>>>> =
        LazyLock::new(Mutex::default);
    if function.is_built_in() {
        return None;
    }
    let inspect = |piece: Piece| -> Result<()> {
        splice::Template::parse(&kernels::find_ptx(piece.entry())?).map(drop)
    };
    let find = || {
        function
            .pieces()
            .into_iter()
            .try_for_each(inspect)
            .err()
            .map(|cause| cause.to_string().into())
    };
    lock(&KNOWN).entry(function).or_insert_with(find).clone()
}

enum Job {
    Compile(Arc<Kernel>),
    Unload(Arc<Kernel>),
    /// Is dropped when all earlier jobs are done.
    Signal(mpsc::Sender<()>),
}

/// Held while the worker is in the driver.
static BUSY: Mutex<()> = Mutex::new(());

static EXITING: AtomicBool = AtomicBool::new(false);

static WORKER: LazyLock<Option<SyncSender<Job>>> = LazyLock::new(|| {
    let (sender, jobs) = mpsc::sync_channel(MOST_WAITING);
    let work = move || {
        for job in jobs {
            let _busy = lock(&BUSY);
            match job {
                _ if EXITING.load(Relaxed) => std::mem::forget(job),
                Job::Compile(kernel) => kernel.compile(),
                Job::Unload(kernel) => drop(kernel),
                Job::Signal(sender) => drop(sender),
            }
        }
    };
    cuda::load_compiler();
    std::thread::Builder::new().name("cuprum-compiler".into()).spawn(work).ok()?;
    at_exit(stop);
    Some(sender)
});

/// The driver takes itself apart when the process exits, and would crash a compile that is running.
/// Its handlers were registered earlier, so they run after this one.
extern "C" fn stop() {
    EXITING.store(true, Relaxed);
    drop(lock(&BUSY));
}

/// For Cuprum's own benchmark and tests: waits for the kernels that are being compiled.
pub fn await_compiles() {
    let (sender, done) = mpsc::channel();
    if WORKER.as_ref().is_some_and(|worker| worker.send(Job::Signal(sender)).is_ok()) {
        _ = done.recv();
    }
}

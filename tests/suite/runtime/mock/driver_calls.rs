//! The mock itself, called as a driver: other tests rely on its rules and its settings.

use std::ffi::CStr;
use std::thread;
use std::time::{Duration, Instant};

use cuprum::{Array, Device, Stream, interop};

use super::{FullQueue, Peak, blocked, calls, launches, queued, take_peak, with_mock};
use crate::runtime::{driver, fill, filled};

/// Calls a function of the driver in the first card's context, and returns its code.
macro_rules! cu {
    (@infer $argument:expr) => { _ };
    ($name:ident($($argument:expr),*)) => {{
        enter_context();
        // SAFETY: each use passes the types in the driver's manual.
        unsafe {
            driver::<unsafe extern "C" fn($(cu!(@infer $argument)),*) -> u32>(stringify!($name))($($argument),*)
        }
    }};
}

fn enter_context() {
    Stream::current().unwrap();
    // SAFETY: the driver's signature, and the mock's number for that context.
    unsafe { driver::<unsafe extern "C" fn(usize) -> u32>("cuCtxSetCurrent")(1) };
}

const NULL: usize = 0;

const PAIRS: &CStr = c".version 8.0
.target sm_90
.address_size 64
.shared .align 4 .b8 own[1024];
.visible .entry pairs()
.maxntid 64, 1, 1
.reqnctapercluster 2, 1, 1
{ ret; }";

/// Compiles and loads `ptx`, or returns the code and the log.
fn load(ptx: &CStr) -> Result<usize, (u32, String)> {
    let (mut library, mut module, mut log) = (NULL, NULL, [0u8; 100]);
    let (options, values) = ([5u32, 6], [log.as_mut_ptr() as usize, log.len()]);
    let code = cu!(cuLibraryLoadData(
        &raw mut library,
        ptx.as_ptr(),
        &options,
        &values,
        2u32,
        NULL,
        NULL,
        0u32
    ));
    if code == 0 {
        assert_eq!(cu!(cuLibraryGetModule(&raw mut module, library)), 0);
    }
    let log = CStr::from_bytes_until_nul(&log).unwrap().to_string_lossy();
    if code == 0 { Ok(module) } else { Err((code, log.into())) }
}

fn pairs() -> usize {
    let (module, mut function) = (load(PAIRS).unwrap(), NULL);
    assert_eq!(cu!(cuModuleGetFunction(&raw mut function, module, c"pairs".as_ptr())), 0);
    function
}

fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn only_ptx_with_the_refused_text_fails_to_compile() {
    with_mock(&[("MOCK_REFUSE", "unwanted")], || {
        assert_eq!(load(c"// unwanted"), Err((218, "the mock refuses `unwanted`".into())));
        assert_ne!(pairs(), NULL);
        assert_eq!(calls("cubin"), 0);
        Ok(())
    });
}

#[test]
fn other_calls_go_on_during_a_slow_load() {
    with_mock(&[("MOCK_LOAD_MS", "3600000")], || {
        Device::current()?;
        // The process ends without waiting for it.
        thread::spawn(pairs);
        wait_until(|| calls("cuLibraryLoadData") == 1);
        assert_eq!(Array::from_slice(&[7u32])?.to_vec()?, [7]);
        assert_eq!(calls("cuLibraryGetModule"), 0);
        Ok(())
    });
}

#[test]
fn a_full_queue_blocks_its_caller_and_not_the_driver() {
    with_mock(&[], || {
        let (x, stream) = (filled(4, 1, 0)?, Stream::new()?);
        x.to_vec()?;
        thread::scope(|scope| {
            let full = FullQueue::of(&stream);
            let caller = scope.spawn(|| stream.scope(|| fill(&x, 2, 0)));
            wait_until(|| blocked() == 1);
            assert_eq!((queued(), caller.is_finished()), (0, false));
            drop(full);
            caller.join().unwrap()
        })?;
        assert_eq!((blocked(), queued(), x.to_vec()?), (0, 1, vec![2; 4]));
        Ok(())
    });
}

#[test]
fn streams_take_memory_and_the_peak_is_kept() {
    with_mock(&[("MOCK_MEMORY", "10000"), ("MOCK_STREAM_BYTES", "1000")], || {
        let (mut free, mut total, mut stream, mut block) = (0usize, 0usize, NULL, NULL);
        cu!(cuMemGetInfo_v2(&raw mut free, &raw mut total));
        let before = take_peak();
        assert_eq!(cu!(cuMemAlloc_v2(&raw mut block, free - 1500)), 0);
        assert_eq!(cu!(cuStreamCreateWithPriority(&raw mut stream, 1u32, 0i32)), 0);
        assert_eq!(cu!(cuStreamCreateWithPriority(&raw mut stream, 1u32, 0i32)), 2);
        assert_eq!([cu!(cuStreamDestroy_v2(stream)), cu!(cuMemFree_v2(block))], [0; 2]);
        assert_eq!(cu!(cuMemHostAlloc(&raw mut block, 77usize, 3u32)), 0);
        assert_eq!(take_peak(), Peak { device: 9500, host: before.host + 77 });
        assert_eq!(take_peak().device, total - free);
        Ok(())
    });
}

#[test]
fn launches_beyond_a_kernels_limits_are_refused() {
    #[repr(C)]
    struct Config {
        dimensions: [u32; 7],
        stream: usize,
        attributes: [usize; 2],
    }
    with_mock(&[], || {
        let (function, mut stream) = (pairs(), NULL);
        cu!(cuStreamCreateWithPriority(&raw mut stream, 1u32, 0i32));
        let launch = |blocks: u32, threads: u32, shared: u32| {
            let dimensions = [blocks, 1, 1, threads, 1, 1, shared];
            let config = Config { dimensions, stream, attributes: [0; 2] };
            cu!(cuLaunchKernelEx(&config, function, NULL, NULL))
        };
        assert_eq!([launch(2, 64, 47 << 10), launch(3, 64, 0)], [0, 912]);
        assert_eq!([launch(0, 64, 0), launch(2, 65, 0), launch(2, 64, 48 << 10)], [1; 3]);
        assert_eq!(
            [227, 226].map(|kib: i32| cu!(cuFuncSetAttribute(function, 8u32, kib << 10))),
            [1, 0]
        );
        assert_eq!([launch(2, 64, 226 << 10), cu!(cuStreamSynchronize(stream))], [0; 2]);
        assert_eq!(launches("pairs"), 2);
        Ok(())
    });
}

#[test]
fn added_edges_order_a_graph() {
    with_mock(&[], || {
        let (x, mut graph, mut executable, mut context) = (filled(1, 0, 0)?, NULL, NULL, NULL);
        x.to_vec()?;
        cu!(cuCtxGetCurrent(&raw mut context));
        cu!(cuGraphCreate(&raw mut graph, 0u32));
        let [first, second] = [1usize, 2].map(|byte| {
            let (fill, mut node) = ([interop::as_ptr(&x) as usize, 0, 1 << 32 | byte, 4, 1], NULL);
            assert_eq!(
                cu!(cuGraphAddMemsetNode(&raw mut node, graph, NULL, 0usize, &fill, context)),
                0
            );
            node
        });
        let connect =
            |edge: [u8; 8]| cu!(cuGraphAddDependencies_v2(graph, &first, &second, &edge, 1usize));
        let programmatic = [1, 0, 1, 0, 0, 0, 0, 0];
        // Only kernels can start early, and an edge may be added only once.
        assert_eq!([programmatic, [0; 8], [0; 8]].map(connect), [1, 0, 1]);

        let mut stream = NULL;
        cu!(cuStreamCreateWithPriority(&raw mut stream, 1u32, 0i32));
        cu!(cuGraphInstantiateWithFlags(&raw mut executable, graph, 0u64));
        assert_eq!(
            [cu!(cuGraphLaunch(executable, stream)), cu!(cuStreamSynchronize(stream))],
            [0; 2]
        );
        assert_eq!(x.to_vec()?, [0x0202_0202]);
        Ok(())
    });
}

#[test]
fn kernels_may_have_a_programmatic_edge() {
    with_mock(&[], || {
        // Two blocks of one thread, with no arguments.
        let (kernel, mut graph) = ([pairs(), 1 << 32 | 2, 1 << 32 | 1, 1 << 32 | 1, 0, 0, 0], NULL);
        cu!(cuGraphCreate(&raw mut graph, 0u32));
        let [first, second] = [NULL; 2].map(|mut node| {
            assert_eq!(cu!(cuGraphAddKernelNode(&raw mut node, graph, NULL, 0usize, &kernel)), 0);
            node
        });
        let edge = [1u8, 0, 1, 0, 0, 0, 0, 0];
        assert_eq!(cu!(cuGraphAddDependencies_v2(graph, &first, &second, &edge, 1usize)), 0);
        assert_eq!(calls("programmatic edge"), 1);
        Ok(())
    });
}

#[test]
fn tensor_maps_that_break_the_manuals_rules_are_refused() {
    #[repr(align(64))]
    struct Map([u8; 192]);
    /// The map's misalignment, the address, a size, a stride, and the sides of a box of `f16`.
    fn encode([offset, address, size, stride, box_len, box_rows]: [u64; 6]) -> u32 {
        let (mut map, box_sizes) = (Map([0; _]), [box_len as u32, box_rows as u32]);
        let (map, sizes) = (map.0[offset as usize..].as_mut_ptr(), [size, 4]);
        cu!(cuTensorMapEncodeTiled(
            map, 6u32, 2u32, address, &sizes, &stride, &box_sizes, &[1u32; 2], 0u32, 3u32, 0u32,
            0u32
        ))
    }
    with_mock(&[], || {
        let valid = [0, 4096, 100, 208, 64, 256];
        assert_eq!(encode(valid), 0);
        let changes = [
            (0, 32),
            (1, 4104),
            (2, 0),
            (2, 1 << 33),
            (3, 200),
            (3, 1 << 40),
            (4, 4),
            (4, 72),
            (5, 0),
            (5, 257),
        ];
        for (i, value) in changes {
            let mut changed = valid;
            changed[i] = value;
            assert_eq!(encode(changed), 1, "{changed:?}");
        }
        Ok(())
    });
}

//! Seeded programs, run fused and unfused.

use std::ops::Range;

use cuprum::{Device, Result};

use super::program::{Program, Seed};
use crate::child::with_variables;
use crate::support::{on_each_device, on_each_gpu};

/// Compiles each chain the first time, which is the only time here.
const ALWAYS: (&str, &str) = ("CUPRUM_FUSE", "always");

fn compare(seed: Seed, captured: bool) -> Result<()> {
    let ((expected, _), (found, log)) =
        (Program::run(seed, false, captured)?, Program::run(seed, true, captured)?);
    assert_eq!(found.len(), expected.len());
    if let Some((number, (found, expected))) =
        found.iter().zip(&expected).enumerate().find(|(_, (a, b))| a != b)
    {
        let difference = match (found, expected) {
            (Ok(found), Ok(expected)) => {
                let mut wrong = found.iter().zip(expected).enumerate().filter(|(_, (a, b))| a != b);
                format!("{:x?} and {} more of {}", wrong.next(), wrong.count(), found.len())
            }
            _ => format!("{:?} and {:?}", found.as_ref().err(), expected.as_ref().err()),
        };
        let Seed { structure, data, .. } = seed;
        panic!(
            "fused and unfused differ in sight {number} of {structure}/{data}: {difference}\n{}",
            log.join("\n")
        );
    }
    Ok(())
}

/// Runs each structure with several sizes and values, on as many threads as there are cores.
fn compare_all(
    structures: Range<u64>,
    repeats: u64,
    most: usize,
    captured: impl Fn(u64) -> bool + Sync,
) -> Result<()> {
    let (device, threads) =
        (Device::current()?, std::thread::available_parallelism().map_or(1, usize::from));
    let share = |thread: usize| {
        for structure in structures.clone().skip(thread).step_by(threads) {
            for data in structure * repeats..(structure + 1) * repeats {
                device.scope(|| compare(Seed { structure, data, most }, captured(structure)))?;
            }
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> =
            (0..threads).map(|thread| scope.spawn(move || share(thread))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}

/// `CUPRUM_TEST_PROGRAMS=FIRST,END,REPEATS` runs other structures, or more.
fn chosen(usual: [u64; 3]) -> (Range<u64>, u64) {
    let parse =
        |text: String| Vec::from_iter(text.split(',').map(|number| number.parse().unwrap()));
    let numbers = std::env::var("CUPRUM_TEST_PROGRAMS").map_or(usual.into(), parse);
    (numbers[0]..numbers[1], numbers[2])
}

fn assert_none_fell_back(printed: Option<String>) {
    assert!(printed.as_ref().is_none_or(|text| !text.contains("run unfused")), "{printed:?}");
}

#[test]
fn captured_programs_keep_their_bits_on_the_cpu() {
    let (structures, repeats) = chosen([0, 3000, 1]);
    Device::cpu().scope(|| compare_all(structures, repeats, 5000, |_| true)).unwrap();
}

#[cfg(target_os = "linux")]
#[test]
fn programs_keep_their_bits_on_the_mock() {
    use crate::runtime::mock::{EXECUTE, launches, with_mock};
    // The mock has no clusters.
    assert_none_fell_back(with_mock(&[EXECUTE, ALWAYS, ("CUPRUM_ARCH", "sm_80")], || {
        let (structures, repeats) = chosen([0, 480, 1]);
        compare_all(structures.clone(), repeats, 2000, |structure| structure % 4 == 0)?;
        // Only long rows take several passes.
        compare_all(structures.end..structures.end + 30, 1, 100_000, |_| false)?;
        assert!(launches("fused") as u64 > structures.end - structures.start);
        Ok(())
    }));
}

#[test]
fn programs_keep_their_bits_on_a_gpu() {
    assert_none_fell_back(with_variables(&[ALWAYS], || {
        on_each_gpu(|| {
            let (structures, repeats) = chosen([0, 150, 2]);
            let long = structures.end..structures.end + (structures.end - structures.start) / 4;
            compare_all(structures, repeats, 5000, |structure| structure % 4 == 0)?;
            compare_all(long, 1, 600_000, |structure| structure % 4 == 0)
        });
    }));
}

#[test]
fn sanitize_captured_programs_keep_their_bits() {
    on_each_device(|| {
        (0..40).try_for_each(|structure| compare(Seed { structure, data: 1, most: 1500 }, true))
    });
}

//! Rust means the same on every device: the code in `cases` gives the bits as a kernel that it gives when it is
//! called directly.

mod cases;
mod operands;
mod programs;

use std::collections::BTreeMap;
use std::fmt::Write;

use cuprum::{Array, Device, Grid, Result, launch};

use self::cases::record::{Operands, Record};
use crate::isolated::on_mock_and_devices;

/// More than any group records for one set of operands.
const MOST_RESULTS: usize = 1 << 12;

/// A failure shows this many of the operands on which an expression differs, for each of their types.
const EXAMPLES: usize = 4;

/// Compares `results` with those of calling `cases`, and lists every expression that differs.
fn compare(cases: fn(&Operands, &mut Record), operands: &[Operands], results: &[u64]) {
    let mut differences = BTreeMap::<_, Vec<_>>::new();
    for (operands, found) in operands.iter().zip(results.chunks(results.len() / operands.len())) {
        let found =
            found.chunks(2).map(|halves| u128::from(halves[1]) << 64 | u128::from(halves[0]));
        let (expected, labels) = reference(cases, operands);
        for ((expected, found), (expression, inputs)) in expected.into_iter().zip(found).zip(labels)
        {
            if expected != found {
                let (values, types) = inputs.rsplit_once(": ").unwrap_or_default();
                let line = format!("{values} gives {found:#x}, not {expected:#x}");
                differences.entry((expression, types.to_owned())).or_default().push(line);
            }
        }
    }
    let mut report = String::new();
    for ((expression, types), lines) in &differences {
        _ = writeln!(report, "`{expression}` of {types} differs {} times:", lines.len());
        let spread = lines.iter().step_by(lines.len().div_ceil(EXAMPLES));
        spread.for_each(|line| _ = writeln!(report, "    {line}"));
    }
    assert!(report.is_empty(), "on {}:\n{report}", Device::current().unwrap());
}

fn reference(
    cases: fn(&Operands, &mut Record),
    operands: &Operands,
) -> (Vec<u128>, Vec<cases::record::Label>) {
    let mut results = vec![0; MOST_RESULTS];
    // SAFETY: there is room for the results of any group.
    let mut record = unsafe { Record::new(results.as_mut_ptr()) };
    record.labels = Some(Vec::new());
    cases(operands, &mut record);
    let labels = record.labels.unwrap();
    assert!((1..MOST_RESULTS).contains(&labels.len()));
    (results, labels)
}

/// A test for each group, which takes every `step`th set of operands.
macro_rules! groups {
    ($($test:ident: $group:ident::$kernel:ident, $step:literal;)*) => {$(
        #[test]
        fn $test() {
            on_mock_and_devices(&[], || -> Result<()> {
                let operands = Vec::from_iter(operands::all().into_iter().step_by($step));
                let each = reference(cases::$group::cases, &operands[0]).1.len();
                let bits = operands.iter().flat_map(|operands| operands.0.as_flattened());
                let words = Vec::from_iter(bits.flat_map(|&bits| [bits as u64, (bits >> 64) as u64]));
                let mut results = Array::<u64>::zeros([operands.len() * each * 2])?;
                let grid = Grid::new(operands.len().div_ceil(32), 32);
                let arguments = (&Array::from_slice(&words)?, &mut results, each as u64);
                // SAFETY: there is room for each thread's results.
                unsafe { launch(cases::$group::$kernel, grid, arguments)? };
                compare(cases::$group::cases, &operands, &results.to_vec()?);
                Ok(())
            });
        }
    )*};
}

groups! {
    integers_agree: integers::integer_cases, 1;
    floats_agree: floats::float_cases, 1;
    atomics_agree: atomics::atomic_cases, 5;
    the_language_agrees: language::language_cases, 3;
    the_core_library_agrees: library::library_cases, 5;
    popular_crates_agree: crates::crate_cases, 5;
}

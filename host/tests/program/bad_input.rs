//! Bad input gets one line and a failing status.

use crate::support::{cuprum, devices};

const SIZES: [&str; 6] = [
    "zero-copy --num-elements",
    "graphs --elements",
    "graphs --chain",
    "matmul -n",
    "collectives --elements",
    "accuracy -k",
];

#[test]
fn sizes_must_be_positive_numbers() {
    for option in SIZES.into_iter().chain(["graphs --iters"]) {
        for bad in ["0", "-3", "1.5", "many"] {
            cuprum(&format!("{option} {bad}")).refuses("a whole number of at least 1");
        }
        cuprum(&format!("{option} 99999999999999999999999")).refuses("too large");
    }
}

#[test]
fn sizes_that_overflow_are_refused() {
    for option in SIZES {
        cuprum(&format!("{option} {} --device cpu", usize::MAX)).refuses("overflows");
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux tells how much memory is free")]
fn sizes_beyond_the_memory_are_refused() {
    for device in devices() {
        for option in SIZES {
            let size: u64 = if option == "matmul -n" { 1 << 22 } else { 1 << 44 };
            cuprum(&format!("{option} {size} --device {device}")).refuses("does not fit in memory");
        }
    }
}

#[test]
fn unknown_names_are_refused() {
    for command in ["zero-copy", "graphs", "matmul", "bench", "accuracy", "devices"] {
        cuprum(&format!("{command} --device tpu")).refuses("unknown device `tpu`");
        cuprum(&format!("{command} --device 99")).refuses("");
    }
    cuprum("matmul --dtype f8").refuses("f64, f32, tf32, bf16, f16");
    cuprum("matmull").refuses("'matmul'");
    cuprum("bench sum/ nonsense").refuses("no row matches `nonsense`");
    cuprum("bench matmul/f32/0x1x1").refuses("no row matches");
}

#[test]
fn options_that_do_not_go_together_are_refused() {
    cuprum("matmul --a a.npy").refuses("--b");
    cuprum("matmul -n 4 --a a.npy --b b.npy").refuses("cannot be used with");
}

#[test]
fn an_output_that_cannot_be_written_is_refused() {
    cuprum("matmul --device cpu --out no/c.npy").refuses("cannot write no/c.npy");
    cuprum("graphs --device cpu --dot .").refuses("it is a folder");
    for folder in ["new/", "new/."] {
        // The library's own refusal, after the work, would say "cannot save".
        let refusal = format!("cannot write {folder}: it names a folder");
        cuprum(&format!("matmul -n 8 --device cpu --out {folder}")).refuses(&refusal);
    }
}

//! The flags and JSON fields that releases have had. A release adds to these lists, and nothing leaves them.

use serde_json::{Value, json};

use crate::support::{Folder, cuprum, devices};

/// Each command, and its flags with a value where they take one.
const FLAGS: &[(&str, &str)] = &[
    ("", "--version -V --help -h"),
    ("zero-copy", "--num-elements=1 --num_elements=1 --device=cpu --json"),
    ("graphs", "--elements=1 --iters=1 --chain=1 --dot=g --device=cpu --json"),
    ("matmul", "-n=1 --n-size=1 --n_size=1 --a=a --b=b --out=c --device=cpu --json"),
    ("matmul", "--dtype=f64 --dtype=f32 --dtype=tf32 --dtype=bf16 --dtype=f16"),
    ("bench", "filter --exact --list --plot=p --peers=p --from=f --device=cpu --json"),
    ("accuracy", "-n=1 --n-size=1 --n_size=1 -k=1 --k-sizes=1,2 --device=cpu --json"),
    ("accuracy", "--fft --fft=1,2 --linalg --linalg=1"),
    ("collectives", "--ranks=1 --elements=1 --iters=1 --device=cpu --json"),
    ("devices", "--device=cpu --json"),
    ("doctor", "--json"),
    ("completions", "bash zsh fish elvish powershell"),
];

/// Commands that run on any device, and their fields. `{a,b}` stands for each of its names.
const FIELDS: &[(&str, &str)] = &[
    (
        "zero-copy --num-elements 4",
        "device.DEVICE validation elements bytes_per_vector relative_error speedup \
         zero_copy_seconds explicit_copies_seconds on_device_seconds",
    ),
    (
        "graphs --elements 4 --iters 1",
        "device.DEVICE validation elements iterations chain nodes speedup capture_seconds \
         launches_seconds graph_seconds mismatches.{launches,graph,new_inputs} \
         fused.{kernels,eager_seconds,graph_seconds,mismatches}",
    ),
    (
        "matmul -n 4",
        "device.DEVICE validation dtype m n k out gpu comparison cpu.{product_seconds,tflops} \
         samples.{count,share_of_tolerance}",
    ),
    (
        "accuracy -n 4 -k 4",
        "device.DEVICE validation cublas_version no_cublas_reason rows.0.{inputs,m,n,k,cublas} \
         rows.0.full.{relative_error,worst_element} rows.0.plain.{relative_error,worst_element}",
    ),
    (
        "accuracy --fft 4",
        "device.DEVICE validation no_cufft_reason rows.0.{length,cufft} \
         rows.0.cuprum.{c32,c64_round_trip}",
    ),
    (
        "accuracy --linalg 4",
        "device.DEVICE validation side peer no_peer_reason rows.0.{operation,matrix,dtype,peer} \
         rows.0.cuprum.{residual,orthogonality}",
    ),
    (
        "collectives --ranks 1 --elements 8 --iters 1",
        "device.DEVICE validation launched nccl_version elements iterations ranks checks failed \
         timings.0.{name,bytes,seconds,bus_bytes_per_second}",
    ),
    ("devices", "gpu_count no_gpu_reason devices.0.DEVICE"),
    ("bench --list", "rows.0.{name,baseline,target}"),
];

const DEVICE: &str = "{id,name,compute_capability,kernel_target,cuda_version,multiprocessors,\
                      memory_bytes,shared_memory_per_block_bytes,cpu_reason}";

const MATMUL_ON_A_GPU: &str = "comparison.{relative_difference,mismatches} \
     gpu.{upload_seconds,product_seconds,download_seconds,total_seconds,tflops}";

const BENCH: &str = "device.DEVICE validation cublas_version rows.0.{name,status,message,target} \
     rows.0.{seconds,spread,baseline,baseline_seconds,baseline_spread,speedup,bytes,operations} \
     rows.0.{peer,peer_seconds}";

#[track_caller]
fn assert_has(command: &str, report: &Value, fields: &str) {
    for group in fields.replace("DEVICE", DEVICE).split_whitespace() {
        let (parent, names) = group.trim_end_matches('}').split_once('{').unwrap_or(("", group));
        for name in names.split(',') {
            let pointer = format!("/{parent}{name}").replace('.', "/");
            assert!(report.pointer(&pointer).is_some(), "`{command}` has lost `{parent}{name}`");
        }
    }
}

#[test]
fn released_flags_are_accepted() {
    // Arguments are read in order, so `--help` is reached only if the flag is known, and then no work is done.
    let accepts = |command, flag| cuprum(&format!("{command} {flag} --help")).status == Some(0);
    for &(command, flags) in FLAGS {
        for flag in flags.split_whitespace() {
            assert!(accepts(command, flag), "`cuprum {command}` has lost `{flag}`");
        }
    }
    for (command, unknown) in
        [("graphs", "--unknown"), ("matmul", "--dtype=f7"), ("completions", "x")]
    {
        assert!(!accepts(command, unknown), "this test would miss the loss of `{unknown}`");
    }
}

#[test]
fn released_json_fields_are_printed() {
    for device in devices() {
        for (command, fields) in FIELDS {
            let report = cuprum(&format!("{command} --json --device {device}")).json();
            assert_has(command, &report, fields);
            if command.starts_with("matmul") && !device.is_cpu() {
                assert_has(command, &report, MATMUL_ON_A_GPU);
            }
        }
    }
    let report = cuprum("doctor --json").json();
    assert_has("doctor", &report, "version checks.0.{name,status,detail,remedy}");
}

/// Measuring needs a GPU, but saved results are printed in the same form.
#[test]
fn released_bench_results_are_read_and_printed() {
    let statuses = ["ok", "below_target", "no_baseline"];
    let saved = json!({
        "device": {"id": "cpu", "name": "CPU", "multiprocessors": 1, "shared_memory_per_block_bytes": 1},
        "validation": "passed",
        "rows": statuses.map(|status| json!({"name": "exp/f32", "status": status, "baseline": "copy"})),
    });
    let folder = Folder::new();
    std::fs::write(folder.path("saved.json"), saved.to_string()).unwrap();
    assert_has("bench", &folder.run("bench --from saved.json --json").json(), BENCH);
}

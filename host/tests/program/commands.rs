//! Each command on each device, for people and as JSON.

use cuprum::Device;
use serde_json::json;

use crate::support::{Folder, Run, assert_fields, cuprum, devices};

const PASSED: &str = "Validation PASSED";

#[test]
fn zero_copy_adds_exactly() {
    for device in devices() {
        cuprum(&format!("zero-copy --num-elements 1 --device {device}")).prints(&[PASSED]);
        let report =
            cuprum(&format!("zero-copy --num_elements 1027 --json --device {device}")).json();
        assert_fields(
            &report,
            "zero_copy_seconds explicit_copies_seconds on_device_seconds speedup",
        );
        assert_eq!(
            (&report["elements"], &report["bytes_per_vector"]),
            (&json!(1027), &json!(4108))
        );
        assert_eq!(
            (&report["relative_error"], &report["validation"]),
            (&json!(0.0), &json!("passed"))
        );
        assert_eq!(report["device"]["id"], device.to_string());
    }
}

#[test]
fn graphs_have_a_node_for_each_kernel() {
    for device in devices() {
        cuprum(&format!("graphs --iters 1 --device {device}"))
            .prints(&["µs per iteration", PASSED]);
        for (option, nodes) in [("", 3), ("--chain 1", 1), ("--chain 8", 8)] {
            let folder = Folder::new();
            let line = format!("graphs {option} --elements 1027 --iters 5 --dot g.dot --json");
            let report = folder.run(&format!("{line} --device {device}")).json();
            assert_fields(&report, "elements iterations chain capture_seconds launches_seconds");
            assert_fields(&report, "device graph_seconds speedup validation");
            assert_eq!(report["nodes"], nodes);
            assert_eq!(report["mismatches"], json!({"launches": 0, "graph": 0, "new_inputs": 0}));
            assert_fields(&report["fused"], "kernels eager_seconds graph_seconds");
            assert_eq!(report["fused"]["mismatches"], 0);
            assert_eq!(folder.read("g.dot").matches("label=").count(), nodes);
            assert_eq!(folder.names(), ["g.dot"]);
        }
    }
}

#[test]
fn collectives_pass_once_for_all_ranks() {
    for device in devices() {
        let line = format!("collectives --elements 1027 --iters 1 --device {device}");
        let ranks = if device.is_cpu() { 3 } else { 1 };
        let text = cuprum(&format!("{line} --ranks {ranks}")).prints(&["all_gather"]);
        assert_eq!(text.matches(PASSED).count(), 1);
        let report = cuprum(&format!("{line} --ranks {ranks} --json")).json();
        assert_fields(
            &report,
            "device launched nccl_version elements iterations checks validation",
        );
        assert_fields(&report["timings"][0], "name bytes seconds bus_bytes_per_second");
        assert_eq!((&report["ranks"], &report["failed"]), (&json!(ranks), &json!([])));
        cuprum(&format!("{line} --ranks 9999")).refuses("--ranks 9999");
    }
    let folder = Folder::new();
    let mut launched = folder.command("collectives --device cpu");
    Run::of(launched.env("RANK", "0").env("WORLD_SIZE", "2")).refuses("rank 0 of 2 needs a GPU");
}

#[test]
fn matmul_passes_in_every_type() {
    for device in devices() {
        cuprum(&format!("matmul --n_size 1 --device {device}")).prints(&["TFLOP/s", PASSED]);
        for dtype in ["f64", "f32", "tf32", "bf16", "f16"] {
            let report =
                cuprum(&format!("matmul -n 131 --dtype {dtype} --json --device {device}")).json();
            assert_fields(&report, "device m n k gpu comparison out validation");
            assert_fields(&report["cpu"], "product_seconds tflops");
            assert_fields(&report["samples"], "count share_of_tolerance");
            assert_eq!(report["dtype"], dtype);
            if !device.is_cpu() {
                assert_fields(&report["gpu"], "upload_seconds product_seconds download_seconds");
                assert_fields(&report["gpu"], "total_seconds tflops");
                assert_fields(&report["comparison"], "relative_difference mismatches");
            }
        }
    }
}

#[test]
fn accuracy_sees_the_rounding_of_transforms() {
    for device in devices() {
        let report = cuprum(&format!("accuracy --fft 64,67 --json --device {device}")).json();
        assert_eq!(report["validation"], "passed");
        for (row, length) in report["rows"].as_array().unwrap().iter().zip([64, 67]) {
            assert_eq!(row["length"], length);
            assert!((3e-8..5e-7).contains(&row["cuprum"]["c32"].as_f64().unwrap()), "{row}");
        }
    }
    cuprum("accuracy --fft 8 -n 4").refuses("cannot be used with");
}

#[test]
fn accuracy_sees_the_rounding_of_factorisations() {
    for device in devices() {
        let report = cuprum(&format!("accuracy --linalg 35 --json --device {device}")).json();
        assert_eq!(report["validation"], "passed");
        let rows = report["rows"].as_array().unwrap();
        assert_eq!(rows.len(), 66);
        for row in rows {
            assert_fields(row, "operation matrix dtype cuprum peer");
            let sides = [&row["cuprum"], &row["peer"]];
            for side in &sides[..if report["peer"].is_null() { 1 } else { 2 }] {
                assert!((1e-30..30.0).contains(&side["residual"].as_f64().unwrap()), "{row}");
            }
        }
    }
    cuprum("accuracy --linalg --fft").refuses("cannot be used with");
}

#[test]
fn accuracy_sees_rounding_and_cancellation() {
    for device in devices() {
        let report = cuprum(&format!("accuracy -n 33 -k 200 --json --device {device}")).json();
        let rows = report["rows"].as_array().unwrap();
        assert_eq!(rows.len(), 6);
        for row in rows {
            assert_fields(row, "m n k plain cublas");
            let [norm, worst] =
                ["relative_error", "worst_element"].map(|name| row["full"][name].as_f64().unwrap());
            assert!((1e-9..1e-5).contains(&worst), "{row}");
            assert_eq!(norm > 1e-5, row["inputs"] == "cancelling", "{row}");
        }
    }
}

#[test]
fn the_cpu_says_why_it_runs() {
    let warning = "These timings are not a GPU's";
    cuprum("graphs --iters 1 --device cpu").prints(&["--device asks for it", warning]);
    let run = |name, value| Run::of(Folder::new().command("graphs --iters 1").env(name, value));
    run("CUPRUM_DEVICE", "cpu").prints(&["CUPRUM_DEVICE asks for it", warning]);
    let reason = match Device::cuda(0) {
        Err(cause) if cause.to_string().contains("no NVIDIA driver") => "no NVIDIA driver",
        _ => "CUDA_VISIBLE_DEVICES is empty",
    };
    run("CUDA_VISIBLE_DEVICES", "").prints(&[reason, warning]);
}

#[test]
fn devices_lists_them_all() {
    let (report, devices) = (cuprum("devices --json").json(), devices());
    assert_eq!(report["gpu_count"], devices.len() - 1);
    for (index, device) in devices.iter().enumerate() {
        let listed = &report["devices"][index];
        assert_eq!(listed["id"], device.to_string());
        assert_fields(listed, "name compute_capability kernel_target cuda_version multiprocessors");
        assert_fields(listed, "memory_bytes shared_memory_per_block_bytes cpu_reason");
    }
    cuprum("devices --device cpu").prints(&["GPUs: ", "cpu: CPU"]);
}

#[test]
fn doctor_gives_a_remedy_for_whatever_is_not_ok() {
    let report = cuprum("doctor --json").json();
    let checks = report["checks"].as_array().unwrap();
    for name in ["driver", "cpu", "nvrtc", "nccl", "cublas", "rust-src"] {
        let check = checks.iter().find(|check| check["name"] == name).expect(name);
        assert_eq!(check["remedy"].is_null(), check["status"] == "ok", "{check}");
    }
    let broken = Run::of(Folder::new().command("doctor").env("CUPRUM_RUST_SRC", "nowhere"));
    assert_eq!(broken.status, Some(1));
    assert!(broken.stdout.contains("nowhere, which has no core/src/lib.rs"), "{}", broken.stdout);
}

#[test]
fn the_program_explains_itself() {
    cuprum("--version").prints(&[concat!("cuprum ", env!("CARGO_PKG_VERSION"))]);
    for command in
        ["", "zero-copy", "graphs", "matmul", "collectives", "bench", "accuracy", "completions"]
    {
        cuprum(&format!("{command} --help")).prints(&[&format!("Examples:\n  cuprum {command}")]);
    }
    cuprum("completions bash").prints(&["zero-copy", "--num-elements"]);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let matmul = "matmul -n 8 --out c.npy --device cpu";
    for line in ["--help", "devices", "completions zsh", "bench --list", matmul] {
        let (folder, (reader, writer)) = (Folder::new(), std::io::pipe().unwrap());
        drop(reader);
        let run = Run::of(folder.command(line).stdout(writer));
        assert_eq!((run.status, &*run.stderr), (Some(0), ""), "{line}");
        assert_eq!(folder.path("c.npy").exists(), line == matmul);
    }
}

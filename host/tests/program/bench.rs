//! Choosing the benchmark's rows, its JSON, and its charts.

use serde_json::json;

use crate::support::{Folder, assert_fields, cuprum, devices};

fn names(arguments: &str) -> Vec<String> {
    let listing = cuprum(&format!("bench --list {arguments}")).prints(&[]);
    listing.lines().map(|line| line.split('\t').next().unwrap().to_owned()).collect()
}

#[test]
fn filters_choose_rows() {
    assert_eq!(
        names("graph/ argmax"),
        ["argmax/f32", "graph/replay", "graph/arrays", "fused/graph/4096"]
    );
    assert_eq!(names("--exact add/f32"), ["add/f32"]);
    assert_eq!(names("matmul/f16/batch2/3x4x5/tt"), ["matmul/f16/batch2/3x4x5/tt"]);
    assert_eq!(names("matmul/f64/8192x8192x8192"), ["matmul/f64/8192x8192x8192"]);
    cuprum("bench --list add/bf16").prints(&["add/bf16\tcopy\t0.95\n"]);
    let listed = json!({"rows": [{"name": "add/bf16", "baseline": "copy", "target": 0.95}]});
    assert_eq!(cuprum("bench --list --json add/bf16").json(), listed);
}

#[test]
fn series_run_only_when_they_are_asked_for() {
    let count =
        |arguments, prefix| names(arguments).iter().filter(|it| it.starts_with(prefix)).count();
    assert_eq!(
        [count("", "sweep/"), count("f64", "sweep/"), count("sweep/", "sweep/")],
        [0, 0, 50]
    );
    assert_eq!([count("", "chart/"), count("--plot charts", "chart/zero-copy/")], [0, 9]);
}

#[test]
fn rows_are_measured_on_a_gpu_only() {
    for device in devices() {
        let run =
            cuprum(&format!("bench graph/replay matmul/f32/65x33x17/tn --json --device {device}"));
        if device.is_cpu() {
            run.refuses("needs an NVIDIA GPU");
            continue;
        }
        let report = run.json();
        assert_eq!(report["rows"][1]["name"], "matmul/f32/65x33x17/tn");
        assert!(report["rows"][0]["speedup"].as_f64().unwrap() > 0.0);
    }
}

#[test]
fn saved_results_are_drawn_with_no_gpu() {
    let row = |name, baseline, rate: &str| {
        let (seconds, baseline_seconds) = (1e-3, 2e-3);
        json!({"name": name, "status": "ok", "baseline": baseline, rate: 4_000_000_000u64,
               "seconds": seconds, "baseline_seconds": baseline_seconds})
    };
    let saved = json!({
        "device": cuprum("devices --json --device cpu").json()["devices"][0],
        "validation": "passed",
        "rows": [
            row("exp/f32", "copy", "bytes"),
            row("matmul/bf16/512x512x512", "cublas", "operations"),
            row("chart/zero-copy/1024", "staged", "bytes"),
            row("chart/graph/1024", "launches", "bytes"),
        ],
    });
    let folder = Folder::new();
    std::fs::write(folder.path("saved.json"), saved.to_string()).unwrap();
    folder.run("bench --from saved.json --plot charts").prints(&["4000 GB/s", "4.00 TFLOP/s"]);
    for (chart, text) in [
        ("bandwidth", "200%"),
        ("matmul", "bf16"),
        ("zero-copy", "explicit copies"),
        ("graphs", "1024"),
    ] {
        assert!(folder.read(&format!("charts/{chart}.svg")).contains(text), "{chart}");
    }

    let report = folder.run("bench --from saved.json --json").json();
    assert_fields(&report, "device cublas_version validation");
    assert_fields(&report["rows"][0], "name status seconds spread baseline baseline_seconds");
    assert_fields(&report["rows"][0], "baseline_spread speedup target bytes operations message");
    folder.run("bench --from charts/matmul.svg").refuses("not the output of `bench --json`");
}

#[test]
fn the_fastest_peer_is_the_baseline() {
    let ours = |name, baseline, status| json!({"name": name, "status": status, "baseline": baseline, "seconds": 1e-3, "target": 1.0});
    let saved = json!({
        "device": cuprum("devices --json --device cpu").json()["devices"][0],
        "validation": "passed",
        "rows": [
            ours("program/heat", "peer", "no_baseline"),
            ours("program/softmax", "copy", "ok"),
            ours("program/softmax/4194304x33", "peer", "no_baseline"),
            ours("program/gpt2", "peer", "no_baseline"),
        ],
    });
    let theirs =
        |library, name, seconds| json!({"library": library, "name": name, "seconds": seconds});
    let peers = json!({"device": "another card", "rows": [
        theirs("cupy", "program/heat", Some(9e-3)),
        theirs("jax", "program/heat", Some(2e-3)),
        theirs("torch", "program/softmax", Some(8e-3)),
        theirs("torch", "program/softmax/4194304x33", Some(5e-4)),
        theirs("jax", "program/gpt2", None),
    ]});
    let folder = Folder::new();
    std::fs::write(folder.path("saved.json"), saved.to_string()).unwrap();
    std::fs::write(folder.path("peers.json"), peers.to_string()).unwrap();

    let line = "bench --from saved.json --peers peers.json";
    let run = folder.run(&format!("{line} --plot charts"));
    assert!(run.stderr.contains("the peers ran on another card"), "{}", run.stderr);
    run.prints(&["4.00x the fastest peer, as the geometric mean of 2 of 12"]);
    assert!(folder.read("charts/programs.svg").contains("2.00x jax"));

    let report = folder.run(&format!("{line} --json")).json();
    let column = |field: &str| json!([0, 1, 2, 3].map(|row| &report["rows"][row][field]));
    assert_eq!(column("status"), json!(["ok", "ok", "below_target", "no_baseline"]));
    assert_eq!(column("peer"), json!(["jax", "torch", "torch", null]));
    assert_eq!(column("peer_seconds"), json!([2e-3, 8e-3, 5e-4, null]));
    assert_eq!(column("speedup"), json!([2.0, null, 0.5, null]));
    assert!((report["programs_speedup"].as_f64().unwrap() - 4.0).abs() < 1e-9);
    folder.run("bench --peers saved.json").refuses("not the output of `scripts/peers.py --json`");
}

//! What NVIDIA's assembler makes of sample fused kernels, which the mock keeps as it compiles them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use cuprum::{Array, Complex, Graph, Result, bf16};

use super::chains::{black_scholes, layer_norm, pipeline};
use crate::isolated::on_mock;
use crate::support::skip;

const LEN: usize = 1 << 20;

fn tool(name: &str) -> Command {
    Command::new(env::var_os("CUPRUM_CUDA_BIN").map(PathBuf::from).unwrap_or_default().join(name))
}

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{command:?} failed:\n{text}");
    text
}

/// Checks the kernel in `path`. `accesses` are the instructions that must move 128 bits.
fn check(path: &Path, accesses: &[&str]) {
    let ptx = fs::read_to_string(path).unwrap();
    let is_call = |word: &str| word == "call" || word.starts_with("call.");
    assert!(!ptx.split_whitespace().any(is_call), "a piece is left as a call:\n{ptx}");
    let cubin = path.with_extension("cubin");
    // Only Hopper has clusters.
    for arch in ["sm_90", "sm_75"].into_iter().take(if has_cluster(&ptx) { 1 } else { 2 }) {
        if arch != "sm_90" {
            // Other cards get the kernel without the wait of an early start.
            let plain = ptx.replace("griddepcontrol.wait;", "").replace("sm_90", "sm_70");
            fs::write(path, plain).unwrap();
        }
        let log = output_of(tool("ptxas").args(["-v", "-arch", arch, "-o"]).arg(&cubin).arg(path));
        let usage: Vec<_> = log.lines().filter(|line| line.contains("stack frame")).collect();
        let clean = "0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads";
        assert!(!usage.is_empty() && usage.iter().all(|line| line.trim() == clean), "{log}");

        let code = output_of(tool("nvdisasm").arg("--print-code").arg(&cubin));
        for access in accesses {
            let is_wide = |word: &str| word.starts_with(access) && word.contains(".128");
            assert!(code.split_whitespace().any(is_wide), "{arch} has no 128-bit {access}");
        }
    }
}

fn has_cluster(ptx: &str) -> bool {
    ptx.contains(".reqnctapercluster")
}

/// Captures `body`, which must make one fused kernel, and checks that. Returns its PTX.
fn assemble<R>(accesses: &[&str], body: impl FnOnce() -> Result<R>) -> Option<String> {
    if ["ptxas", "nvdisasm"].iter().any(|name| tool(name).arg("--version").output().is_err()) {
        skip("ptxas and nvdisasm are neither in CUPRUM_CUDA_BIN nor on PATH");
        return None;
    }
    // The child must name its parent's folder, as the settings tell its case.
    let own = tempfile::tempdir().unwrap();
    let folder = env::var("MOCK_KEEP").unwrap_or_else(|_| own.path().display().to_string());
    on_mock(&[("MOCK_KEEP", &folder)], || Graph::capture(body).map(drop))?;
    let kept = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let fused: Vec<_> = kept
        .map(|path| (fs::read_to_string(&path).unwrap(), path))
        .filter(|(ptx, _)| ptx.contains(".entry fused("))
        .collect();
    let [(ptx, path)] = &fused[..] else { panic!("there are {} fused kernels", fused.len()) };
    check(path, accesses);
    Some(ptx.clone())
}

fn input<const N: usize>(shape: [usize; N]) -> Result<Array<f32>> {
    Array::empty(shape)
}

const BOTH: &[&str] = &["LDG", "STG"];

#[test]
fn the_pipeline() {
    assemble(BOTH, || Ok(pipeline(&input([LEN])?, &input([LEN])?, &input([LEN])?)));
}

#[test]
fn option_prices() {
    assemble(BOTH, || black_scholes(&input([LEN])?, &input([LEN])?, &input([LEN])?));
}

#[test]
fn a_chain_of_bf16() {
    assemble(BOTH, || {
        let (x, y) = (Array::<bf16>::empty([LEN])?, Array::<bf16>::empty([LEN])?);
        Ok((&x * &y + &x).tanh()? * bf16::from_f32(0.5))
    });
}

#[test]
fn a_chain_of_complex_numbers() {
    assemble(BOTH, || {
        let z = Array::<Complex<f64>>::empty([LEN])?;
        Ok(&z * z.conj()? + Complex::new(1.0, 2.0))
    });
}

#[test]
fn a_widened_operation_on_16_bit_integers() {
    assemble(BOTH, || Ok(Array::<i16>::empty([LEN])? / 3 + 1));
}

#[test]
fn a_sum_of_squares() {
    assemble(&["LDG"], || input([LEN]).and_then(|x| (&x * &x).sum()));
}

#[test]
fn softmax_on_rows_of_4096() {
    assemble(BOTH, || input([1024, 4096])?.softmax(1));
}

#[test]
fn layer_norm_on_rows_of_4096() {
    assemble(BOTH, || layer_norm(&input([1024, 4096])?, &input([4096])?, &input([4096])?));
}

#[test]
fn softmax_on_rows_that_take_a_cluster() {
    let ptx = assemble(BOTH, || input([64, 131_072])?.softmax(1));
    assert!(ptx.is_none_or(|ptx| has_cluster(&ptx)));
}

#[test]
fn planes_of_bytes_from_pixels() {
    assemble(&["STG"], || Array::<u8>::empty([LEN, 3])?.t().copy());
}

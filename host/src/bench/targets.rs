//! The standard rows: each one's name, its baseline, the speed-up that it should reach, and its work.

use anyhow::Result;
use cuprum::{DType, bf16, f16};

use super::programs::networks::{self, Gpt2Size};
use super::programs::{formulas, grids};
use super::rig::{Measurement, Rig};
use super::rowwise::{self, RUNNING_MAX, SOFTMAX};
use super::sorting::{self, Pattern::Random};
use super::transfer::Against;
use super::{
    bandwidth, fft, functions, indexing, launch, random, solvers, spectral, threads, transfer,
};

/// A gibibyte of `f32`: far more than any cache holds.
const LARGE: usize = 1 << 28;
const SIDE: usize = LARGE.isqrt();
/// The elements of a row that sorts, selects or scans.
const KEYS: usize = 1 << 26;
/// Of 4,096 `f32` each.
const ROWS: usize = 32768;
/// So few elements that only the launch takes time.
const SMALL: usize = 4096;
/// 128 MiB of `f32`.
const PAGEABLE: usize = 1 << 25;

/// The steps of the programs that take a fixed number.
const STEPS: usize = 100;
const GPT2_SMALL: Gpt2Size =
    Gpt2Size { tokens: 512, vocabulary: 50257, width: 768, heads: 12, layers: 12 };

/// The baseline that `--peers` supplies.
pub const PEER: &str = "peer";

pub type Work = fn(&Rig) -> Result<Measurement>;

#[rustfmt::skip]
pub const GENERAL: &[(&str, &str, f64, Work)] = &[
    ("add/f32",                   "copy",   0.97, |rig| bandwidth::add::<f32>(rig, &[LARGE], &[LARGE])),
    ("add/bf16",                  "copy",   0.95, |rig| bandwidth::add::<bf16>(rig, &[2 * LARGE], &[2 * LARGE])),
    ("add/f32/offset",            "copy",   0.85, |rig| bandwidth::add_offset(rig, LARGE)),
    ("add/f32/row",               "copy",   0.90, |rig| bandwidth::add::<f32>(rig, &[SIDE, SIDE], &[SIDE])),
    ("add/f32/column",            "copy",   0.90, |rig| bandwidth::add::<f32>(rig, &[SIDE, SIDE], &[SIDE, 1])),
    ("copy/f32/transposed",       "copy",   0.80, |rig| bandwidth::transposed_copy(rig, SIDE)),
    ("exp/f32",                   "copy",   0.90, |rig| bandwidth::exp(rig, LARGE)),
    ("erf/f32",                   "copy",   0.85, |rig| functions::erf(rig, LARGE)),
    ("pow/f32",                   "copy",   0.55, |rig| functions::pow(rig, LARGE / 4)),
    ("tanh/f64",                  "copy",   0.50, |rig| functions::tanh(rig, LARGE / 4)),
    ("rng/uniform/f32",           PEER,     1.00, |rig| random::uniform(rig, LARGE)),
    ("rng/normal/f32",            PEER,     1.00, |rig| random::normal(rig, LARGE)),
    ("sum/f32",                   "copy",   0.97, |rig| bandwidth::sum(rig, LARGE)),
    ("argmax/f32",                "copy",   0.90, |rig| bandwidth::argmax(rig, LARGE)),
    ("sum/f32/16384x16384/axis0", "copy",   0.90, |rig| bandwidth::sum_axis(rig, [SIDE, SIDE], 0)),
    ("sum/f32/16384x16384/axis1", "copy",   0.90, |rig| bandwidth::sum_axis(rig, [SIDE, SIDE], 1)),
    ("sum/f32/16777216x16/axis0", "copy",   0.90, |rig| bandwidth::sum_axis(rig, [LARGE / 16, 16], 0)),
    ("sum/f32/16777216x16/axis1", "copy",   0.90, |rig| bandwidth::sum_axis(rig, [LARGE / 16, 16], 1)),
    ("sum/f32/16x16777216/axis0", "copy",   0.90, |rig| bandwidth::sum_axis(rig, [16, LARGE / 16], 0)),
    ("sum/f32/16x16777216/axis1", "copy",   0.90, |rig| bandwidth::sum_axis(rig, [16, LARGE / 16], 1)),
    ("sum/f32/22369621x3/axis1",  "copy",   0.70, |rig| bandwidth::sum_axis(rig, [LARGE / 4 / 3, 3], 1)),
    ("sum/f32/67041x1001/axis1",  "copy",   0.80, |rig| bandwidth::sum_axis(rig, [LARGE / 4 / 1001, 1001], 1)),
    ("var/f32",                   "copy",   0.85, |rig| bandwidth::var_of_rows(rig, [1, LARGE])),
    ("var/f32/22369621x3/axis1",  "copy",   0.60, |rig| bandwidth::var_of_rows(rig, [LARGE / 4 / 3, 3])),
    ("copy/u8/nhwc-to-nchw",      "copy",   0.55, |rig| bandwidth::planar_copy(rig, [LARGE / 3 / 512 / 512, 512, 512, 3])),
    ("concatenate/f32/4096-parts", "copy",  0.10, |rig| indexing::join(rig, LARGE / 4, 4096, false)),
    ("stack/f32/64/last-axis",    "copy",   0.60, |rig| indexing::join(rig, LARGE / 4, 64, true)),
    ("scatter-add/f32/256-bins",  "copy",   0.40, |rig| indexing::scatter_add::<f32>(rig, LARGE / 4, 256)),
    ("scatter-add/f16/256-bins",  "copy",   0.25, |rig| indexing::scatter_add::<f16>(rig, LARGE / 4, 256)),
    ("cumsum/f32",                PEER,     1.00, |rig| sorting::cumsum(rig, KEYS)),
    ("filter/f32",                PEER,     1.50, |rig| sorting::filter(rig, KEYS)),
    ("sort/f32",                  PEER,     0.95, |rig| sorting::sort::<f32>(rig, [1, KEYS], Random)),
    ("sort/f64",                  PEER,     0.95, |rig| sorting::sort::<f64>(rig, [1, KEYS], Random)),
    ("argsort/f32",               PEER,     1.00, |rig| sorting::argsort(rig, [1, KEYS], Random)),
    ("sort/f32/rows64",           PEER,     5.00, |rig| sorting::sort::<f32>(rig, [KEYS / 64, 64], Random)),
    ("sort/f32/rows4096",         PEER,     1.30, |rig| sorting::sort::<f32>(rig, [KEYS / 4096, 4096], Random)),
    ("top-k/f32/rows8192/k16",    PEER,     3.00, |rig| sorting::top_k(rig, [KEYS / 8192, 8192], Random, 16)),
    ("top-k/f32/k1000",           PEER,     3.00, |rig| sorting::top_k(rig, [1, KEYS], Random, 1000)),
    ("median/f32",                PEER,     4.00, |rig| sorting::median(rig, [1, KEYS], Random)),
    ("histogram/f32/256",         PEER,     2.50, |rig| sorting::histogram(rig, [1, KEYS], Random, 256)),
    ("unique/i32",                PEER,     0.95, |rig| sorting::unique(rig, KEYS, 1 << 20)),
    ("fft/c32/256",               PEER,     0.95, |rig| fft::transforms(rig, DType::ComplexF32, &[256])),
    ("fft/c32/4096",              PEER,     0.95, |rig| fft::transforms(rig, DType::ComplexF32, &[4096])),
    ("fft/c32/1000",              PEER,     0.80, |rig| fft::transforms(rig, DType::ComplexF32, &[1000])),
    ("fft/c32/4099",              PEER,     1.30, |rig| fft::transforms(rig, DType::ComplexF32, &[4099])),
    ("fft/c32/1048576",           PEER,     0.90, |rig| fft::transforms(rig, DType::ComplexF32, &[1 << 20])),
    ("fft/c32/67108864",          PEER,     0.90, |rig| fft::transforms(rig, DType::ComplexF32, &[1 << 26])),
    ("fft/c32/8192x8192",         PEER,     0.90, |rig| fft::transforms(rig, DType::ComplexF32, &[8192; 2])),
    ("fft/c32/512x512x512",       PEER,     0.90, |rig| fft::transforms(rig, DType::ComplexF32, &[512; 3])),
    ("fft/c64/4096",              PEER,     0.90, |rig| fft::transforms(rig, DType::ComplexF64, &[4096])),
    ("fft/c64/1048576",           PEER,     0.90, |rig| fft::transforms(rig, DType::ComplexF64, &[1 << 20])),
    ("rfft/f32/4096",             PEER,     0.90, |rig| fft::transforms(rig, DType::F32, &[4096])),
    ("convolve/f32/4096x4096/7x7", PEER,    1.00, |rig| fft::convolve(rig, 4096, 7)),
    ("cholesky/f64/1024",         PEER,     0.80, |rig| solvers::cholesky::<f64>(rig, 1024)),
    ("cholesky/f32/8192",         PEER,     1.50, |rig| solvers::cholesky::<f32>(rig, 8192)),
    ("cholesky/f64/8192",         PEER,     1.10, |rig| solvers::cholesky::<f64>(rig, 8192)),
    ("solve/f64/1024",            PEER,     1.00, |rig| solvers::solve::<f64>(rig, &[1024])),
    ("solve/f64/8192",            PEER,     1.30, |rig| solvers::solve::<f64>(rig, &[8192])),
    ("solve/f32/16384",           PEER,     1.80, |rig| solvers::solve::<f32>(rig, &[16384])),
    ("solve/f32/batch65536/16",   PEER,     3.00, |rig| solvers::solve::<f32>(rig, &[65536, 16])),
    ("qr/f64/4096",               PEER,     1.00, |rig| spectral::qr(rig, [4096, 4096])),
    ("qr/f64/1048576x128",        PEER,     2.50, |rig| spectral::qr(rig, [1 << 20, 128])),
    ("eigh/f64/4096",             PEER,     0.70, |rig| spectral::eigh(rig, 4096)),
    ("svd/f64/2048",              PEER,     2.00, |rig| spectral::svd(rig, 2048)),
    ("user/pipeline",             "copy",   0.95, |rig| bandwidth::pipeline(rig, LARGE)),
    ("user/softplus",             "copy",   0.65, |rig| bandwidth::softplus(rig, LARGE)),
    ("user/sum-of-squares",       "copy",   0.95, |rig| bandwidth::sum_of_squares(rig, LARGE)),
    ("rows/softmax",              "raw",    0.90, |rig| rowwise::against_raw(rig, &SOFTMAX, ROWS)),
    ("rows/softmax/raw",          "copy",   0.90, |rig| rowwise::raw_against_copy(rig, &SOFTMAX, ROWS)),
    ("rows/running-max",          "raw",    0.90, |rig| rowwise::against_raw(rig, &RUNNING_MAX, ROWS)),
    ("rows/running-max/raw",      "copy",   0.90, |rig| rowwise::raw_against_copy(rig, &RUNNING_MAX, ROWS)),
    ("launch/add",                "driver", 0.75, |rig| launch::add(rig, SMALL)),
    ("graph/replay",              "driver", 0.90, |rig| launch::replay(rig, SMALL)),
    ("graph/arrays",              "driver", 0.90, |rig| launch::expression(rig, SMALL)),
    ("zero-copy/4096",            "staged", 2.00, |rig| transfer::zero_copy(rig, 1 << 12, Against::Staged)),
    ("zero-copy/1048576",         "staged", 1.05, |rig| transfer::zero_copy(rig, 1 << 20, Against::Staged)),
    ("zero-copy/67108864",        "upload", 0.85, |rig| transfer::zero_copy(rig, 1 << 26, Against::Upload)),
    ("upload/pageable",           "driver", 2.50, |rig| transfer::upload(rig, PAGEABLE)),
    ("download/pageable",         "driver", 2.50, |rig| transfer::download(rig, PAGEABLE)),
    ("streams/overlap",           "serial", 1.30, |rig| transfer::overlap(rig, LARGE)),
    ("threads/16",                "driver", 0.75, |rig| threads::add(rig, 16, SMALL)),
    ("fused/pipeline",            "copy",   0.95, |rig| bandwidth::fused_pipeline(rig, LARGE)),
    ("fused/pipeline/4096",       "driver", 1.50, |rig| launch::fused(rig, SMALL)),
    ("fused/graph/4096",          "driver", 1.50, |rig| launch::fused_graph(rig, SMALL)),
    ("fused/sum-of-squares",      "copy",   0.95, |rig| bandwidth::fused_sum_of_squares(rig, LARGE)),
    ("fused/run-once",           "unfused", 0.67, |rig| launch::run_once(rig, SMALL)),
];

/// `scripts/peer_bench/programs.py` must keep the same sizes.
#[rustfmt::skip]
pub const PROGRAMS: &[(&str, &str, f64, Work)] = &[
    ("program/black-scholes",       "copy", 0.70, |rig| formulas::black_scholes(rig, 1 << 26)),
    ("program/softmax",             "copy", 0.90, |rig| formulas::softmax(rig, [32768, 4096], true)),
    ("program/softmax/4194304x33",  PEER,   1.00, |rig| formulas::softmax(rig, [4194304, 33], false)),
    ("program/softmax/1024x131072", PEER,   1.00, |rig| formulas::softmax(rig, [1024, 131072], false)),
    ("program/layer-norm",          "copy", 0.85, |rig| formulas::layer_norm(rig, [32768, 4096])),
    ("program/heat",                PEER,   1.00, |rig| grids::heat(rig, 8192, STEPS)),
    ("program/n-body",              PEER,   0.80, |rig| formulas::n_body(rig, 8192)),
    ("program/distances",           PEER,   1.10, |rig| formulas::distances(rig, 8192, 32768, 64)),
    ("program/mandelbrot",          PEER,   1.00, |rig| grids::mandelbrot(rig, 4096, STEPS)),
    ("program/mlp",                 PEER,   1.40, |rig| networks::mlp(rig, 16384, [784, 1024, 10], STEPS)),
    ("program/mlp-small",           PEER,   2.00, |rig| networks::mlp(rig, 128, [784, 128, 10], STEPS)),
    ("program/gpt2",                PEER,   1.30, |rig| networks::gpt2(rig, GPT2_SMALL)),
    ("program/cg-128",              PEER,   3.00, |rig| grids::conjugate_gradient(rig, 128)),
    ("program/cg-2048",             PEER,   1.00, |rig| grids::conjugate_gradient(rig, 2048)),
];

/// The programs that the geometric mean covers: not the further shapes of one, which would
/// weigh it more than once.
pub fn distinct_programs() -> impl Iterator<Item = &'static str> {
    PROGRAMS.iter().map(|row| row.0).filter(|name| name.matches('/').count() == 1)
}

/// The targets against cuBLAS.
pub const PRODUCTS: &[(&str, f64)] = &[
    ("f64/4096x4096x4096", 1.00),
    ("f64/8192x8192x8192", 1.00),
    ("f64/4097x4095x4099", 1.20),
    ("f64/1024x1024x1024", 0.85),
    ("f64/256x256x65536", 0.85),
    ("f64/8192x8192x256", 0.85),
    ("f64/16x8192x8192", 0.85),
    ("f64/1x8192x8192", 0.85),
    ("f64/batch256/256x256x256", 0.85),
    ("f64/4096x4096x4096/tn", 0.95),
    ("f64/4096x4096x4096/nt", 0.95),
    ("f32/4096x4096x4096", 2.00),
    ("f32/8192x8192x8192", 2.00),
    ("f32/4097x4095x4099", 2.00),
    ("f32/1024x1024x1024", 0.85),
    ("f32/256x256x65536", 0.85),
    ("f32/8192x8192x256", 0.85),
    ("f32/16x8192x8192", 0.85),
    ("f32/1x8192x8192", 0.85),
    ("f32/batch256/256x256x256", 0.85),
    ("f32/4096x4096x4096/tn", 2.00),
    ("f32/4096x4096x4096/nt", 2.00),
    ("tf32/4096x4096x4096", 0.90),
    ("tf32/8192x8192x8192", 0.90),
    ("tf32/4097x4095x4099", 1.80),
    ("bf16/4096x4096x4096", 0.97),
    ("bf16/8192x8192x8192", 0.97),
    ("bf16/4097x4095x4099", 3.00),
    ("bf16/1024x1024x1024", 0.85),
    ("bf16/256x256x65536", 0.85),
    ("bf16/8192x8192x256", 0.85),
    ("bf16/16x8192x8192", 0.85),
    ("bf16/1x8192x8192", 0.85),
    ("bf16/batch256/256x256x256", 0.85),
    ("bf16/4096x4096x4096/tn", 0.95),
    ("bf16/4096x4096x4096/nt", 0.95),
    ("f16/4096x4096x4096", 0.97),
    ("f16/8192x8192x8192", 0.97),
    ("f16/4097x4095x4099", 3.00),
    ("f64/512x512x512", 0.85),
    ("f32/1000000x16x16", 1.00),
    ("f32/2000x1x2000", 0.85),
    ("bf16/3000x200x5000", 0.80),
    ("f64/batch20000/32x32x32", 0.90),
    ("f16/batch262144/16x16x16", 0.90),
];

/// These run with only the kernels that an Ampere card has.
pub const SM_80_PRODUCTS: &[(&str, f64)] =
    &[("bf16/4096x4096x4096", 0.50), ("f32/1x8192x8192", 0.85), ("f32/16x8192x8192", 0.80)];

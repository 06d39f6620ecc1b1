//! Every row: its name, its baseline, the speed-up that it should reach, and its work.

use std::fmt::{self, Display};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use cuprum::{bf16, f16};

use super::matmul_problem::Problem;
use super::programs::networks::{self, Gpt2Size};
use super::programs::{formulas, grids};
use super::rig::{Measurement, Rig};
use super::rowwise::{self, RUNNING_MAX, SOFTMAX};
use super::transfer::Against;
use super::{bandwidth, cliffs, functions, indexing, launch, matmul, random, threads, transfer};
use crate::matmul_reference::Format;

/// The seconds that a row spends on timing, and those of a row in a long series.
const BUDGET: f64 = 0.25;
const SERIES_BUDGET: f64 = 0.06;

/// A gibibyte of `f32`: far more than any cache holds.
const LARGE: usize = 1 << 28;
const SIDE: usize = LARGE.isqrt();
/// Of 4,096 `f32` each.
const ROWS: usize = 32768;
/// So few elements that only the launch takes time.
const SMALL: usize = 4096;
/// 128 MiB of `f32`.
const PAGEABLE: usize = 1 << 25;

/// Each input of the sweep for cliffs: several times the largest cache.
const CLIFF_BYTES: usize = 1 << 27;

/// The steps of the programs that take a fixed number.
const STEPS: usize = 100;
const GPT2_SMALL: Gpt2Size =
    Gpt2Size { tokens: 512, vocabulary: 50257, width: 768, heads: 12, layers: 12 };

/// The baseline that `--peers` supplies.
pub const PEER: &str = "peer";

/// The prefixes of rows that run only when they are asked for.
const SWEEP: &str = "sweep";
const CHART: &str = "chart";
const CLIFFS: &str = "cliffs";

type Work = fn(&Rig) -> Result<Measurement>;

#[rustfmt::skip]
const GENERAL: &[(&str, &str, f64, Work)] = &[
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
const PROGRAMS: &[(&str, &str, f64, Work)] = &[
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
const PRODUCTS: &[(&str, f64)] = &[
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
];

#[derive(serde::Serialize)]
pub struct Row {
    pub name: String,
    pub baseline: &'static str,
    pub target: Option<f64>,
    /// The seconds to spend on timing.
    #[serde(skip)]
    pub budget: f64,
    #[serde(skip)]
    pub work: Box<BoxedWork>,
}

type BoxedWork = dyn Fn(&Rig) -> Result<Measurement>;

impl Row {
    fn new(
        name: impl Display,
        baseline: &'static str,
        target: Option<f64>,
        work: impl Fn(&Rig) -> Result<Measurement> + 'static,
    ) -> Self {
        Self { name: name.to_string(), baseline, target, budget: BUDGET, work: Box::new(work) }
    }

    fn product(prefix: &str, problem: Problem, target: Option<f64>) -> Self {
        let work = move |rig: &Rig| matmul::product(rig, problem);
        Self::new(format!("{prefix}/{problem}"), "cublas", target, work)
    }

    fn in_series(self) -> Self {
        Self { budget: SERIES_BUDGET, ..self }
    }
}

impl Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let target = self.target.map_or("-".into(), |target| format!("{target:.2}"));
        write!(f, "{}\t{}\t{target}", self.name, self.baseline)
    }
}

fn standard() -> impl Iterator<Item = Row> {
    let general = GENERAL
        .iter()
        .chain(PROGRAMS)
        .map(|&(name, baseline, target, work)| Row::new(name, baseline, Some(target), work));
    let products = PRODUCTS.iter().map(|&(name, target)| {
        Row::product("matmul", Problem::parse(name).expect("a product's name"), Some(target))
    });
    let work = |rig: &Rig| matmul::end_to_end(rig, 4096);
    general.chain(products).chain([Row::new("end-to-end/matmul/f64/4096", "cublas", None, work)])
}

fn sweep() -> impl Iterator<Item = Row> {
    Problem::sweep(50).into_iter().map(|it| Row::product(SWEEP, it, Some(0.7)).in_series())
}

fn cliffs(bytes: usize) -> impl Iterator<Item = Row> {
    let row = |(name, work)| Row::new(format!("{CLIFFS}/{name}"), "copy", None, work).in_series();
    cliffs::all(bytes).into_iter().map(row)
}

/// The sizes that the charts show beside the standard rows.
fn chart() -> impl Iterator<Item = Row> {
    let products = Format::value_variants()
        .iter()
        .flat_map(|&format| (8..=13).map(move |power| Problem::square(format, 1 << power)))
        .filter(|problem| PRODUCTS.iter().all(|(name, _)| *name != problem.to_string()))
        .map(|problem| Row::product(&format!("{CHART}/matmul"), problem, None));
    let lengths = || (10..=26).step_by(2).map(|power| 1usize << power);
    let zero_copy = lengths().map(|len| {
        let work = move |rig: &Rig| transfer::zero_copy(rig, len, Against::Staged);
        Row::new(format!("{CHART}/zero-copy/{len}"), "staged", None, work)
    });
    let graphs = lengths().take(8).map(|len| {
        let work = move |rig: &Rig| launch::against_launches(rig, len);
        Row::new(format!("{CHART}/graph/{len}"), "launches", None, work)
    });
    products.chain(zero_copy).chain(graphs).map(Row::in_series)
}

/// The rows that `filters` ask for: with none, all the standard ones.
pub fn select(filters: &[String], exact: bool, for_charts: bool) -> Result<Vec<Row>> {
    let mut rows: Vec<Row> = standard().collect();
    for filter in filters {
        let problem = filter.strip_prefix("matmul/").and_then(Problem::parse);
        if let Some(problem) = problem.filter(|_| rows.iter().all(|row| row.name != *filter)) {
            rows.push(Row::product("matmul", problem, None));
        }
    }
    rows.extend(sweep().chain(chart()).chain(cliffs(CLIFF_BYTES)));

    let matches = |row: &Row, filter: &str| {
        let hidden = [SWEEP, CHART, CLIFFS].into_iter().any(|prefix| {
            row.name.starts_with(prefix)
                && !(filter.starts_with(prefix) || prefix == CHART && for_charts)
        });
        !hidden && if exact { row.name == filter } else { row.name.contains(filter) }
    };
    for filter in filters {
        ensure!(
            rows.iter().any(|row| matches(row, filter)),
            "no row matches `{filter}`; `cuprum bench --list` names them, and any matmul/TYPE/[batchB/]MxNxK[/tn|nt|tt] works"
        );
    }
    rows.retain(|row| match filters {
        [] => matches(row, ""),
        _ => filters.iter().any(|filter| matches(row, filter)),
    });
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use cuprum::Device;

    use super::*;

    /// Each kind of row runs, and passes its own check, with its baseline if the device has one.
    #[test]
    fn every_kind_of_row_works_at_a_small_size() -> Result<()> {
        let general: &[Work] = &[
            |rig| bandwidth::add::<bf16>(rig, &[3001], &[3001]),
            |rig| bandwidth::add::<f32>(rig, &[33, 65], &[33, 1]),
            |rig| bandwidth::add_offset(rig, 3001),
            |rig| bandwidth::transposed_copy(rig, 65),
            |rig| bandwidth::exp(rig, 3001),
            |rig| functions::erf(rig, 3001),
            |rig| functions::pow(rig, 3001),
            |rig| functions::tanh(rig, 3001),
            |rig| random::uniform(rig, 3001),
            |rig| random::normal(rig, 3001),
            |rig| bandwidth::pipeline(rig, 3001),
            |rig| bandwidth::softplus(rig, 3001),
            |rig| bandwidth::sum(rig, 2_500_000),
            |rig| bandwidth::sum_of_squares(rig, 3001),
            |rig| bandwidth::argmax(rig, 3001),
            |rig| bandwidth::sum_axis(rig, [1_100_000, 2], 0),
            |rig| bandwidth::sum_axis(rig, [300, 17], 1),
            |rig| bandwidth::var_of_rows(rig, [300, 3]),
            |rig| bandwidth::planar_copy(rig, [2, 9, 17, 3]),
            |rig| indexing::join(rig, 3001, 130, false),
            |rig| indexing::join(rig, 3001, 9, true),
            |rig| indexing::scatter_add::<f16>(rig, 30_001, 256),
            |rig| rowwise::against_raw(rig, &SOFTMAX, 3),
            |rig| rowwise::against_raw(rig, &RUNNING_MAX, 3),
            |rig| rowwise::raw_against_copy(rig, &SOFTMAX, 1),
            |rig| launch::add(rig, 3001),
            |rig| launch::replay(rig, 3001),
            |rig| launch::expression(rig, 3001),
            |rig| launch::against_launches(rig, 3001),
            |rig| transfer::zero_copy(rig, 3001, Against::Staged),
            |rig| transfer::zero_copy(rig, 3001, Against::Upload),
            |rig| transfer::upload(rig, 3001),
            |rig| transfer::download(rig, 3001),
            |rig| transfer::overlap(rig, 3001),
            |rig| matmul::end_to_end(rig, 33),
            |rig| threads::add(rig, 3, 301),
            |rig| bandwidth::fused_pipeline(rig, 3001),
            |rig| bandwidth::fused_sum_of_squares(rig, 3001),
            |rig| launch::fused(rig, 3001),
            |rig| launch::fused_graph(rig, 3001),
            |rig| launch::run_once(rig, 3001),
            |rig| formulas::black_scholes(rig, 3001),
            |rig| formulas::softmax(rig, [37, 301], true),
            |rig| formulas::softmax(rig, [301, 33], false),
            |rig| formulas::layer_norm(rig, [37, 301]),
            |rig| formulas::n_body(rig, 67),
            |rig| formulas::distances(rig, 19, 67, 9),
            |rig| grids::heat(rig, 45, 7),
            |rig| grids::mandelbrot(rig, 45, 20),
            |rig| grids::conjugate_gradient(rig, 17),
            |rig| networks::mlp(rig, 70, [19, 33, 5], 7),
            |rig| {
                networks::gpt2(
                    rig,
                    Gpt2Size { tokens: 13, vocabulary: 51, width: 24, heads: 3, layers: 2 },
                )
            },
        ];
        let products = [
            "f64/1x9x70",
            "f32/33x9x70/tn",
            "tf32/9x33x70/nt",
            "bf16/batch5/9x8x7/tt",
            "f16/9x1x1",
        ];
        let general = general.iter().enumerate().map(|(i, &work)| Row::new(i, "", None, work));
        let products = products.map(|name| Row::product("", Problem::parse(name).unwrap(), None));
        let rows: Vec<_> = general
            .chain(products)
            .chain(cliffs(20_000))
            .map(|row| Row { budget: 0.0, ..row })
            .collect();
        for device in Device::all()? {
            device.make_current();
            let rig = Rig::default();
            for row in &rows {
                let outcome = rig.run(row).map(|measurement| measurement.ours.seconds);
                assert!(matches!(outcome, Ok(0.0..)), "{} on {device}: {outcome:?}", row.name);
            }
        }
        Ok(())
    }
}

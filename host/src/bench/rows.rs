//! The rows that there are, and choosing among them.

use std::fmt::{self, Display};

use anyhow::{Result, ensure};
use clap::ValueEnum;

use super::matmul::Kernels;
use super::matmul_problem::Problem;
use super::rig::{Measurement, Rig};
use super::targets::{GENERAL, PEER, PRODUCTS, PROGRAMS, SM_80_PRODUCTS};
use super::transfer::Against;
use super::{cliffs, fft, launch, matmul, sorting, transfer};
use crate::matmul_reference::Format;

/// The seconds that a row spends on timing, and those of a row in a long series.
const BUDGET: f64 = 0.25;
const SERIES_BUDGET: f64 = 0.06;

/// Each input of the sweep for cliffs: several times the largest cache.
const CLIFF_BYTES: usize = 1 << 27;

/// The most elements of a row in the sweep of sorts. `scripts/peer_bench/sorting.py` has the same.
const SORTED: usize = 1 << 24;

/// Each input of the sweep of transforms, likewise.
const FFT_ELEMENTS: usize = 1 << 25;

/// The prefixes of rows that run only when they are asked for.
const SWEEP: &str = "sweep";
const FFT_SWEEP: &str = "fft-sweep";
const CHART: &str = "chart";
const CLIFFS: &str = "cliffs";
const SORTS: &str = "sorts";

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
        let work = move |rig: &Rig| matmul::product(rig, problem, Kernels::All);
        Self::new(format!("{prefix}/{problem}"), "cublas", target, work)
    }

    fn product_with(kernels: Kernels, problem: Problem, target: Option<f64>) -> Self {
        let work = Box::new(move |rig: &Rig| matmul::product(rig, problem, kernels));
        Self { work, ..Self::product(kernels.prefix(), problem, target) }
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
    let tables = [(Kernels::All, PRODUCTS), (Kernels::Sm80, SM_80_PRODUCTS)];
    let products = tables.into_iter().flat_map(|(kernels, table)| {
        table.iter().map(move |&(name, target)| {
            Row::product_with(
                kernels,
                Problem::parse(name).expect("a product's name"),
                Some(target),
            )
        })
    });
    let work = |rig: &Rig| matmul::end_to_end(rig, 4096);
    general.chain(products).chain([Row::new("end-to-end/matmul/f64/4096", "cublas", None, work)])
}

fn sweep() -> impl Iterator<Item = Row> {
    Problem::sweep(50).into_iter().map(|it| Row::product(SWEEP, it, Some(0.7)).in_series())
}

fn fft_sweep(count: usize, elements: usize) -> impl Iterator<Item = Row> {
    fft::Problem::sweep(count, elements).into_iter().map(|problem| {
        let name = format!("{FFT_SWEEP}/{problem}");
        Row::new(name, "cufft", Some(0.5), move |rig| problem.measure(rig, true)).in_series()
    })
}

fn cliffs(bytes: usize) -> impl Iterator<Item = Row> {
    let row = |(name, work)| Row::new(format!("{CLIFFS}/{name}"), "copy", None, work).in_series();
    let products = Problem::with_short_sides(bytes).map(|problem| -> (_, cliffs::Work) {
        (format!("matmul/{problem}"), Box::new(move |rig| matmul::against_copy(rig, problem)))
    });
    cliffs::all(bytes).into_iter().chain(products).map(row)
}

fn sorts(elements: usize) -> impl Iterator<Item = Row> {
    let row = |(name, work)| Row::new(format!("{SORTS}/{name}"), PEER, Some(0.5), work).in_series();
    sorting::sweep(elements).into_iter().map(row)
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
        let product = Kernels::parse(filter).filter(|_| rows.iter().all(|row| row.name != *filter));
        if let Some((kernels, problem)) = product {
            rows.push(Row::product_with(kernels, problem, None));
        }
    }
    rows.extend(sweep().chain(chart()).chain(cliffs(CLIFF_BYTES)).chain(sorts(SORTED)));
    rows.extend(fft_sweep(60, FFT_ELEMENTS));

    let matches = |row: &Row, filter: &str| {
        let hidden = [SWEEP, FFT_SWEEP, CHART, CLIFFS, SORTS].into_iter().any(|prefix| {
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
    use cuprum::{Device, bf16, f16};

    use super::super::programs::networks::{self, Gpt2Size};
    use super::super::programs::{formulas, grids};
    use super::super::rowwise::{self, RUNNING_MAX, SOFTMAX};
    use super::super::targets::Work;
    use super::super::{bandwidth, functions, indexing, random, solvers, spectral, threads};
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
            |rig| sorting::cumsum(rig, 30_001),
            |rig| sorting::filter(rig, 3001),
            |rig| sorting::unique(rig, 3001, 1000),
            |rig| {
                let (dtype, lengths) = (cuprum::DType::ComplexF32, vec![3, 1100]);
                fft::Problem { dtype, lengths, batch: 2, columns: false }.measure(rig, false)
            },
            |rig| fft::convolve(rig, 40, 7),
            |rig| solvers::cholesky::<f64>(rig, 70),
            |rig| solvers::solve::<f32>(rig, &[3, 16]),
            |rig| spectral::qr(rig, [70, 40]),
            |rig| spectral::eigh(rig, 40),
            |rig| spectral::svd(rig, 40),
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
            |rig| matmul::product(rig, Problem::square(Format::Bf16, 40), Kernels::Sm80),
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
            .chain(sorts(5000))
            .chain(fft_sweep(15, 1 << 10))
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

//! `cuprum bench --choices`: times each kernel and split that is weighed for a product, beside the
//! cycles that were expected. The constants of the library's cost model come from this table.

use anyhow::{Context, Result};
use cuprum::{Array, Float, Gemm, Graph};

use super::matmul::{Kernels, operands};
use super::matmul_problem::Problem;
use super::rig::Rig;
use crate::matmul_reference::{Format, with_element};
use crate::timing::{self, Batch, Clock, repeat};
use crate::{data, output};

/// The seconds spent on timing one choice.
const BUDGET: f64 = 0.01;

/// Choices that are expected to take this many times as long as the best are left out.
const HOPELESS: f64 = 2.5;

/// A graph repeats a short product for about so many cycles, which hides the host's time.
const GRAPH_CYCLES: f64 = 4e5;

#[derive(Clone, Copy)]
struct Case<'a> {
    name: &'a str,
    problem: Problem,
    kernels: Kernels,
    /// C -= A·B, and whether that is only for the lower triangle.
    updates: bool,
    lower: bool,
}

/// Each name is `[sm_80/]matmul/PRODUCT[+update|+lower]`.
pub fn run(names: &[String]) -> Result<()> {
    let rig = Rig::default();
    output::print("product\tchoice\tcycles\tmicroseconds\tdifference")?;
    for name in names {
        let (product, suffix) = name.split_once('+').unwrap_or((name, ""));
        let (kernels, problem) = Kernels::parse(product)
            .filter(|_| ["", "update", "lower"].contains(&suffix))
            .with_context(|| format!("`{name}` is not [sm_80/]matmul/PRODUCT[+update|+lower]"))?;
        let (updates, lower) = (!suffix.is_empty(), suffix == "lower");
        with_element!(problem.format, time(&rig, Case { name, problem, kernels, updates, lower }))?;
    }
    Ok(())
}

fn microseconds(batch: Batch<'_>) -> Result<f64> {
    Ok(timing::compare(Clock::Device, BUDGET, &mut [batch])?[0].seconds * 1e6)
}

fn time<T: Float>(rig: &Rig, Case { name, problem, kernels, updates, lower }: Case) -> Result<()> {
    let [mut c, a, b] = operands::<T>(problem)?;
    let (mut gemm, precision) = (kernels.gemm::<T>(problem), problem.format.precision());
    if updates {
        gemm = gemm.alpha(cuprum::Element::cast(-1f32)).beta(cuprum::Element::cast(1f32));
    }
    if lower {
        gemm = gemm.__only_triangle(true);
    }
    let start = data::signed::<T>(c.shape(), 3)?;
    let result = |gemm: Gemm<T::Wide>| -> Result<Array<T>> {
        let mut c = start.copy()?;
        gemm.apply_into(&mut c, &a, &b)?;
        Ok(if lower { c.tril(0)? } else { c })
    };
    let expected = result(gemm)?;

    if let (Ok(cublas), false) = (rig.cublas(), updates) {
        let time = microseconds(Box::new(|count| cublas.multiply(precision, [&c, &a, &b], count)))?;
        output::print(format!("{name}\tcuBLAS\t\t{time:.2}"))?;
    }
    let time = microseconds(repeat(|| Ok(gemm.apply_into(&mut c, &a, &b)?)))?;
    output::print(format!("{name}\tas chosen, with no graph\t\t{time:.2}"))?;

    let mut choices = gemm.__with_each_choice([&c, &a, &b])?;
    choices.sort_by(|first, second| first.1.total_cmp(&second.1));
    for (choice, cycles, gemm) in choices.iter().filter(|it| it.1 < HOPELESS * choices[0].1) {
        let difference = data::relative_error(&result(*gemm)?, &expected)?;
        let most = if c.device().is_cpu() { 1.0 } else { 20.0 };
        let times = (GRAPH_CYCLES / cycles).clamp(1.0, most) as usize;
        let (graph, ()) =
            Graph::capture(|| (0..times).try_for_each(|_| gemm.apply_into(&mut c, &a, &b)))?;
        let time = microseconds(repeat(|| Ok(graph.launch()?)))? / times as f64;
        output::print(format!("{name}\t{choice}\t{cycles:.0}\t{time:.2}\t{difference:.0e}"))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_timed_or_refused() {
        run(&["sm_80/matmul/f32/3x2x2+lower".into()]).unwrap();
        assert!(run(&["matmul/f32/1x1x1+upper".into()]).is_err());
    }
}

//! `cuprum accuracy --linalg`: the scaled residuals of factorisations, beside cuSOLVER's or LAPACK's.

mod peer;
mod problem;

use std::fmt::{self, Display};

use anyhow::Result;
use serde::Serialize;

use self::peer::Peer;
use self::problem::{Problem, Residuals};
use crate::device::{self, Description};
use crate::output::{self, Progress, Validation};
use crate::residuals::THRESHOLD;

/// For each element of a matrix: all the problems, and the scratch of one.
const BYTES: f64 = 1000.0;

#[derive(Serialize)]
struct Row {
    operation: &'static str,
    matrix: &'static str,
    dtype: String,
    cuprum: Residuals,
    peer: Option<Residuals>,
}

#[derive(Serialize)]
struct Report {
    device: Description,
    side: usize,
    peer: Option<String>,
    no_peer_reason: Option<String>,
    rows: Vec<Row>,
    validation: Validation,
}

impl Row {
    fn measure(problem: &Problem, peer: Option<&Peer>) -> Result<Self> {
        Ok(Self {
            operation: problem.operation.name(),
            matrix: problem.kind,
            dtype: problem.dtype.to_string(),
            cuprum: problem.residuals(&problem.factors()?)?,
            peer: peer.map(|peer| problem.residuals(&peer.factors(problem)?)).transpose()?,
        })
    }
}

pub fn run(side: usize, options: &device::Options) -> Result<Validation> {
    let device = options.select()?;
    let work = format!("factorisations of side {side}");
    device::ensure_room(&work, (side as f64).powi(2) * BYTES, 0.0)?;
    let problems = Problem::all(side)?;
    let progress = Progress::new(1 + problems.len());
    let peer = progress.step("peer", || Peer::run(&problems));
    let row = |problem: &Problem| {
        progress.step(problem.operation.name(), || Row::measure(problem, peer.as_ref().ok()))
    };
    let rows = problems.iter().map(row).collect::<Result<Vec<_>>>()?;
    drop(progress);

    let report = Report {
        device,
        side,
        peer: peer.as_ref().ok().map(|peer| peer.library.clone()),
        no_peer_reason: peer.err().map(|cause| format!("{cause:#}")),
        validation: Validation::of(rows.iter().all(|row| row.cuprum.are_sound())),
        rows,
    };
    output::report(&report, options.json)?;
    Ok(report.validation)
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.device)?;
        writeln!(
            f,
            "Scaled residuals at side {}: of the result / of its orthogonality. LAPACK's tests accept {THRESHOLD}",
            self.side
        )?;
        let mut line = |name: &str, cells: &[String]| {
            writeln!(
                f,
                "{name:24}{}",
                String::from_iter(cells.iter().map(|it| format!(" {it:>15}")))
            )
        };
        line("", &["Cuprum f32", "peer f32", "Cuprum f64", "peer f64"].map(String::from))?;
        let cell = |residuals: Option<&Residuals>| match residuals {
            Some(Residuals { residual, orthogonality: Some(it) }) => {
                format!("{residual:.3} / {it:.3}")
            }
            Some(Residuals { residual, .. }) => format!("{residual:.3}"),
            None => "-".into(),
        };
        for types in self.rows.chunks(2) {
            let cells =
                types.iter().flat_map(|row| [Some(&row.cuprum), row.peer.as_ref()]).map(cell);
            line(&format!("{} {}", types[0].operation, types[0].matrix), &Vec::from_iter(cells))?;
        }
        self.peer.iter().try_for_each(|peer| writeln!(f, "The peer is {peer}"))?;
        self.no_peer_reason.iter().try_for_each(|reason| writeln!(f, "No comparison: {reason}"))?;
        write!(f, "{}", self.validation)
    }
}

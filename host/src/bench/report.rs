//! The benchmark's results, as a table and as JSON.

use std::fmt::{self, Display};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::peers::Peers;
use super::rig::{Amount, Measurement, Wrong};
use super::rows::Row;
use super::targets::{self, PEER};
use crate::device::Description;
use crate::output::{self, Validation};

const NAME_WIDTH: usize = 37;

/// The rows that would be measured.
#[derive(Serialize)]
pub struct Listing<'a> {
    pub rows: &'a [Row],
}

impl Display for Listing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.rows.iter().map(Row::to_string).collect::<Vec<_>>().join("\n"))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub device: Description,
    pub cublas_version: Option<String>,
    pub rows: Vec<Record>,
    /// The geometric mean of the programs' speed-ups over their fastest peers.
    pub programs_speedup: Option<f64>,
    pub validation: Validation,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Ok,
    BelowTarget,
    NoBaseline,
    Wrong,
    Error,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    pub name: String,
    pub status: Status,
    pub seconds: Option<f64>,
    pub spread: Option<f64>,
    pub baseline: String,
    pub baseline_seconds: Option<f64>,
    pub baseline_spread: Option<f64>,
    /// The fastest of the other libraries, whatever the baseline is.
    pub peer: Option<String>,
    pub peer_seconds: Option<f64>,
    pub speedup: Option<f64>,
    pub target: Option<f64>,
    pub bytes: Option<usize>,
    pub operations: Option<f64>,
    pub message: Option<String>,
}

impl Record {
    pub fn new(row: &Row, outcome: Result<Measurement>) -> Self {
        let (name, baseline) = (row.name.clone(), row.baseline.to_owned());
        let mut record = Self { name, baseline, target: row.target, ..Self::default() };
        match outcome {
            Ok(measurement) => record.fill(measurement),
            Err(cause) => {
                record.status = if cause.is::<Wrong>() { Status::Wrong } else { Status::Error };
                record.message = Some(format!("{cause:#}"));
            }
        }
        record
    }

    fn fill(&mut self, Measurement { ours, baseline, amount }: Measurement) {
        (self.seconds, self.spread) = (Some(ours.seconds), Some(ours.spread));
        match amount {
            Amount::Bytes(bytes) => self.bytes = Some(bytes),
            Amount::Flops(flops) => self.operations = Some(flops),
            Amount::Latency => {}
        }
        match baseline {
            Ok(theirs) => {
                self.baseline_spread = Some(theirs.spread);
                self.judge(theirs.seconds / ours.seconds, theirs.seconds);
            }
            Err(cause) => {
                (self.status, self.message) = (Status::NoBaseline, Some(cause.to_string()))
            }
        }
    }

    fn judge(&mut self, speedup: f64, baseline_seconds: f64) {
        (self.speedup, self.baseline_seconds) = (Some(speedup), Some(baseline_seconds));
        let missed = self.target.is_some_and(|target| speedup < target);
        (self.status, self.message) = (if missed { Status::BelowTarget } else { Status::Ok }, None);
    }

    /// Notes the fastest peer, which for some rows is the baseline.
    pub fn with_peers(mut self, peers: &Peers) -> Self {
        if let (Some(ours), Some((library, theirs))) = (self.seconds, peers.fastest(&self.name)) {
            (self.peer, self.peer_seconds) = (Some(library.to_owned()), Some(theirs));
            if self.baseline == PEER {
                self.judge(theirs / ours, theirs);
            }
        }
        self
    }

    pub fn speedup_over_peer(&self) -> Option<f64> {
        Some(self.peer_seconds? / self.seconds?).filter(|speedup| speedup.is_normal())
    }

    /// The row's work per `seconds`, and its unit.
    pub fn rate(&self, seconds: f64) -> Option<(f64, &'static str)> {
        let bandwidth = self.bytes.map(|bytes| (bytes as f64 / seconds / 1e9, "GB/s"));
        bandwidth.or(self.operations.map(|flops| (flops / seconds / 1e12, "TFLOP/s")))
    }
}

fn columns([name, ours, baseline, theirs, rate, speedup, target]: [&str; 7]) -> String {
    format!(
        "{name:NAME_WIDTH$} {ours:>14} {baseline:>8} {theirs:>14} {rate:>13} {speedup:>8} {target:>6}"
    )
}

pub fn heading() -> String {
    columns(["row", "ours", "baseline", "its time", "our rate", "speed-up", "target"])
}

impl Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message = self.message.as_deref().unwrap_or_default();
        let Some(seconds) = self.seconds else {
            let verdict = if self.status == Status::Wrong { "WRONG" } else { "ERROR" };
            return write!(f, "{:NAME_WIDTH$} {verdict}: {message}", self.name);
        };
        let time = |seconds: Option<f64>, spread: Option<f64>| {
            let spread = spread.map(|spread| format!(" ±{:.1}%", spread * 100.0));
            seconds.map(|seconds| output::seconds(seconds) + &spread.unwrap_or_default())
        };
        let cells = [
            Some(self.name.clone()),
            time(self.seconds, self.spread),
            Some(self.baseline.clone()),
            time(self.baseline_seconds, self.baseline_spread),
            self.rate(seconds).map(|(rate, unit)| format!("{} {unit}", output::rounded(rate))),
            self.speedup.map(|speedup| format!("{speedup:.3}")),
            self.target.map(|target| format!("{target:.2}")),
        ];
        f.write_str(&columns(cells.each_ref().map(|cell| cell.as_deref().unwrap_or("-"))))?;
        if let (Some(peer), Some(speedup)) = (&self.peer, self.speedup_over_peer()) {
            write!(f, " ({speedup:.2}x {peer})")?;
        }
        match self.status {
            Status::BelowTarget => f.write_str(" MISS"),
            Status::NoBaseline => write!(f, " {message}"),
            _ => Ok(()),
        }
    }
}

/// The speed-up over its fastest peer of each distinct program that has one.
fn program_speedups(rows: &[Record]) -> Vec<f64> {
    let speedup = |name| rows.iter().find(|row| row.name == name)?.speedup_over_peer();
    targets::distinct_programs().filter_map(speedup).collect()
}

impl Report {
    pub fn new(device: Description, cublas_version: Option<String>, rows: Vec<Record>) -> Self {
        let failed = rows.iter().any(|row| matches!(row.status, Status::Wrong | Status::Error));
        let speedups = program_speedups(&rows);
        let mean_log = speedups.iter().map(|it| it.ln()).sum::<f64>() / speedups.len() as f64;
        let programs_speedup = (!speedups.is_empty()).then(|| mean_log.exp());
        Self { device, cublas_version, rows, programs_speedup, validation: Validation::of(!failed) }
    }

    /// Saved results, held against these peers.
    pub fn with_peers(self, peers: &Peers) -> Self {
        let rows = self.rows.into_iter().map(|row| row.with_peers(peers)).collect();
        Self { validation: self.validation, ..Self::new(self.device, self.cublas_version, rows) }
    }

    pub fn summary(&self) -> String {
        let kinds = [
            (Status::Ok, "ok"),
            (Status::BelowTarget, "below target"),
            (Status::NoBaseline, "without a baseline"),
            (Status::Wrong, "wrong"),
            (Status::Error, "with an error"),
        ];
        let counts = kinds.into_iter().filter_map(|(status, words)| {
            let count = self.rows.iter().filter(|row| row.status == status).count();
            (count > 0).then(|| format!("{count} {words}"))
        });
        let cublas = self.cublas_version.iter().map(|version| format!("; cuBLAS {version}"));
        let (counts, cublas) = (counts.collect::<Vec<_>>().join(", "), cublas.collect::<String>());
        let programs = self.programs_speedup.map(|mean| {
            let (timed, all) =
                (program_speedups(&self.rows).len(), targets::distinct_programs().count());
            format!(
                "Programs: {mean:.2}x the fastest peer, as the geometric mean of {timed} of {all}\n"
            )
        });
        format!("Rows: {counts}{cublas}\n{}{}", programs.unwrap_or_default(), self.validation)
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n{}", self.device, heading())?;
        self.rows.iter().try_for_each(|row| writeln!(f, "{row}"))?;
        f.write_str(&self.summary())
    }
}

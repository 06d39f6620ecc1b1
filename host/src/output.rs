//! What every command prints: reports, units, progress and files.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use cuprum::__OutputFile as OutputFile;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::{Deserialize, Serialize};

use crate::interrupt;

/// Whether a command's results were right, which decides the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Validation {
    Passed,
    Failed,
}

impl Validation {
    pub fn of(passed: bool) -> Self {
        if passed { Self::Passed } else { Self::Failed }
    }
}

impl Display for Validation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Passed { "Validation PASSED" } else { "Validation FAILED" })
    }
}

/// Prints a line, and returns whether anyone still reads: a closed pipe is no error.
pub fn print(line: impl Display) -> Result<bool> {
    match writeln!(io::stdout().lock(), "{line}") {
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        other => other.map(|()| true).context("cannot write to standard output"),
    }
}

/// Prints a line on standard error, as far as that is possible.
pub fn remark(line: impl Display) {
    let _ = writeln!(io::stderr().lock(), "{line}");
}

/// Prints a command's result for people or for programs.
pub fn report(report: &(impl Display + Serialize), json: bool) -> Result<()> {
    print(if json { serde_json::to_string_pretty(report)? } else { report.to_string() }).map(drop)
}

/// A number with at least three significant digits.
pub fn rounded(value: f64) -> String {
    let decimals = [99.95, 9.995, 0.9995].iter().filter(|&&limit| value < limit).count();
    format!("{value:.decimals$}")
}

/// A time in the unit that suits it.
pub fn seconds(seconds: f64) -> String {
    match seconds {
        ..1e-3 => format!("{} µs", rounded(seconds * 1e6)),
        ..1.0 => format!("{} ms", rounded(seconds * 1e3)),
        _ => format!("{} s", rounded(seconds)),
    }
}

/// A size in the unit that suits it.
pub fn bytes(bytes: usize) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    match (bytes.max(1).ilog2() / 10) as usize {
        0 => format!("{bytes} B"),
        unit => format!("{} {}", rounded(bytes as f64 / 1024f64.powi(unit as i32)), UNITS[unit]),
    }
}

/// A bar on standard error, which shows only on a terminal and vanishes when dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(steps: usize) -> Self {
        let style = ProgressStyle::with_template("{spinner} [{bar:24}] {elapsed:>3} {wide_msg}");
        let bar = ProgressBar::new(steps as u64)
            .with_style(style.expect("the template is valid").progress_chars("=> "))
            .with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(200));
        }
        Self(bar)
    }

    /// Shows `name` while `work` runs, and then moves the bar on.
    pub fn step<R>(&self, name: &str, work: impl FnOnce() -> R) -> R {
        self.0.set_message(name.to_owned());
        let result = work();
        self.0.inc(1);
        result
    }

    /// Takes the bar away while `print` runs.
    pub fn aside<R>(&self, print: impl FnOnce() -> R) -> R {
        self.0.suspend(print)
    }
}

/// Fails now, before any long work, if `path` could not be written later.
pub fn ensure_writable(path: &Path) -> Result<()> {
    let check = || match path.metadata() {
        Ok(existing) if existing.is_dir() => bail!("it is a folder"),
        Ok(existing) if existing.permissions().readonly() => bail!("it is read-only"),
        // Opening and closing a pipe would end its reader's input.
        Ok(existing) if !existing.is_file() => Ok(()),
        _ => Ok(interrupt::deferred(|| OutputFile::create(path).map(drop))?),
    };
    check().with_context(|| format!("cannot write {}", path.display()))
}

/// Runs `write`, which writes `path`, so that Ctrl-C leaves no draft behind.
pub fn save<R>(path: &Path, write: impl FnOnce() -> R) -> R {
    // A pipe has no draft, and its reader may never come.
    let is_direct = path.metadata().is_ok_and(|existing| !existing.is_file());
    if is_direct { write() } else { interrupt::deferred(write) }
}

/// Writes a file whole or not at all.
pub fn write_file(path: &Path, text: &str) -> Result<()> {
    let write = || {
        let mut file = OutputFile::create(path)?;
        file.write_all(text.as_bytes())?;
        file.finish()
    };
    save(path, write).with_context(|| format!("cannot write {}", path.display()))
}

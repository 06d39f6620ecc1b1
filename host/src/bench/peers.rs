//! The times of other libraries, as `scripts/peers.py --json` prints them.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::device::Description;
use crate::output;

#[derive(Default, Deserialize)]
pub struct Peers {
    device: Option<String>,
    rows: Vec<PeerRow>,
}

#[derive(Deserialize)]
struct PeerRow {
    library: String,
    name: String,
    /// `None` where the library failed.
    seconds: Option<f64>,
}

impl Peers {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            serde_json::from_slice(&fs::read(path)?)
                .context("it is not the output of `scripts/peers.py --json`")
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    /// The fastest library on a row, and its time.
    pub fn fastest(&self, row: &str) -> Option<(&str, f64)> {
        let rows = self.rows.iter().filter(|it| it.name == row);
        let times = rows.filter_map(|it| Some((&*it.library, it.seconds.filter(|&s| s > 0.0)?)));
        times.min_by(|a, b| a.1.total_cmp(&b.1))
    }

    pub fn warn_unless_from(&self, device: &Description) {
        if let Some(theirs) = self.device.as_ref().filter(|&name| *name != device.name) {
            let ours = &device.name;
            output::remark(format!("warning: the peers ran on {theirs}, and Cuprum on {ours}"));
        }
    }
}

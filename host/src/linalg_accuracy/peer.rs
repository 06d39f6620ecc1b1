//! The same factorisations by another library, which `peer.py` calls.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use cuprum::{Array, ArrayFile, DType, NamedArrays};
use tempfile::TempDir;

use super::problem::Problem;

pub struct Peer {
    pub library: String,
    factors: ArrayFile,
    _folder: TempDir,
}

fn key(problem: &Problem) -> String {
    format!("{}-{}-{}", problem.operation.name(), problem.kind, problem.dtype)
}

impl Peer {
    pub fn run(problems: &[Problem]) -> Result<Self> {
        let (folder, mut matrices) = (tempfile::tempdir()?, NamedArrays::new());
        for problem in problems {
            matrices = match problem.dtype {
                DType::F32 => matrices.with(key(problem), &problem.a.cast::<f32>()?),
                _ => matrices.with(key(problem), &problem.a),
            };
        }
        matrices.save_npz(folder.path().join("matrices.npz"))?;

        let mut python = Command::new("python3");
        python.args(["-c", include_str!("peer.py")]).current_dir(&folder);
        let output = python.output().context("the peer needs python3, with CuPy or NumPy")?;
        let last_line =
            |text| String::from_utf8_lossy(text).lines().last().unwrap_or_default().to_owned();
        ensure!(output.status.success(), "python3 failed: {}", last_line(&output.stderr));
        let factors = ArrayFile::open(folder.path().join("factors.npz"))?;
        Ok(Self { library: last_line(&output.stdout), factors, _folder: folder })
    }

    /// In the order of [`Problem::factors`].
    pub fn factors(&self, problem: &Problem) -> Result<Vec<Array<f64>>> {
        let names = (0..).map(|number| format!("{}-{number}", key(problem)));
        let names = names.take_while(|name| self.factors.names().any(|known| known == name));
        names.map(|name| Ok(self.factors.read_as(&name)?)).collect()
    }
}

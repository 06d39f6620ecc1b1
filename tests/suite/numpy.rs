//! NumPy itself as the reference. Arrays go to and from a Python process as .npy files.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use cuprum::{Array, Element, Result};
use tempfile::TempDir;

use crate::support::skip;

/// Makes each file a variable, runs the script, and saves what it has put into `out`.
const WRAPPER: &str = "
import pathlib, sys, numpy as np
np.seterr(all='ignore')
given = {file.stem: np.load(file) for file in pathlib.Path().glob('*.npy')}
out = {}
exec(sys.argv[1], {'np': np, 'given': given, 'out': out, **given})
for name, value in out.items():
    np.save(name + '.npy', value)
";

/// A folder of named arrays. Starting Python is slow, so a test gives it all its cases at once.
pub struct NumPy(TempDir);

impl NumPy {
    /// Without NumPy, says that the running test is skipped.
    pub fn new() -> Option<Self> {
        let numpy = Self(tempfile::tempdir().unwrap());
        let is_there = numpy.python("").is_ok_and(|output| output.status.success());
        if !is_there {
            skip("python3 cannot import numpy");
        }
        is_there.then_some(numpy)
    }

    /// The folder in which scripts run.
    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    /// Makes `array` a variable of later scripts, and `given[name]` too.
    pub fn put<T: Element>(&self, name: &str, array: &Array<T>) -> Result<()> {
        array.save_npy(self.file(name))
    }

    #[track_caller]
    pub fn run(&self, script: &str) {
        let output = self.python(script).unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    /// What a script has put into `out[name]`, which must be of this type.
    pub fn get<T: Element>(&self, name: &str) -> Result<Array<T>> {
        Array::load_npy(self.file(name))
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder().join(format!("{name}.npy"))
    }

    fn python(&self, script: &str) -> std::io::Result<Output> {
        Command::new("python3").args(["-c", WRAPPER, script]).current_dir(self.folder()).output()
    }
}

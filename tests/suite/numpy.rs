//! NumPy itself as the reference. Arrays go to and from a Python process as .npy files.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use cuprum::{AnyElement, Array, NamedArrays, Result};
use tempfile::TempDir;

use crate::support::{on_each_device, skip};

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
    pub fn put<T: AnyElement>(&self, name: &str, array: &Array<T>) -> Result<()> {
        array.save_npy(self.file(name))
    }

    #[track_caller]
    pub fn run(&self, script: &str) {
        let output = self.python(script).unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    /// What a script has put into `out[name]`, which must be of this type.
    pub fn get<T: AnyElement>(&self, name: &str) -> Result<Array<T>> {
        Array::load_npy(self.file(name))
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder().join(format!("{name}.npy"))
    }

    fn python(&self, script: &str) -> std::io::Result<Output> {
        Command::new("python3").args(["-c", WRAPPER, script]).current_dir(self.folder()).output()
    }
}

/// What [`Cases`] puts before its lines.
const CHECKER: &str = "
import warnings
warnings.simplefilter('ignore')
saved = np.load('cases.npz')
def check(found, expected, tolerance, line):
    expected = np.asarray(expected)
    # Positions are unsigned in Cuprum.
    if (found.dtype, expected.dtype) == (np.uint64, np.int64):
        found = found.astype(np.int64)
    note = f'{line}, with x of shape {x.shape}'
    if tolerance:
        np.testing.assert_allclose(found, expected, tolerance, tolerance, err_msg=note, strict=True)
    else:
        np.testing.assert_array_equal(found, expected, note, strict=True)
";

/// Results, and the Python expressions that must give the same types, shapes and values.
#[derive(Default)]
pub struct Cases {
    arrays: NamedArrays,
    lines: Vec<String>,
}

impl Cases {
    /// Has NumPy check what `gather` lists on each device.
    pub fn check(gather: impl Fn(&mut Self) -> Result<()>) {
        let Some(numpy) = NumPy::new() else { return };
        on_each_device(|| Self::check_here(&numpy, &gather));
    }

    /// [`check`](Self::check), on the current device.
    pub fn check_here(numpy: &NumPy, gather: impl Fn(&mut Self) -> Result<()>) -> Result<()> {
        let mut cases = Self::default();
        gather(&mut cases)?;
        cases.arrays.save_npz(numpy.folder().join("cases.npz"))?;
        let script = CHECKER.to_owned() + &cases.lines.join("\n");
        std::fs::write(numpy.folder().join("cases.py"), script).unwrap();
        numpy.run("exec(open('cases.py').read())");
        Ok(())
    }

    /// Keeps the array's present elements, and returns the expression for them.
    fn keep<T: AnyElement>(&mut self, array: &Array<T>) -> Result<String> {
        let key = self.lines.len().to_string();
        self.arrays = std::mem::take(&mut self.arrays).with(&key, &array.copy()?);
        Ok(format!("saved['{key}']"))
    }

    /// Sets a variable. A failure shows the shape of `x`.
    pub fn given<T: AnyElement>(&mut self, name: &str, array: &Array<T>) -> Result<()> {
        self.keep(array).map(|kept| self.lines.push(format!("{name} = {kept}")))
    }

    pub fn run(&mut self, statement: impl Into<String>) {
        self.lines.push(statement.into());
    }

    pub fn equal<T: AnyElement>(&mut self, found: &Array<T>, expected: &str) -> Result<()> {
        self.close(found, expected, 0.0)
    }

    /// `expected` is a sequence of arrays.
    pub fn all_equal<T: AnyElement>(&mut self, found: &[Array<T>], expected: &str) -> Result<()> {
        self.run(format!("each = {expected}; assert len(each) == {}", found.len()));
        let mut each = found.iter().enumerate();
        each.try_for_each(|(i, found)| self.equal(found, &format!("each[{i}] # {expected}")))
    }

    /// The tolerance is both relative and absolute.
    pub fn close<T: AnyElement>(
        &mut self,
        found: &Array<T>,
        expected: &str,
        tolerance: f64,
    ) -> Result<()> {
        let found = self.keep(found)?;
        self.run(format!("check({found}, {expected}\n, {tolerance}, {expected:?})"));
        Ok(())
    }
}

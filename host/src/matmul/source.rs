//! Where the two matrices come from. Sizes and types are known before any element is read.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use cuprum::{Array, DType, Device, Element, NpyFile};

use crate::matmul_reference::Values;
use crate::{data, device};

pub struct Source {
    /// m, n and k.
    pub sizes: [usize; 3],
    /// As in NumPy, an operand that is a vector leaves no axis in the result.
    pub result_shape: Vec<usize>,
    /// `None` for random matrices.
    files: Option<[NpyFile; 2]>,
}

impl Source {
    pub fn random(side: usize) -> Self {
        Self { sizes: [side; 3], result_shape: vec![side; 2], files: None }
    }

    pub fn files(left: &Path, right: &Path) -> Result<Self> {
        let (a, b) = (NpyFile::open(left)?, NpyFile::open(right)?);
        let (of_a, of_b) = (a.shape(), b.shape());
        let refusal = format!(
            "cannot multiply {} of shape {of_a:?} by {} of shape {of_b:?}",
            left.display(),
            right.display()
        );
        let is_real = |file: &NpyFile| !file.stored_type().dtype().is_complex();
        ensure!(
            is_real(&a) && is_real(&b),
            "{refusal}: this command checks real products only; for complex ones, use the library's `matmul`"
        );
        let (m, k, inner, n) = match (of_a, of_b) {
            (&[m, k], &[inner, n]) => (Some(m), k, inner, Some(n)),
            (&[m, k], &[inner]) => (Some(m), k, inner, None),
            (&[k], &[inner, n]) => (None, k, inner, Some(n)),
            (&[k], &[inner]) => (None, k, inner, None),
            _ => bail!("{refusal}: each must be a matrix or a vector"),
        };
        ensure!(k == inner, "{refusal}: inner sizes {k} and {inner} differ");
        let sizes = [m.unwrap_or(1), n.unwrap_or(1), k];
        Ok(Self { sizes, result_shape: m.into_iter().chain(n).collect(), files: Some([a, b]) })
    }

    /// The type to multiply in, unless the user names one.
    pub fn dtype(&self) -> DType {
        let promoted = |[a, b]: &[NpyFile; 2]| a.stored_type().promote(b.stored_type()).widened();
        self.files.as_ref().map_or(DType::F64, promoted)
    }

    pub fn values(&self) -> Values {
        if self.files.is_some() { Values::Any } else { Values::Centred }
    }

    pub fn ensure_room(&self, element_bytes: usize) -> Result<()> {
        let [m, n, k] = self.sizes;
        let [a, b, c] = [(m, k), (k, n), (m, n)]
            .map(|(rows, columns)| rows as f64 * columns as f64 * element_bytes as f64);
        let work = format!("the product of [{m}, {k}] and [{k}, {n}]");
        // Beside a GPU the host keeps the operands and two results. Making or converting an operand
        // takes a copy of it for a moment.
        let on_host = if Device::current()?.is_cpu() { 0.0 } else { a + b + 2.0 * c };
        device::ensure_room(&work, a + b + c, on_host + a.max(b))
    }

    /// Both matrices, contiguous and on the CPU.
    pub fn load<T: Element>(self) -> Result<(Array<T>, Array<T>)> {
        let ([m, n, k], cpu) = (self.sizes, Device::cpu());
        let Some([a, b]) = self.files else {
            let a = data::signed(&[m, k], 1)?.to(&cpu)?;
            return Ok((a, data::signed(&[k, n], 2)?.to(&cpu)?));
        };
        cpu.scope(|| Ok((a.read_as()?.reshape([m, k])?, b.read_as()?.reshape([k, n])?)))
    }
}

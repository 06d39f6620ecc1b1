//! An operand as the kernels want it: a stack of matrices, with axes (batch, line, element).

use cuda_std::tensor::tma::{ROW_BYTES, Tensor};
use cuprum_kernels::matmul::Matrix;

use super::choose::Side;
use crate::array::{Layout, Untyped};
use crate::engine::operand::Input;
use crate::{DType, Device, Result};

/// What `cp.async` and TMA need addresses and strides to be multiples of.
const ALIGNMENT: usize = 16;

#[derive(Clone)]
pub struct Stack(pub Untyped);

impl Stack {
    /// Unwritten scratch whose lines start on 128-byte boundaries.
    ///
    /// # Safety
    ///
    /// Nothing may read an element, or the padding, that has not been written.
    pub unsafe fn scratch(
        device: Device,
        dtype: DType,
        [batches, lines, len]: [usize; 3],
    ) -> Result<Self> {
        let padded = Untyped::empty(
            device,
            dtype,
            &[batches, lines, len.next_multiple_of(ROW_BYTES / dtype.size())],
        )?;
        // SAFETY: the caller's promise.
        unsafe { padded.storage.skip_zeroing() };
        Ok(Self(padded.view(padded.layout.narrowed(2, 0..len))))
    }

    pub fn shape(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.0.shape()[axis])
    }

    pub fn form(&self) -> Form {
        let shape = self.shape();
        let strides =
            [0, 1, 2].map(|axis| if shape[axis] == 1 { 0 } else { self.0.layout.strides()[axis] });
        Form { address: self.0.address(), size: self.0.dtype.size(), shape, strides }
    }

    pub fn matrix(&self) -> Matrix {
        let Form { address, strides: [batch_stride, line_stride, element_stride], .. } =
            self.form();
        Matrix { address, batch_stride, line_stride, element_stride }
    }

    pub fn transposed(&self) -> Self {
        Self(self.0.view(self.0.layout.swapped(1, 2)))
    }

    /// The stack with lines that run the way of memory, given whether its own do.
    pub fn along_memory(&self, k_major: bool) -> Self {
        if k_major { self.clone() } else { self.transposed() }
    }

    /// One matrix, if every batch shares it.
    pub fn distinct(&self) -> Self {
        Self(self.0.view(self.0.layout.narrowed(0, 0..self.form().matrices())))
    }

    /// A copy with aligned lines.
    pub fn packed(&self) -> Result<Self> {
        let source = self.distinct();
        // SAFETY: every element is written here, and the kernels never read past a line's end.
        let Stack(copy) = unsafe { Self::scratch(self.0.device(), self.0.dtype, source.shape()) }?;
        copy.assign(Input::Array(&source.0))?;
        Ok(Self(copy.view(copy.layout.broadcast_to(self.0.shape())?)))
    }

    /// All the batches' lines as those of one matrix, if strides can express that.
    pub fn flattened(&self) -> Result<Option<Self>> {
        let [batches, lines, len] = self.shape();
        Ok(self
            .0
            .layout
            .reshaped(&[1, batches * lines, len])?
            .map(|layout: Layout| Self(self.0.view(layout))))
    }
}

/// How a stack lies in memory.
#[derive(Clone, Copy)]
pub struct Form {
    address: u64,
    /// Of an element, in bytes.
    size: usize,
    shape: [usize; 3],
    /// An axis of length 1 has no stride to speak of, and gets 0.
    strides: [isize; 3],
}

impl Form {
    /// One, if every batch shares it.
    pub fn matrices(self) -> usize {
        if self.strides[0] == 0 { 1 } else { self.shape[0] }
    }

    /// Whether the elements of a line, rather than the lines, are the closer in memory.
    pub fn is_k_major(self) -> bool {
        let [_, line, element] = self.strides.map(|stride| stride.unsigned_abs().wrapping_sub(1));
        element <= line
    }

    /// As [`Stack::along_memory`].
    pub fn along_memory(mut self, k_major: bool) -> Self {
        if !k_major {
            self.shape.swap(1, 2);
            self.strides.swap(1, 2);
        }
        self
    }

    /// Whether the lines are contiguous, and each starts on a multiple of `bytes`.
    fn has_lines_on(self, bytes: usize) -> bool {
        let [batch, line, _] = self.strides.map(|stride| stride.unsigned_abs() * self.size);
        (self.strides[2] == 1 || self.shape[2] == 1)
            && (self.address as usize | batch | line).is_multiple_of(bytes)
    }

    /// Whether the lines are contiguous, aligned, and follow one another upwards in memory.
    pub fn has_aligned_lines(self) -> bool {
        self.has_lines_on(ALIGNMENT)
            && self.strides[0] >= 0
            && (self.strides[1] > 0 || self.shape[1] == 1)
    }

    /// Whether aligned lines also end on a boundary. TMA writes whole pieces, and would otherwise
    /// run over.
    pub fn has_aligned_ends(self) -> bool {
        (self.shape[2] * self.size).is_multiple_of(ALIGNMENT)
    }

    pub fn side(self) -> Side {
        let (k_major, stored) = (self.is_k_major(), self.along_memory(self.is_k_major()));
        Side {
            lines: self.shape[1],
            matrices: self.matrices(),
            k_major,
            contiguous: stored.has_lines_on(4),
            aligned: stored.has_aligned_lines(),
        }
    }

    /// For a stack with aligned lines.
    pub fn tensor(self, box_rows: usize) -> Tensor {
        let ([_, lines, len], [batch, line, _], size) = (self.shape, self.strides, self.size);
        // The driver wants a plausible stride even where there is nothing to step to.
        let line =
            if line == 0 { (len * size).next_multiple_of(ALIGNMENT) } else { line as usize * size };
        let batch = if batch == 0 { line * lines } else { batch as usize * size };
        Tensor {
            address: self.address,
            element_bytes: size as u64,
            sizes: [len, lines, self.matrices()].map(|size| size as u64),
            strides: [line as u64, batch as u64],
            box_rows: box_rows as u64,
        }
    }
}

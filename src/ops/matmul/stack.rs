//! An operand as the kernels want it: a stack of matrices, with axes (batch, line, element).

use cuda_std::tensor::tma::{ROW_BYTES, Tensor};
use cuprum_kernels::matmul::Matrix;
use cuprum_kernels::matmul::patch::Quad;

use super::variant::Needs;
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
    /// No element that has not been written, and no padding, may reach a result.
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

    /// A copy with aligned lines.
    pub fn packed(&self) -> Result<Self> {
        // SAFETY: every element is written here, and the kernels use nothing past a line's end.
        let copy = unsafe { Self::scratch(self.0.device(), self.0.dtype, self.shape()) }?;
        copy.0.assign(Input::Array(&self.0))?;
        Ok(copy)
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

/// What matters about A or B.
#[derive(Clone, Copy, PartialEq)]
pub struct Side {
    /// M or N.
    pub lines: usize,
    /// The matrices that are really there, which batches may share.
    pub matrices: usize,
    pub k_major: bool,
    pub contiguous: bool,
    pub quads: bool,
    pub aligned: bool,
    /// The bytes, up to 128, that contiguous lines start on multiples of.
    pub alignment: usize,
}

impl Side {
    pub fn meets(&self, needs: Needs) -> bool {
        match needs {
            Needs::Nothing => true,
            Needs::Contiguous => self.contiguous,
            Needs::Aligned => self.aligned,
            Needs::AlignedKMajor => self.aligned && self.k_major,
        }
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

    /// Has every low bit that some line's address may have.
    fn starts(self) -> usize {
        let [batch, line, _] = self.strides.map(|stride| stride.unsigned_abs() * self.size);
        self.address as usize | batch | line
    }

    /// Whether the lines are contiguous, and each starts on a multiple of `bytes`.
    fn has_lines_on(self, bytes: usize) -> bool {
        (self.strides[2] == 1 || self.shape[2] == 1) && self.starts().is_multiple_of(bytes)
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
            matrices: self.shape[0],
            k_major,
            contiguous: stored.has_lines_on(4),
            quads: stored.has_quads(),
            aligned: stored.has_aligned_lines(),
            alignment: 1 << (stored.starts() | ROW_BYTES).trailing_zeros(),
        }
    }

    /// Whether the lines are contiguous, and aligned for the direct kernel's quads.
    pub fn has_quads(self) -> bool {
        self.has_lines_on(Quad::alignment(self.size))
    }

    /// Aligned lines lengthened to a multiple of `elements`, without the last ones, which would then
    /// run past their matrix's end.
    pub fn lengthened(mut self, elements: usize) -> Self {
        let [_, lines, len] = self.shape;
        let overrun = len.next_multiple_of(elements) - len;
        self.shape[1] = lines.saturating_sub(overrun.div_ceil(self.strides[1].max(1) as usize));
        self.shape[2] += overrun;
        self
    }

    pub fn lines(self) -> usize {
        self.shape[1]
    }

    /// For a stack with aligned lines.
    pub fn tensor(self, box_rows: usize) -> Tensor {
        let ([matrices, lines, len], [batch, line, _], size) =
            (self.shape, self.strides, self.size);
        // The driver wants a plausible stride even where there is nothing to step to.
        let line =
            if line == 0 { (len * size).next_multiple_of(ALIGNMENT) } else { line as usize * size };
        let batch = if batch == 0 { line * lines } else { batch as usize * size };
        Tensor {
            address: self.address,
            element_bytes: size as u64,
            sizes: [len, lines, matrices].map(|size| size as u64),
            strides: [line as u64, batch as u64],
            box_rows: box_rows as u64,
        }
    }
}

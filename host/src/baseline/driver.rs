//! The driver's own copies and launches, with nothing around them.
//!
//! Each array is used by one thread only, as `with_stream` demands.

use std::ffi::{c_uint, c_void};
use std::ptr::null_mut;

use anyhow::{Result, ensure};
use cuprum::interop::{__raw_graph, Lent, as_ptr, with_stream};
use cuprum::{Array, Element, Graph};

use super::{Handle, functions};

functions!(Functions {
    cuCtxSynchronize();
    cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: Handle);
    cuMemcpyHtoD_v2(to: u64, from: *const c_void, bytes: usize);
    cuMemcpyDtoH_v2(to: *mut c_void, from: u64, bytes: usize);
    cuGraphLaunch(executable: Handle, stream: Handle);
    cuGraphGetNodes(graph: Handle, nodes: *mut Handle, count: *mut usize);
    cuGraphKernelNodeGetParams_v2(node: Handle, launch: *mut KernelNode);
    cuLaunchKernel(function: Handle, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint, block_x: c_uint, block_y: c_uint, block_z: c_uint, shared_bytes: c_uint, stream: Handle, params: *mut Handle, extra: *mut Handle);
});

/// `CUDA_KERNEL_NODE_PARAMS_v2`.
#[repr(C)]
#[derive(Default)]
struct KernelNode {
    function: Handle,
    grid: [c_uint; 3],
    block: [c_uint; 3],
    shared_bytes: c_uint,
    params: *mut Handle,
    extra: *mut Handle,
    kernel: Handle,
    context: Handle,
}

pub struct Driver(Functions);

/// The address and size in bytes of a contiguous array.
fn span<T: Element>(array: &Array<T>) -> (u64, usize) {
    assert!(array.is_contiguous());
    (as_ptr(array) as u64, array.len() * size_of::<T>())
}

/// Asks for huge pages as the library's `to_vec` does, which saves most of the page faults.
#[cfg(target_os = "linux")]
fn prefer_huge_pages(start: *mut u8, bytes: usize) {
    const PAGE: usize = 2 << 20;
    let skipped = start.align_offset(PAGE);
    let whole = bytes.saturating_sub(skipped) / PAGE * PAGE;
    // SAFETY: advice about memory that the caller owns; a refusal changes nothing.
    unsafe { libc::madvise(start.wrapping_add(skipped).cast(), whole, libc::MADV_HUGEPAGE) };
}

impl Driver {
    pub fn load() -> Result<Self> {
        let name = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
        Functions::of(super::load(&[name.into()])?).map(Self)
    }

    /// Queues `count` copies within the device.
    pub fn copy(&self, to: &Array<f32>, from: &Array<f32>, count: usize) -> Result<()> {
        let ((target, bytes), (source, available)) = (span(to), span(from));
        assert_eq!(bytes, available);
        // SAFETY: both ranges are lent, and the copies go to that stream.
        unsafe {
            with_stream(&[Lent::write(to), Lent::read(from)], |stream| {
                (0..count)
                    .try_for_each(|_| self.0.cuMemcpyDtoDAsync_v2(target, source, bytes, stream))
            })?
        }
    }

    /// Copies from pageable memory, and waits.
    pub fn upload<T: Element>(&self, to: &Array<T>, from: &[T]) -> Result<()> {
        let (target, bytes) = span(to);
        assert_eq!(bytes, size_of_val(from));
        // SAFETY: the range is lent. This copy takes no stream, so the waits order it instead.
        unsafe {
            with_stream(&[Lent::write(to)], |_| {
                self.0.cuCtxSynchronize()?;
                self.0.cuMemcpyHtoD_v2(target, from.as_ptr().cast(), bytes)?;
                self.0.cuCtxSynchronize()
            })?
        }
    }

    /// Waits, and copies into a new `Vec`.
    pub fn download<T: Element>(&self, from: &Array<T>) -> Result<Vec<T>> {
        let (source, bytes) = span(from);
        let mut values = Vec::<T>::with_capacity(from.len());
        #[cfg(target_os = "linux")]
        prefer_huge_pages(values.as_mut_ptr().cast(), bytes);
        // SAFETY: as in `upload`. The copy has filled the `Vec` when it returns.
        unsafe {
            with_stream(&[Lent::read(from)], |_| {
                self.0.cuCtxSynchronize()?;
                self.0.cuMemcpyDtoH_v2(values.as_mut_ptr().cast(), source, bytes)
            })??;
            values.set_len(from.len());
        }
        Ok(values)
    }

    /// Queues `count` launches of `graph`.
    ///
    /// # Safety
    ///
    /// `arrays` must cover all that the graph touches and other handles can reach, and the graph
    /// must only ever run on the current stream.
    pub unsafe fn replay(&self, graph: &Graph, arrays: &[Lent<'_>], count: usize) -> Result<()> {
        let (_, executable) = __raw_graph(graph)?;
        // SAFETY: the caller's promise.
        unsafe {
            with_stream(arrays, |stream| {
                (0..count).try_for_each(|_| self.0.cuGraphLaunch(executable, stream))
            })?
        }
    }

    /// Queues `count` rounds of plain launches, of the one kernel that each of `graphs` holds.
    ///
    /// # Safety
    ///
    /// As for [`replay`](Self::replay).
    pub unsafe fn launch(
        &self,
        graphs: &[&Graph],
        arrays: &[Lent<'_>],
        count: usize,
    ) -> Result<()> {
        let raw = |graph: &&Graph| {
            ensure!(graph.node_count() == 1, "expected one kernel, and captured {graph:?}");
            Ok(__raw_graph(graph)?.0)
        };
        let graphs: Vec<Handle> = graphs.iter().map(raw).collect::<Result<_>>()?;
        // SAFETY: the caller's promise. The parameters belong to the graphs, which outlive the calls.
        unsafe {
            with_stream(arrays, |stream| {
                let kernel_of = |graph| {
                    let (mut node, mut nodes, mut kernel) = (null_mut(), 1, KernelNode::default());
                    self.0.cuGraphGetNodes(graph, &mut node, &mut nodes)?;
                    self.0.cuGraphKernelNodeGetParams_v2(node, &mut kernel).map(|()| kernel)
                };
                let kernels: Vec<_> = graphs.into_iter().map(kernel_of).collect::<Result<_>>()?;
                (0..count).flat_map(|_| &kernels).try_for_each(|kernel| {
                    let KernelNode { function, grid: [gx, gy, gz], block: [bx, by, bz], .. } =
                        *kernel;
                    let KernelNode { shared_bytes: shared, params, .. } = *kernel;
                    // A launch takes its arguments in one of the two forms, never both.
                    let extra = if params.is_null() { kernel.extra } else { null_mut() };
                    self.0.cuLaunchKernel(
                        function, gx, gy, gz, bx, by, bz, shared, stream, params, extra,
                    )
                })
            })?
        }
    }
}

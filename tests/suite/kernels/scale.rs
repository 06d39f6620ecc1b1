//! A kernel with the name of its file, which the parent module imports.

#[cuda_std::kernel]
pub unsafe fn scale(values: *mut f32, factor: f32) {
    // SAFETY: an element for each thread.
    unsafe { *values.add(cuda_std::thread::index() as usize) *= factor }
}

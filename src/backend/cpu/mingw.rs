//! Replaces MinGW's `fma` and `fmaf`, which round more than once.
//!
//! `mul_add` calls them wherever the compiler does not use the instruction, and the maths functions
//! lose their error bounds and their equal bits without it. The linker takes these before MinGW's.

#[unsafe(no_mangle)]
extern "C" fn fma(x: f64, y: f64, z: f64) -> f64 {
    libm::fma(x, y, z)
}

#[unsafe(no_mangle)]
extern "C" fn fmaf(x: f32, y: f32, z: f32) -> f32 {
    libm::fmaf(x, y, z)
}

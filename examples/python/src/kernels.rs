//! This file is compiled twice: with the extension for the CPU, and by build.rs for the GPU.

use cuda_std::prelude::*;

/// Bends `x` smoothly into the range from `-cap` to `cap`.
#[elementwise]
pub fn soft_cap(x: f32, cap: f32) -> f32 {
    cap * math::tanh(x / cap)
}

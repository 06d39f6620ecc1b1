//! Whole programs, written as a NumPy user would write them: no kernel of their own, and no graph.
//!
//! The library fuses their operations by itself, and stores a value only if a handle to it is still
//! alive at the next matmul or read. So each stage is a function, whose temporaries end with it.
//!
//! `bench::programs` times and checks them, and `scripts/peer_bench` has the same programs in Python.

pub mod black_scholes;
pub mod conjugate_gradient;
pub mod gpt2;
pub mod heat;
pub mod mandelbrot;
pub mod mlp;
pub mod normalize;
pub mod pairwise;

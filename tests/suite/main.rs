//! Cuprum's test suite. A test runs on each device present; with `CUPRUM_REQUIRE_GPU=1` a missing
//! GPU is a failure, and with `CUPRUM_REQUIRE_TOOLS=1` any other reason to skip a test is. Tests with
//! `sanitize` in their name are small enough for compute-sanitizer.

mod api;
mod child;
mod conformance;
mod copies;
mod cumsum;
mod display;
mod distributed;
mod exchange;
mod fft;
mod fusion;
mod hang;
mod indexing;
mod isolated;
mod join;
mod kernels;
mod linalg;
mod loops;
mod matmul;
mod named_files;
mod npy;
mod numpy;
mod operations;
mod own;
mod refusal;
mod runtime;
mod shapes;
mod skip;
mod skipping;
mod softmax;
mod sorting;
mod support;
mod types;
mod views;

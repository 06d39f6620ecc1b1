//! Safe cooperative kernels.

//! The building blocks for warps and blocks.

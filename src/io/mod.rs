//! Arrays as files and as text.

mod display;
pub mod npy;
pub mod output;

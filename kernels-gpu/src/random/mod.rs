//! Random numbers.

pub mod draws;
mod philox;
mod seeded;

pub use seeded::{random, random_normal};

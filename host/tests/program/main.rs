//! Runs the `cuprum` program as a user does.

mod bad_input;
mod bench;
mod commands;
mod compatibility;
mod files;
mod outputs;
mod support;

//! The `cuprum` program: it shows, checks and times the library.

mod accuracy;
mod baseline;
mod bench;
mod collectives;
mod completions;
mod data;
mod device;
mod doctor;
mod fft_accuracy;
mod graphs;
mod interrupt;
mod linalg_accuracy;
mod list_devices;
mod matmul;
mod matmul_reference;
mod output;
mod programs;
mod residuals;
mod timing;
mod zero_copy;

use std::num::{IntErrorKind, NonZeroUsize};
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{Parser, Subcommand};

use crate::output::Validation;

const EXAMPLES: &str = "\
Examples:
  cuprum doctor               what this machine can run
  cuprum zero-copy            a kernel on host memory, with no copies
  cuprum graphs --chain 8     eight kernels as one launch
  cuprum matmul --dtype bf16  a 4096 x 4096 product on tensor cores
  cuprum bench matmul/f64     against cuBLAS

`cuprum help COMMAND` has each command's options and examples.";

/// The exit status of a wrong result, and of work that could not be done.
const FAILED: u8 = 1;
const ERROR: u8 = 2;

/// GPU kernels in plain Rust, checked against the CPU and timed
#[derive(Parser)]
#[command(name = "cuprum", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Add vectors in mapped host memory, and compare that with copying them
    #[command(after_help = zero_copy::EXAMPLES, allow_negative_numbers = true)]
    ZeroCopy(zero_copy::Args),
    /// Capture small kernels as a graph, and compare its replay with launching them
    #[command(after_help = graphs::EXAMPLES, allow_negative_numbers = true)]
    Graphs(graphs::Args),
    /// Multiply random matrices or .npy files, and compare with the CPU
    #[command(after_help = matmul::EXAMPLES, allow_negative_numbers = true)]
    Matmul(matmul::Args),
    /// Check and time the calls between ranks, under a launcher or on threads
    #[command(after_help = collectives::EXAMPLES, allow_negative_numbers = true)]
    Collectives(collectives::Args),
    /// Measure Cuprum against the driver, cuBLAS and other array libraries
    #[command(after_help = bench::EXAMPLES)]
    Bench(bench::Args),
    /// Measure the error of f32 matrix products or of FFTs, beside cuBLAS's or cuFFT's
    #[command(after_help = accuracy::EXAMPLES, allow_negative_numbers = true)]
    Accuracy(accuracy::Args),
    /// List the devices and their properties
    Devices(list_devices::Args),
    /// Say what is installed, and how to mend what is missing
    Doctor(doctor::Args),
    /// Print a shell's completion script
    #[command(after_help = completions::EXAMPLES)]
    Completions(completions::Args),
}

/// Parses a size or a count.
fn positive(text: &str) -> Result<usize, String> {
    text.parse().map(NonZeroUsize::get).map_err(|cause| match cause.kind() {
        IntErrorKind::PosOverflow => "it is too large".into(),
        _ => "expected a whole number of at least 1".into(),
    })
}

/// Prints help as it is, and a mistake in the arguments as one line.
fn explain(problem: &clap::Error) -> ExitCode {
    if !problem.use_stderr()
        || problem.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
    {
        // The reader may have gone, and that is no error.
        let _ = problem.print();
    } else {
        let text = problem.to_string();
        let is_cause = |part: &&str| !part.starts_with("Usage:") && !part.starts_with("For more");
        let one_line = |part: &str| part.split_whitespace().collect::<Vec<_>>().join(" ");
        let parts: Vec<_> = text.split("\n\n").take_while(is_cause).map(one_line).collect();
        output::remark(format!("{} (see --help)", parts.join("; ")));
    }
    ExitCode::from(if problem.use_stderr() { ERROR } else { 0 })
}

fn main() -> ExitCode {
    let outcome = match &Cli::try_parse().map(|cli| cli.command) {
        Err(problem) => return explain(problem),
        Ok(Command::ZeroCopy(args)) => zero_copy::run(args),
        Ok(Command::Graphs(args)) => graphs::run(args),
        Ok(Command::Matmul(args)) => matmul::run(args),
        Ok(Command::Collectives(args)) => collectives::run(args),
        Ok(Command::Bench(args)) => bench::run(args),
        Ok(Command::Accuracy(args)) => accuracy::run(args),
        Ok(Command::Devices(args)) => list_devices::run(args).map(|()| Validation::Passed),
        Ok(Command::Doctor(args)) => doctor::run(args),
        Ok(Command::Completions(args)) => completions::run(args).map(|()| Validation::Passed),
    };
    match outcome {
        Ok(Validation::Passed) => ExitCode::SUCCESS,
        Ok(Validation::Failed) => ExitCode::from(FAILED),
        Err(cause) => {
            output::remark(format!("error: {cause:#}"));
            ExitCode::from(ERROR)
        }
    }
}

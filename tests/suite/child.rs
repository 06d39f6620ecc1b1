//! Running a test in a process of its own: for faults, measurements and other drivers.

use std::io::Write;
use std::process::Command;

const CASE: &str = "CUPRUM_TEST_CASE";

/// Runs the calling test again in a child process that `prepare` sets up, and `body` only there. A
/// test may call this several times, each with another `case`.
///
/// Returns what the child printed; in a child, `None`.
pub fn in_child(
    case: &str,
    prepare: impl FnOnce(&mut Command),
    body: impl FnOnce(),
) -> Option<String> {
    if let Ok(chosen) = std::env::var(CASE) {
        if chosen == case {
            body();
            println!("{CASE} passed");
        }
        return None;
    }
    let thread = std::thread::current();
    let test = thread.name().expect("the harness names a thread after its test");
    let mut command = Command::new(std::env::current_exe().unwrap());
    prepare(command.args([test, "--exact", "--include-ignored", "--nocapture"]).env(CASE, case));
    let output = command.output().unwrap();
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(
        output.status.success() && stdout.contains(&format!("{CASE} passed")),
        "the child for {case} ended with {}\n{stdout}\n{stderr}",
        output.status
    );
    for skipped in stderr.lines().filter(|line| line.starts_with("SKIPPED")) {
        // The harness would swallow `eprintln!`.
        writeln!(std::io::stderr().lock(), "{skipped}").unwrap();
    }
    Some([stdout, stderr].concat())
}

/// [`in_child`] with these variables, for settings that are read once.
pub fn with_variables(variables: &[(&str, &str)], body: impl FnOnce()) -> Option<String> {
    in_child("this test", |command| _ = command.envs(variables.iter().copied()), body)
}

/// Runs `body` in a child process like this one.
pub fn alone(body: impl FnOnce()) {
    with_variables(&[], body);
}

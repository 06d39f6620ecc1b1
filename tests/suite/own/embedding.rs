//! What the kernels add to a program's size.

use cuprum_archive::Archive;

/// This program names its own archive in every kernel's descriptor, in `include_kernels!` and below.
#[test]
fn a_program_holds_each_archive_once() {
    let own: &[u8] = include_bytes!(env!("CUPRUM_KERNEL_ARCHIVE"));
    let program = std::fs::read(std::env::current_exe().unwrap()).unwrap();
    // An archive runs from its magic bytes to the next zero.
    let archives: Vec<_> = program
        .split_inclusive(|&byte| byte == 0)
        .filter_map(|run| Some(&run[run.windows(8).position(|start| start == &own[..8])?..]))
        .filter(|bytes| Archive::parse(bytes).is_ok())
        .collect();

    assert!(archives.contains(&own), "the suite's archive was not found");
    assert!(archives.iter().any(|&other| other != own), "the built-in archives were not found");
    for archive in &archives {
        let copies = archives.iter().filter(|&other| other == archive).count();
        assert_eq!(copies, 1, "{:?}", Archive::parse(archive));
    }
}

//! Output files: nothing is lost, and nothing is left behind.
#![cfg(unix)]

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use crate::support::{Folder, Run};

#[test]
fn standard_output_is_written_where_it_stands() {
    for (line, written) in [
        ("graphs --iters 1 --device cpu --dot /dev/stdout", &b"digraph"[..]),
        ("matmul -n 2 --device cpu --out /dev/fd/1", b"\x93NUMPY"),
    ] {
        for (append, kept) in [(true, &b"earlier\n"[..]), (false, b"")] {
            let folder = Folder::new();
            fs::write(folder.path("log"), kept).unwrap();
            let log = File::options().write(true).append(append).open(folder.path("log")).unwrap();
            Run::of(folder.command(line).stdout(log)).prints(&[]);
            let log = fs::read(folder.path("log")).unwrap();
            let text = String::from_utf8_lossy(&log);
            assert!(log.starts_with(&[kept, written].concat()), "{text}");
            assert!(text.contains("Device: cpu") && text.ends_with("PASSED\n"), "{text}");
            assert_eq!(folder.names(), ["log"]);
        }
    }
}

#[test]
fn a_link_to_a_file_that_is_still_to_come_stays_a_link() {
    let folder = Folder::new();
    std::os::unix::fs::symlink("real.dot", folder.path("link.dot")).unwrap();
    folder.run("graphs --iters 1 --device cpu --dot link.dot").prints(&[]);
    assert!(folder.path("link.dot").is_symlink() && folder.read("real.dot").contains("digraph"));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it watches the program through /proc")]
fn an_interrupted_save_leaves_no_draft() {
    const SIDE: usize = 3000;
    let folder = Folder::new();
    folder.npy("a.npy", "<f8", &format!("({SIDE}, 1)"), &[1f64.to_le_bytes(); SIDE]);
    folder.npy("b.npy", "<f8", &format!("(1, {SIDE})"), &[1f64.to_le_bytes(); SIDE]);
    fs::create_dir(folder.path("out")).unwrap();
    let out = folder.path("out").canonicalize().unwrap();
    let line = "matmul --a a.npy --b b.npy --out out/c.npy --device cpu";
    let mut child = folder.command(line).stdout(Stdio::null()).spawn().unwrap();

    let descriptors = format!("/proc/{}/fd", child.id());
    let is_saving = || {
        fs::read_dir(&descriptors).into_iter().flatten().flatten().any(|open| {
            fs::read_link(open.path()).is_ok_and(|file| file.starts_with(&out))
                && fs::metadata(open.path()).is_ok_and(|file| file.len() > 0)
        })
    };
    while child.try_wait().unwrap().is_none() {
        if is_saving() {
            // SAFETY: the child has not been reaped, so the number is still its own.
            unsafe { libc::kill(child.id() as i32, libc::SIGINT) };
            break;
        }
    }
    // On a busy machine the program may finish before the signal.
    let status = child.wait().unwrap();
    assert!(status.signal() == Some(libc::SIGINT) || status.success(), "{status}");
    let left: Vec<_> = out.read_dir().unwrap().map(|it| it.unwrap().file_name()).collect();
    assert_eq!(left, ["c.npy"]);
    assert!(out.join("c.npy").metadata().unwrap().len() > (8 * SIDE * SIDE) as u64);
}

#[test]
#[cfg(target_os = "linux")]
fn the_librarys_draft_has_no_name_for_a_kill_to_leave() {
    use std::io::Write;
    use std::os::unix::fs::OpenOptionsExt;

    let folder = Folder::new();
    let unnamed = File::options().write(true).custom_flags(libc::O_TMPFILE).open(folder.path(""));
    let mut output = cuprum::__OutputFile::create(&folder.path("c")).unwrap();
    output.write_all(b"whole").unwrap();
    // A file system without unnamed files gets a hidden one.
    assert_eq!(folder.names().len(), usize::from(unnamed.is_err()));
    output.finish().unwrap();
    assert_eq!((folder.names(), &*folder.read("c")), (vec!["c".into()], "whole"));
}

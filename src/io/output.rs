//! Output files that are replaced whole or not at all.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// As many symbolic links as Linux follows.
const MOST_LINKS: usize = 40;

/// A draft that takes its file's name only when it is finished. A pipe, a device or an open
/// descriptor such as `/dev/stdout` cannot be replaced, and is written directly.
#[derive(Debug)]
pub struct OutputFile {
    file: File,
    /// The file that the draft will become.
    target: Option<PathBuf>,
    /// The draft's own name. Where the system allows it has none, so that a process which is
    /// killed leaves nothing behind.
    draft: Option<PathBuf>,
}

impl OutputFile {
    /// Fails at once if `path` cannot be written.
    pub fn create(path: &Path) -> io::Result<Self> {
        let direct = |file| Self { file, target: None, draft: None };
        let target = follow_links(path);
        if is_descriptor(&target) {
            return open_descriptor(&target).map(direct);
        }
        // Opening what is there refuses a folder or a read-only file, which renaming would replace.
        let file = match OpenOptions::new().write(true).open(path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Self::draft_of(target),
            opened => opened?,
        };
        if !is_regular(&file)? {
            return Ok(direct(file));
        }
        // A private file stays private.
        let output = Self::draft_of(target)?;
        output.file.set_permissions(file.metadata()?.permissions())?;
        Ok(output)
    }

    fn draft_of(target: PathBuf) -> io::Result<Self> {
        // `Path` overlooks a final `/` or `/.`, and the system does not.
        let text = target.as_os_str().as_encoded_bytes();
        if !target.file_name().is_some_and(|name| text.ends_with(name.as_encoded_bytes())) {
            return Err(io::Error::new(ErrorKind::IsADirectory, "it names a folder, not a file"));
        }
        let (file, draft) = match unnamed::create(folder_of(&target)) {
            Some(file) => (file, None),
            None => hidden_beside(&target, |name| File::create_new(name))
                .map(|(file, name)| (file, Some(name)))?,
        };
        Ok(Self { file, target: Some(target), draft })
    }

    /// Gives the draft its name. Dropping it instead leaves the folder as it was.
    pub fn finish(mut self) -> io::Result<()> {
        let Some(target) = &self.target else { return Ok(()) };
        // Some file systems report a full disk no earlier than this.
        self.file.sync_data()?;
        let draft = match &self.draft {
            Some(draft) => draft,
            // Only renaming can replace a file, so the draft needs a name for that moment.
            None => self.draft.insert(hidden_beside(target, |to| unnamed::link(&self.file, to))?.1),
        };
        fs::rename(draft, target)?;
        self.draft = None;
        Ok(())
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Drop for OutputFile {
    fn drop(&mut self) {
        if let Some(draft) = &self.draft {
            // The error that led here is the one to report.
            let _ = fs::remove_file(draft);
        }
    }
}

#[cfg(not(windows))]
fn is_regular(file: &File) -> io::Result<bool> {
    Ok(file.metadata()?.is_file())
}

/// Here `NUL` and the console have no metadata, and a pipe's calls it a file.
#[cfg(windows)]
fn is_regular(file: &File) -> io::Result<bool> {
    use std::os::windows::io::{AsRawHandle, RawHandle};

    #[link(name = "kernel32")]
    unsafe extern "system" {
        safe fn GetFileType(file: RawHandle) -> u32;
    }
    const FILE_TYPE_CHAR: u32 = 2;
    const FILE_TYPE_PIPE: u32 = 3;
    Ok(!matches!(GetFileType(file.as_raw_handle()), FILE_TYPE_CHAR | FILE_TYPE_PIPE))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Where `path` leads, so that a symbolic link stays one. It stops at a descriptor, whose link
/// leads to a file that is already open.
fn follow_links(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        match fs::read_link(&path) {
            Ok(next) if !is_descriptor(&path) => path = folder_of(&path).join(next),
            _ => break,
        }
    }
    path
}

fn is_descriptor(path: &Path) -> bool {
    fs::canonicalize(folder_of(path)).is_ok_and(|folder| {
        ["/dev/fd", "/proc/self/fd"]
            .into_iter()
            .any(|descriptors| fs::canonicalize(descriptors).is_ok_and(|it| it == folder))
    })
}

fn open_descriptor(path: &Path) -> io::Result<File> {
    // Opened anew, these two would get a position of their own, and later prints would overwrite ours.
    #[cfg(unix)]
    {
        use std::os::fd::AsFd;
        if path.ends_with("1") {
            io::stdout().flush()?;
            return io::stdout().as_fd().try_clone_to_owned().map(File::from);
        } else if path.ends_with("2") {
            return io::stderr().as_fd().try_clone_to_owned().map(File::from);
        }
    }
    OpenOptions::new().append(true).open(path)
}

/// Calls `create` with hidden names in `target`'s folder, until one is free.
fn hidden_beside<T>(
    target: &Path,
    create: impl Fn(&Path) -> io::Result<T>,
) -> io::Result<(T, PathBuf)> {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    loop {
        let name = format!(".cuprum-{}-{}.tmp", std::process::id(), COUNT.fetch_add(1, Relaxed));
        let name = target.with_file_name(name);
        match create(&name) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
            created => return Ok((created?, name)),
        }
    }
}

/// Files with no name: `O_TMPFILE`, which most local file systems have.
#[cfg(target_os = "linux")]
mod unnamed {
    use std::ffi::CString;
    use std::fs::{File, OpenOptions};
    use std::io;
    use std::os::fd::AsRawFd;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::OpenOptionsExt;
    use std::path::Path;

    use libc::{AT_FDCWD, AT_SYMLINK_FOLLOW, O_TMPFILE};

    fn proc_path(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }

    pub fn create(folder: &Path) -> Option<File> {
        let file = OpenOptions::new().write(true).custom_flags(O_TMPFILE).open(folder).ok()?;
        // Without /proc it could never be given a name.
        Path::new(&proc_path(&file)).exists().then_some(file)
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        let (from, to) =
            (CString::new(proc_path(file))?, CString::new(name.as_os_str().as_bytes())?);
        // SAFETY: both strings outlive the call.
        let status = unsafe {
            libc::linkat(AT_FDCWD, from.as_ptr(), AT_FDCWD, to.as_ptr(), AT_SYMLINK_FOLLOW)
        };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    pub fn create(_: &Path) -> Option<File> {
        None
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

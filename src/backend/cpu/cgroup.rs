//! A container's memory limits, from Linux's control groups (cgroups) v1 and v2.

use std::fs;
use std::path::{Path, PathBuf};

/// The files, and the fields of `memory.stat`, that a version of cgroups has.
struct Names {
    limit: &'static str,
    usage: &'static str,
    /// What the usage includes, and the system gives up before it kills.
    reclaimable: &'static [&'static str],
}

const V1: Names = Names {
    limit: "memory.limit_in_bytes",
    usage: "memory.usage_in_bytes",
    reclaimable: &["total_active_file", "total_inactive_file"],
};

const V2: Names = Names {
    limit: "memory.max",
    usage: "memory.current",
    reclaimable: &["active_file", "inactive_file", "slab_reclaimable"],
};

/// One of the cgroups whose limits bind this process.
pub struct Cgroup {
    folder: PathBuf,
    names: &'static Names,
}

/// The number after `name`, in text with a name and a number on each line.
pub fn field(text: &str, name: &str) -> Option<u64> {
    text.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        (words.next()? == name).then(|| words.next()?.parse().ok())?
    })
}

impl Cgroup {
    /// The process's own cgroup and all that it can see above it, in the file tree at `root`.
    pub fn all(root: &Path) -> Vec<Self> {
        let read = |name| fs::read_to_string(root.join(name)).unwrap_or_default();
        let (memberships, mounts) = (read("proc/self/cgroup"), read("proc/self/mountinfo"));
        let chains = mounts.lines().filter_map(|mount| Self::chain(root, mount, &memberships));
        chains.flatten().collect()
    }

    /// The cgroups from the process's own up to the top of one line of `mountinfo`.
    fn chain(root: &Path, mount: &str, memberships: &str) -> Option<Vec<Self>> {
        let lists_memory = |list: &str| list.split(',').any(|name| name == "memory");
        let (place, kind) = mount.split_once(" - ")?;
        let (names, is_v2) = match kind.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup2", ..] => (&V2, true),
            ["cgroup", _, options] if lists_memory(options) => (&V1, false),
            _ => return None,
        };
        let own = memberships.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            if is_v2 { controllers.is_empty() } else { lists_memory(controllers) }.then_some(path)
        })?;
        // systemd's names hold backslashes, which `mountinfo` escapes, as it does spaces.
        let unescape = |path: &str| path.replace("\\040", " ").replace("\\134", "\\");
        let mut paths = place.split(' ').skip(3).map(unescape);
        let (top, mount_point) = (paths.next()?, paths.next()?);
        // A container's mount often starts at the container's own cgroup.
        let below_top = Path::new(own).strip_prefix(top).ok()?;
        let mount_point = root.join(mount_point.trim_start_matches('/'));
        Some(below_top.ancestors().map(|it| Self { folder: mount_point.join(it), names }).collect())
    }

    /// The bytes left and the limit, if there is a limit below `ceiling`.
    pub fn free_and_limit(&self, ceiling: u64) -> Option<(u64, u64)> {
        let read = |name| fs::read_to_string(self.folder.join(name)).ok();
        let number = |name| read(name)?.trim().parse::<u64>().ok();
        // For no limit, v2 says `max` and v1 a huge number.
        let own_limit = number(self.names.limit)?;
        let stat = read("memory.stat").unwrap_or_default();
        // v1 also tells of the limits above the mount.
        let limit = own_limit.min(field(&stat, "hierarchical_memory_limit").unwrap_or(u64::MAX));
        let reclaimable = self.names.reclaimable.iter().filter_map(|name| field(&stat, name)).sum();
        let used = number(self.names.usage).unwrap_or(0).saturating_sub(reclaimable);
        (limit < ceiling).then(|| (limit.saturating_sub(used), limit))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What the cgroups of a sample file tree say, innermost first, on a machine of 10,000 bytes.
    fn limits(files: &[(&str, &str)]) -> Vec<(u64, u64)> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        Cgroup::all(root.path()).iter().filter_map(|it| it.free_and_limit(10_000)).collect()
    }

    #[test]
    fn v2_has_a_limit_at_each_level_and_cache_is_free() {
        let found = limits(&[
            ("proc/self/cgroup", "0::/pod/job/step\n"),
            ("proc/self/mountinfo", "30 23 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n"),
            ("cg/pod/job/step/memory.max", "max\n"),
            ("cg/pod/job/memory.max", "1000\n"),
            ("cg/pod/job/memory.current", "900\n"),
            ("cg/pod/job/memory.stat", "file 700\nshmem 200\ninactive_file 300\nactive_file 200\n"),
            ("cg/pod/memory.max", "2000\n"),
            ("cg/pod/memory.current", "2100\n"),
        ]);
        assert_eq!(found, [(600, 1000), (0, 2000)]);
    }

    #[test]
    fn v1_is_found_where_the_mount_starts_at_the_container() {
        let mounts = "1 0 0:1 /a\\134x2db /cg/cpu rw - cgroup cgroup rw,cpu\n\
                      2 0 0:2 /a\\134x2db /cg/memory rw - cgroup cgroup rw,memory\n\
                      3 0 0:3 / /cg/unified rw - cgroup2 cgroup2 rw\n";
        let found = limits(&[
            ("proc/self/cgroup", "5:cpu:/other\n4:memory:/a\\x2db/job\n0::/\n"),
            ("proc/self/mountinfo", mounts),
            ("cg/memory/job/memory.limit_in_bytes", "9223372036854771712\n"),
            ("cg/memory/memory.limit_in_bytes", "9223372036854771712\n"),
            ("cg/memory/memory.usage_in_bytes", "800\n"),
            ("cg/memory/memory.stat", "hierarchical_memory_limit 1000\ntotal_inactive_file 50\n"),
        ]);
        assert_eq!(found, [(250, 1000)]);
    }

    #[test]
    fn missing_or_foreign_files_set_no_limit() {
        assert_eq!(limits(&[]), []);
        let found = limits(&[
            ("proc/self/cgroup", "garbage\n0::/mine\n"),
            ("proc/self/mountinfo", "garbage\n1 0 0:1 /theirs /cg rw - cgroup2 cgroup2 rw\n"),
            ("cg/memory.max", "1000\n"),
        ]);
        assert_eq!(found, []);
    }
}

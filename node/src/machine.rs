//! What the machine, or the container, has room for.

use std::path::{Path, PathBuf};

const MIB: u64 = 1 << 20;
/// The node itself and its idle browsers.
const BASE_BYTES: u64 = 500 * MIB;
/// A light page takes a tenth of this, and a heavy one twice as much.
const SLOT_BYTES: u64 = 300 * MIB;
/// Browsers keep their profiles, caches and downloads in the temporary folder.
const MIN_FREE_DISK_BYTES: u64 = 128 * MIB;

/// For each version of cgroups: where it is mounted, its controller, the files for a limit and for what is used, and
/// the name of the cache that the kernel would give back first.
const CGROUPS: [[&str; 5]; 2] = [
    ["sys/fs/cgroup", "", "memory.max", "memory.current", "inactive_file"],
    ["sys/fs/cgroup/memory", "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"],
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Memory {
    total: u64,
    free: u64,
}

fn read(path: PathBuf) -> String {
    std::fs::read_to_string(path).unwrap_or_default()
}

/// From lines such as `MemTotal: 1 kB` or `inactive_file 1`.
fn figure(text: &str, name: &str) -> Option<u64> {
    text.lines()
        .map(str::split_whitespace)
        .find_map(|mut words| (words.next()? == name).then(|| words.next()?.parse().ok())?)
}

/// The tightest of the machine and each cgroup that the process is in. Only Linux tells.
fn memory(root: &Path) -> Option<Memory> {
    let (info, own) = (read(root.join("proc/meminfo")), read(root.join("proc/self/cgroup")));
    let mut memory = Memory { total: figure(&info, "MemTotal:")? << 10, free: figure(&info, "MemAvailable:")? << 10 };
    for [mount, controller, limit, used, cache] in CGROUPS {
        let mut places = own.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
        let Some((_, place)) = places.find(|(names, _)| names.split(',').any(|name| name == controller)) else {
            continue;
        };
        for group in Path::new(place.trim_start_matches('/')).ancestors().map(|group| root.join(mount).join(group)) {
            let number = |name| read(group.join(name)).trim().parse::<u64>().ok();
            if let Some((limit, used)) = number(limit).zip(number(used)) {
                let held = used.saturating_sub(figure(&read(group.join("memory.stat")), cache).unwrap_or(0));
                memory = Memory { total: memory.total.min(limit), free: memory.free.min(limit.saturating_sub(held)) };
            }
        }
    }
    Some(memory)
}

/// Two for each core, since a run waits for frames about as long as it works, and no more than memory holds.
fn slots_for(cores: usize, memory: Option<Memory>) -> u32 {
    let by_memory = memory.map_or(u64::MAX, |memory| memory.total.saturating_sub(BASE_BYTES) / SLOT_BYTES);
    (cores as u64 * 2).min(by_memory).max(1) as u32
}

/// The standard library's count of cores heeds cgroup quotas and affinity.
pub fn default_slots() -> u32 {
    slots_for(std::thread::available_parallelism().map_or(1, usize::from), memory(Path::new("/")))
}

/// Why the node should take no run now. Empty if it may. Pressure that has begun ends only with a quarter to spare.
pub fn pressure(min_free_mib: Option<u64>, was_pressed: bool) -> &'static str {
    let is_short = |free: u64, least: u64| free < least.saturating_add(if was_pressed { least / 4 } else { 0 });
    let least =
        |memory: Memory| min_free_mib.map_or((memory.total / 10).min(1024 * MIB), |mib| mib.saturating_mul(MIB));
    let disk = rustix::fs::statvfs(std::env::temp_dir()).ok().filter(|disk| disk.f_blocks > 0);
    match memory(Path::new("/")) {
        Some(memory) if is_short(memory.free, least(memory)) => "short of memory",
        _ if disk.is_some_and(|disk| is_short(disk.f_bavail * disk.f_frsize, MIN_FREE_DISK_BYTES)) => "short of disk",
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn machine(files: &[(&str, String)]) -> Option<Memory> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in
            [("proc/meminfo", "MemTotal: 16777216 kB\nMemAvailable: 8388608 kB".to_owned())].iter().chain(files)
        {
            std::fs::create_dir_all(root.path().join(name).parent().unwrap()).unwrap();
            std::fs::write(root.path().join(name), text).unwrap();
        }
        memory(root.path())
    }

    #[test]
    fn the_tightest_cgroup_bounds_memory_and_slots() {
        let mib = |count: u64| format!("{}\n", count * MIB);
        let nested = machine(&[
            ("proc/self/cgroup", "0::/pod/node\n".into()),
            ("sys/fs/cgroup/pod/node/memory.max", "max\n".into()),
            ("sys/fs/cgroup/pod/node/memory.current", mib(100)),
            ("sys/fs/cgroup/pod/memory.max", mib(2000)),
            ("sys/fs/cgroup/pod/memory.current", mib(1500)),
            ("sys/fs/cgroup/pod/memory.stat", format!("active_file 1\ninactive_file {}", mib(300))),
        ]);
        assert_eq!(nested, Some(Memory { total: 2000 * MIB, free: 800 * MIB }));
        // A container sees its own group at the root of the mount, under the host's name for it.
        let older = machine(&[
            ("proc/self/cgroup", "4:cpu,cpuacct:/other\n3:memory:/docker/abc\n".into()),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", mib(512)),
            ("sys/fs/cgroup/memory/memory.usage_in_bytes", mib(12)),
        ]);
        assert_eq!(older, Some(Memory { total: 512 * MIB, free: 500 * MIB }));
        assert_eq!([nested, older, machine(&[]), None].map(|memory| slots_for(8, memory)), [5, 1, 16, 16]);
    }
}

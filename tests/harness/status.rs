//! Probes, metrics and processes, as an operator sees them.

use super::{Farm, Process, http};

/// The status and the body.
pub fn http_get(server: &str, path: &str) -> (u16, String) {
    let answer = http(&format!("http://{}", server.trim_start_matches("http://")), &format!("GET {path}"), &[], "");
    (answer.status, answer.body)
}

impl Farm {
    /// The sum of the series whose lines start with `paddock_` and then `start`.
    #[track_caller]
    pub fn metric(&self, start: &str) -> f64 {
        let text = http_get(&self.server, "/metrics").1;
        let series: Vec<&str> = text.lines().filter(|line| line.starts_with(&format!("paddock_{start}"))).collect();
        assert!(!series.is_empty(), "no {start} in {text}");
        series.iter().map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }
}

/// A figure of `/proc/PROCESS/FILE`, such as `VmRSS:` of `status`, in MiB.
pub fn mebibytes(process: u32, file: &str, name: &str) -> f64 {
    let text = std::fs::read_to_string(format!("/proc/{process}/{file}")).unwrap_or_default();
    let line = text.lines().find_map(|line| line.strip_prefix(name));
    line.map_or(0.0, |line| line.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0)
}

impl Process {
    pub fn descriptors(&self) -> usize {
        std::fs::read_dir(format!("/proc/{}/fd", self.id())).unwrap().count()
    }
}

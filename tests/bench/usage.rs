//! What a process has used, from Linux's `/proc`.

fn proc(pid: u32, file: &str) -> String {
    std::fs::read_to_string(format!("/proc/{pid}/{file}")).expect("this benchmark needs Linux's /proc")
}

/// The sum of the first `count` times in `stat`, which Linux reports in hundredths.
fn seconds_in(stat: &str, count: usize) -> f64 {
    let times = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(count);
    times.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / 100.0
}

/// User and system time.
pub fn cpu_seconds(pid: u32) -> f64 {
    seconds_in(&proc(pid, "stat"), 2)
}

/// A process that has just ended counts with its parent.
pub fn cpu_seconds_with_ended_children(pid: u32) -> f64 {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).map_or(0.0, |stat| seconds_in(&stat, 4))
}

pub fn peak_mb(pid: u32) -> f64 {
    megabytes(pid, "VmHWM:")
}

pub fn resident_mb(pid: u32) -> f64 {
    megabytes(pid, "VmRSS:")
}

fn megabytes(pid: u32, field: &str) -> f64 {
    proc(pid, "status").split_once(field).unwrap().1.split_whitespace().next().unwrap().parse::<f64>().unwrap() * 1024.0
        / 1e6
}

/// The share of one core that it uses over this long.
pub async fn idle_percent(pid: u32, watched: std::time::Duration) -> f64 {
    let before = cpu_seconds(pid);
    tokio::time::sleep(watched).await;
    100.0 * (cpu_seconds(pid) - before) / watched.as_secs_f64()
}

pub fn descriptors(pid: u32) -> f64 {
    std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count() as f64
}

/// The files right in `dir`.
pub fn disk_mb(dir: &std::path::Path) -> f64 {
    let sizes = std::fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().metadata().unwrap().len());
    sizes.sum::<u64>() as f64 / 1e6
}

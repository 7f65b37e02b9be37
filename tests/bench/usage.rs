//! What a process has used, from Linux's `/proc`.

fn proc(pid: u32, file: &str) -> String {
    std::fs::read_to_string(format!("/proc/{pid}/{file}")).expect("this benchmark needs Linux's /proc")
}

/// User and system time. Linux reports it in hundredths.
pub fn cpu_seconds(pid: u32) -> f64 {
    let stat = proc(pid, "stat");
    stat.rsplit_once(") ")
        .unwrap()
        .1
        .split(' ')
        .skip(11)
        .take(2)
        .map(|ticks| ticks.parse::<f64>().unwrap())
        .sum::<f64>()
        / 100.0
}

pub fn peak_mb(pid: u32) -> f64 {
    proc(pid, "status").split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse::<f64>().unwrap()
        * 1024.0
        / 1e6
}

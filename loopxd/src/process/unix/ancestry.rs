//! Who is whose parent, from Linux's `/proc`. Elsewhere nobody is known to have one.

use std::{fs, sync::atomic::Ordering};

fn parent(pid: i32) -> Option<i32> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The process's name comes before, in parentheses, and may hold anything.
    let fields = stat.rsplit(|&byte| byte == b')').next()?;
    std::str::from_utf8(fields).ok()?.split_whitespace().nth(1)?.parse().ok()
}

fn own_pid() -> i32 {
    std::process::id().cast_signed()
}

pub(super) fn own_children() -> impl Iterator<Item = i32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(|&pid| parent(pid) == Some(own_pid()))
}

/// Guards adopt orphans, so a double fork does not hide a descendant. Nor does connecting and then exiting.
pub(crate) fn started_by_daemon(pid: i32) -> bool {
    if super::RUNNING.load(Ordering::Relaxed) == 0 || pid <= 0 || !cfg!(target_os = "linux") {
        return false;
    }
    // An ancestor that exits during the walk cuts it short, so one that does not reach the top is made again.
    for _ in 0..3 {
        let Some(first) = parent(pid) else { return true };
        match std::iter::successors(Some(first), |&pid| parent(pid)).find(|&pid| pid <= 1 || pid == own_pid()) {
            Some(top) => return top == own_pid(),
            None => continue,
        }
    }
    false
}

//! Reads from `/proc` how much processor time a server has used.

use std::{
    fs,
    process::Command,
    thread::sleep,
    time::{Duration, Instant},
};

use xtask::Outcome;

/// The unit of the times in `/proc/PID/stat`, which Linux keeps at a hundredth of a second.
const TICK: Duration = Duration::from_millis(10);

/// The processor time of a process and its children, in user and kernel mode, since it started.
pub(super) fn used_by(pid: u32) -> Outcome<Duration> {
    // A child that ends moves its time to its parent. If that happens while we look, it would count twice or not at all.
    loop {
        let children = children_of(pid)?;
        let own = own_and_ended_children(pid)?;
        let living: Option<Duration> = children.iter().map(|&child| single_thread(child)).sum();
        if let Some(living) = living {
            return Ok(own + living);
        }
        if children_of(pid)? == children {
            return Err("this kernel has no /proc/PID/schedstat".into());
        }
    }
}

/// Waits until these processes have nearly stopped working, for at most two seconds.
pub(super) fn wait_until_idle(pids: &[u32]) -> Outcome {
    let used = || pids.iter().map(|&pid| used_by(pid)).sum::<Outcome<Duration>>();
    let began = Instant::now();
    let mut before = used()?;
    while began.elapsed() < Duration::from_secs(2) {
        sleep(Duration::from_millis(50));
        let now = used()?;
        if now.saturating_sub(before) < TICK {
            break;
        }
        before = now;
    }
    Ok(())
}

pub(super) fn children_of(pid: u32) -> Outcome<Vec<u32>> {
    // The exit code is not checked, because pgrep fails when there are none.
    let output = Command::new("pgrep").args(["-P", &pid.to_string()]).output()?;
    let listed = String::from_utf8(output.stdout)?;
    Ok(listed.lines().map(str::parse).collect::<Result<_, _>>()?)
}

fn own_and_ended_children(pid: u32) -> Outcome<Duration> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let (_, after_name) = stat.rsplit_once(") ").ok_or("a process has no name")?;
    let mut ticks = 0;
    // These are utime, stime, cutime and cstime.
    for field in after_name.split(' ').skip(11).take(4) {
        ticks += field.parse::<u32>()?;
    }
    Ok(TICK * ticks)
}

/// The time of a child such as PostgreSQL's, to the nanosecond. Ticks are too coarse for many that each do little.
fn single_thread(pid: u32) -> Option<Duration> {
    let schedstat = fs::read_to_string(format!("/proc/{pid}/schedstat")).ok()?;
    let nanoseconds = schedstat.split(' ').next()?.parse().ok()?;
    Some(Duration::from_nanos(nanoseconds))
}

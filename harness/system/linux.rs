//! What only Linux offers.

use rustix::process::{Pid, Signal, WaitOptions, getegid, geteuid, getpid, kill_process, set_child_subreaper, waitpid};
use rustix::thread::{UnshareFlags, unshare_unsafe};
use std::os::fd::AsRawFd;
use std::{fs, io};

#[allow(unsafe_code)]
pub fn enter_namespace() -> io::Result<()> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    // SAFETY: only `FILES` makes this call unsafe, and it is not among the flags.
    unsafe { unshare_unsafe(UnshareFlags::NEWUSER | UnshareFlags::NEWNET) }?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    raise_loopback()
}

/// It allocates nothing, so a process may call it between `fork` and `exec`.
#[allow(unsafe_code)]
pub fn raise_loopback() -> io::Result<()> {
    let socket = std::os::unix::net::UnixDatagram::unbound()?;
    let mut name = [0; libc::IFNAMSIZ];
    name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
    let request = libc::ifreq {
        ifr_name: name,
        ifr_ifru: libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as libc::c_short },
    };
    // SAFETY: the socket is open, and this request reads only the name and flags of the `ifreq`, which outlives the call.
    match unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

pub fn adopt_orphans() -> io::Result<()> {
    Ok(set_child_subreaper(Some(getpid()))?)
}

fn children() -> Vec<Pid> {
    let own = getpid().as_raw_nonzero().to_string();
    let child = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        // The name in parentheses may hold anything. The state and the parent's id follow it.
        let stat = fs::read(entry.path().join("stat")).ok()?;
        (String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(1)? == own).then_some(pid)
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child).collect()
}

pub fn end_marked(first: u32, mark: &str) {
    let ids = || {
        fs::read_dir("/proc")
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| entry.file_name().to_str()?.parse::<i32>().ok())
    };
    let last = fs::read_to_string("/proc/sys/kernel/ns_last_pid").ok().and_then(|last| last.trim().parse::<i32>().ok());
    // Only a process that started after the hook can be its descendant, unless the ids have wrapped around.
    let oldest = i32::try_from(first).ok().filter(|first| last >= Some(*first)).unwrap_or(0);
    let is_marked = |id: &i32| {
        fs::read(format!("/proc/{id}/environ"))
            .is_ok_and(|all| all.split(|byte| *byte == 0).any(|one| one == mark.as_bytes()))
    };
    // One may start another before it is ended.
    for _ in 0..100 {
        let marked = ids().filter(|id| *id > oldest).filter(is_marked).filter_map(Pid::from_raw);
        if marked.filter(|pid| kill_process(*pid, Signal::KILL).is_ok()).count() == 0 {
            return;
        }
    }
}

pub fn end_children() {
    // Each one that ends hands its own children to this process.
    loop {
        let killed: Vec<Pid> = children().into_iter().filter(|pid| kill_process(*pid, Signal::KILL).is_ok()).collect();
        if killed.into_iter().filter(|pid| waitpid(Some(*pid), WaitOptions::empty()).is_ok()).count() == 0 {
            return;
        }
    }
}

pub fn end_with_parent() -> io::Result<()> {
    Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)
}

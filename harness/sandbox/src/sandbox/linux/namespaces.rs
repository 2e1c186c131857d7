//! The namespaces of a sandbox. Their first process builds them and collects orphans, and the others join them.
//!
//! When that process ends, the kernel ends all the others.

use super::covers::{Covers, Right};
use super::mounts::{Mount, c_path};
use crate::copy::Recipe;
use crate::process::{Confined, Entry, Group, close_all_but_input};
use crate::sandbox::request::{Layout, Request};
use rustix::process::{getegid, geteuid};
use rustix::thread::{UnshareFlags, move_into_link_name_space};
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

const HARMLESS_DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];
/// Root needs no special right to change the kernel's settings through these.
const KERNEL_SETTINGS: [&str; 2] = ["/proc/sys", "/proc/sysrq-trigger"];

/// The file and the folder in the scratch folder that are mounted over the hidden ones.
const BLANK: &str = "blank";
const BLANK_FOLDER: &str = "blank-folder";

/// Open namespaces, in the order in which they have to be joined.
pub(super) type Handles = Arc<Vec<File>>;

#[derive(Debug)]
pub(super) struct Namespaces {
    /// A process cannot move to other process ids itself, so its keeper does that for it.
    of_keeper: Handles,
    of_process: Handles,
    root: File,
    first_process: Group,
}

/// It allocates nothing, so a process may call it between `fork` and `exec`.
pub(super) fn join(handles: &Handles) -> io::Result<()> {
    Ok(handles.iter().try_for_each(|handle| move_into_link_name_space(handle.as_fd(), None))?)
}

#[allow(unsafe_code)]
fn collect_orphans() -> ! {
    close_all_but_input();
    // SAFETY: these calls take only numbers. A process that ignores SIGCHLD has its children collected by the kernel.
    unsafe {
        libc::signal(libc::SIGCHLD, libc::SIG_IGN);
        loop {
            libc::pause();
        }
    }
}

fn steps_of_keeper(right: Right) -> Vec<Mount> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    match right {
        Right::Own => vec![Mount::Unshare(UnshareFlags::NEWPID)],
        Right::UserNamespace => vec![
            Mount::Unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWPID),
            Mount::Write(c"/proc/self/setgroups", "deny".to_owned()),
            Mount::Write(c"/proc/self/uid_map", format!("{user} {user} 1")),
            Mount::Write(c"/proc/self/gid_map", format!("{group} {group} 1")),
        ],
    }
}

/// Makes everything read-only, and gives the sandbox its own shared memory and terminals.
fn steps_to_lock(request: &Request<'_>) -> Vec<Mount> {
    let devices: Vec<PathBuf> =
        HARMLESS_DEVICES.iter().map(|name| Path::new("/dev").join(name)).filter(|path| path.exists()).collect();
    let mut used = request.folders.iter().map(PathBuf::as_path).chain([request.scratch.path()]);
    let memory =
        Some(Path::new("/dev/shm")).filter(|memory| memory.is_dir() && !used.any(|folder| folder.starts_with(memory)));
    let mut steps = Vec::from_iter(devices.iter().map(|path| Mount::Bind { from: c_path(path), to: c_path(path) }));
    steps.push(Mount::LockEverything);
    steps.extend(memory.map(|memory| Mount::Memory(c_path(memory))));
    steps.extend(devices.iter().map(|path| Mount::AllowDevices(c_path(path))));
    steps.push(Mount::AllowTerminals);
    steps
}

fn steps_of_first_process(request: &Request<'_>, covers: &Covers, stage: &Path) -> Vec<Mount> {
    let access = request.access;
    let mut flags = UnshareFlags::NEWNS | UnshareFlags::NEWIPC;
    flags.set(UnshareFlags::NEWNET, !access.network);
    let mut steps = vec![Mount::Unshare(flags), Mount::MakePrivate];
    steps.extend((!access.network).then_some(Mount::RaiseLoopback));
    steps.extend([Mount::Memory(c_path(stage)), Mount::ChangeTo(c_path(stage))]);
    steps.extend(covers.steps(if access.real_files { Vec::new() } else { steps_to_lock(request) }));
    steps
        .extend(request.mountable_copy().map(|own| Mount::BindTree { from: c_path(&own.copy), to: c_path(&own.real) }));
    // A host's own sandbox goes through the list of mounts, and fails on those that are hidden.
    steps.extend([Mount::DetachCurrent, Mount::ChangeTo(c_path("/")), Mount::Processes]);
    let blank = |path: &Path| request.scratch.path().join(if path.is_dir() { BLANK_FOLDER } else { BLANK });
    steps.extend(request.hidden_files.iter().map(|file| Mount::Bind { from: c_path(blank(file)), to: c_path(file) }));
    for path in KERNEL_SETTINGS.into_iter().filter(|path| geteuid().is_root() && Path::new(path).exists()) {
        steps.extend([Mount::Bind { from: c_path(path), to: c_path(path) }, Mount::ForbidWrites(c_path(path))]);
    }
    steps
}

impl Namespaces {
    /// Each copy is mounted at its folder's own path, so absolute paths lead into it too. It is an overlay where the
    /// system allows that. The `optional` folders get an overlay or nothing.
    pub(super) fn new(right: Right, request: &Request<'_>, optional: &[PathBuf]) -> io::Result<(Self, Layout)> {
        let (folders, mut covers) =
            (request.outermost_folders(), Covers::new(right, request.scratch.path().join("covers")));
        let optional: Vec<&PathBuf> = optional
            .iter()
            .filter(|optional| {
                optional.parent().is_some() && !folders.iter().any(|folder| optional.starts_with(folder))
            })
            .collect();
        optional.iter().try_for_each(|folder| covers.add_overlay(folder, true))?;
        let build = |mut covers: Covers| {
            for folder in request.own_folders().iter() {
                covers.add_folder(folder, folder);
            }
            Self::build(right, request, &covers)
        };
        let with_overlays = |mut covers: Covers| {
            folders.iter().try_for_each(|folder| covers.add_overlay(folder, false))?;
            build(covers)
        };
        let mut layout = Layout::default();
        let built = match folders.iter().all(|folder| covers.can_overlay(folder)).then(|| with_overlays(covers.clone()))
        {
            Some(built) if built.is_ok() || folders.is_empty() => built?,
            _ => {
                let lease = request.copies.take(Recipe::Exact(folders.clone()), None)?;
                for (folder, copy) in lease.places().iter() {
                    covers.add_folder(folder, copy);
                }
                layout.leases.push(lease);
                build(covers)?
            }
        };
        let identity = |path: &Path| path.metadata().map(|folder| (folder.dev(), folder.ino())).ok();
        let is_covered = |folder: &&PathBuf| identity(folder) != identity(&built.readable(folder));
        if let Some(bare) = folders.iter().find(|folder| !is_covered(folder)) {
            return Err(io::Error::other(format!("the copy of {} is not mounted at that path", bare.display())));
        }
        layout.places = folders.iter().chain(optional).filter(is_covered).map(|at| (at.clone(), at.clone())).collect();
        layout.installed = request.mountable_copy().cloned();
        let changeable = layout.installed.iter().filter(|own| folders.contains(&own.copy) || request.access.real_files);
        layout.places.extend(changeable.map(|own| (own.real.clone(), own.real.clone())));
        Ok((built, layout))
    }

    fn build(right: Right, request: &Request<'_>, covers: &Covers) -> io::Result<Self> {
        let (scratch, stage) = (request.scratch.path(), request.scratch.path().join("mounts"));
        fs::create_dir_all(&stage)?;
        if !request.hidden_files.is_empty() {
            File::create(scratch.join(BLANK))?;
            fs::create_dir_all(scratch.join(BLANK_FOLDER))?;
        }
        let (of_keeper, of_process) = (steps_of_keeper(right), steps_of_first_process(request, covers, &stage));
        let entry = Entry {
            of_keeper: Some(Box::new(move || of_keeper.iter().try_for_each(Mount::take))),
            of_process: Some(Box::new(move || of_process.iter().try_for_each(Mount::take).map(|()| collect_orphans()))),
            ..Entry::default()
        };
        // The process never gets as far as starting a program.
        let mut confined = Confined::under_a_keeper(Command::new("/bin/sh"), entry, scratch)?;
        confined.stdin(std::process::Stdio::null());
        let first = Group::start(confined)?;
        let open = |name: &str| File::open(format!("/proc/{}/{name}", first.id()));
        let handles = |names: &[(bool, &str)]| {
            let own = names.iter().filter(|(is_own, _)| *is_own);
            own.map(|(_, name)| open(name)).collect::<io::Result<_>>().map(Arc::new)
        };
        Ok(Self {
            of_keeper: handles(&[(right == Right::UserNamespace, "ns/user"), (true, "ns/pid")])?,
            of_process: handles(&[(true, "ns/mnt"), (true, "ns/ipc"), (!request.access.network, "ns/net")])?,
            root: open("root")?,
            first_process: first,
        })
    }

    /// The process that collects the orphans.
    pub(crate) fn first_process(&self) -> i32 {
        self.first_process.id()
    }

    /// Those that a keeper joins, and those that its process joins.
    pub(crate) fn handles(&self) -> (Handles, Handles) {
        (Arc::clone(&self.of_keeper), Arc::clone(&self.of_process))
    }

    pub(super) fn readable(&self, inside: &Path) -> PathBuf {
        PathBuf::from(format!("/proc/self/fd/{}", self.root.as_raw_fd()))
            .join(inside.strip_prefix("/").unwrap_or(inside))
    }
}

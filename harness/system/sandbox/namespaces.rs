//! A sandbox made of Linux namespaces. Open handles keep them alive, and each process joins them as it starts.

use super::copy::{Links, copy_folder};
use super::mounts::Step;
use super::request::{Request, Walls};
use crate::system::process::Group;
use rustix::process::{getegid, geteuid};
use rustix::thread::{UnshareFlags, move_into_link_name_space};
use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::net::TcpListener;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};

const HARMLESS_DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];

#[derive(Debug)]
pub(super) struct Namespaces {
    /// In the order in which they have to be joined.
    handles: Arc<Vec<File>>,
    root: File,
}

/// What gives the right to mount.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Right {
    /// The process has it already. Unlike a user namespace, this keeps other users' files readable for root.
    Own,
    UserNamespace,
}

/// What is mounted over a folder.
#[derive(Clone, Copy)]
enum Cover<'a> {
    Overlay,
    /// A folder that was filled beforehand.
    Folder(&'a Path),
}

fn c_path(path: impl AsRef<Path>) -> CString {
    // The paths come from the file system, so they have no NUL.
    CString::new(path.as_ref().as_os_str().as_bytes()).unwrap_or_default()
}

fn right() -> Option<Right> {
    static RIGHT: OnceLock<Option<Right>> = OnceLock::new();
    *RIGHT.get_or_init(|| {
        let scratch = crate::system::ScratchFolder::new().ok()?;
        let works = |right: &Right| Namespaces::build(*right, &[], scratch.path(), Walls::WritesAndNetwork).is_ok();
        [Right::Own, Right::UserNamespace].into_iter().find(works)
    })
}

/// An overlay does not show the mounts below its folder.
fn has_mounts_below(folder: &Path) -> bool {
    let mounts = fs::read_to_string("/proc/self/mountinfo").unwrap_or_default();
    let mut points =
        mounts.lines().filter_map(|line| Some(PathBuf::from(line.split(' ').nth(4)?.replace("\\040", " "))));
    points.any(|point| point != folder && point.starts_with(folder))
}

fn steps_to_unshare(right: Right, walls: Walls) -> Vec<Step> {
    let mut flags = UnshareFlags::NEWNS;
    flags.set(UnshareFlags::NEWUSER, right == Right::UserNamespace);
    flags.set(UnshareFlags::NEWNET, walls == Walls::WritesAndNetwork);
    let mut steps = vec![Step::Unshare(flags)];
    if right == Right::UserNamespace {
        let (user, group) = (geteuid().as_raw(), getegid().as_raw());
        steps.extend([
            Step::Write(c"/proc/self/setgroups", "deny".to_owned()),
            Step::Write(c"/proc/self/uid_map", format!("{user} {user} 1")),
            Step::Write(c"/proc/self/gid_map", format!("{group} {group} 1")),
        ]);
    }
    steps.extend((walls == Walls::WritesAndNetwork).then_some(Step::RaiseLoopback));
    steps.push(Step::MakePrivate);
    steps
}

/// Each cover is made ready under a number in the current folder, and only then put in place, since one may hide
/// what the next is made of.
fn steps_to_cover(right: Right, covers: &[(&Path, Cover<'_>)]) -> io::Result<Vec<Step>> {
    let mut steps = Vec::new();
    for (index, (folder, cover)) in covers.iter().enumerate() {
        let part = |name: &str| c_path(format!("{index}{name}"));
        steps.push(Step::MakeFolder(part(""), 0o700));
        match cover {
            Cover::Folder(from) => steps.push(Step::Bind { from: c_path(from), to: part("") }),
            Cover::Overlay => {
                let mode = folder.metadata()?.mode() & 0o7777;
                steps.extend(["-lower", "-upper", "-work"].map(|name| Step::MakeFolder(part(name), mode | 0o700)));
                steps.push(Step::Bind { from: c_path(folder), to: part("-lower") });
                steps.extend((right == Right::UserNamespace).then_some(Step::RequireUserAttributes));
                let more = if right == Right::UserNamespace { ",userxattr" } else { "" };
                let options = format!("lowerdir={index}-lower,upperdir={index}-upper,workdir={index}-work{more}");
                steps.push(Step::Overlay { options: c_path(options), at: part("") });
            }
        }
    }
    let mut order: Vec<_> = covers.iter().enumerate().collect();
    order.sort_by_key(|(_, (folder, _))| *folder);
    steps.extend(
        order.iter().map(|(index, (folder, _))| Step::Bind { from: c_path(index.to_string()), to: c_path(folder) }),
    );
    Ok(steps)
}

impl Namespaces {
    pub fn are_available() -> bool {
        right().is_some()
    }

    /// Also gives the folders that got a copy.
    pub fn new(request: &Request<'_>) -> io::Result<(Self, Vec<PathBuf>)> {
        let right = right().ok_or(io::ErrorKind::Unsupported)?;
        let (folders, temporary) = (request.outermost_folders(), Path::new("/tmp").canonicalize().ok());
        let optional = request.optional_folders.iter().chain(temporary.iter().filter(|_| request.walls > Walls::None));
        let optional: Vec<&Path> = optional
            .map(PathBuf::as_path)
            .filter(|optional| {
                !folders.iter().any(|folder| optional.starts_with(folder)) && !has_mounts_below(optional)
            })
            .collect();
        // In a user namespace, an overlay cannot change the files of another user or group.
        let is_ours = |file: fs::Metadata| (file.uid(), file.gid()) == (geteuid().as_raw(), getegid().as_raw());
        let suits =
            |folder: &&Path| !has_mounts_below(folder) && (right == Right::Own || folder.metadata().is_ok_and(is_ours));
        let build = |covers: Vec<(&Path, Cover<'_>)>| {
            let covered = covers.iter().map(|(folder, _)| folder.to_path_buf()).collect();
            Ok((Self::build(right, &covers, request.scratch, request.walls)?, covered))
        };
        let overlays = || optional.iter().map(|folder| (*folder, Cover::Overlay));
        if folders.iter().all(suits)
            && let Ok(built) = build(overlays().chain(folders.iter().map(|folder| (*folder, Cover::Overlay))).collect())
        {
            return Ok(built);
        }
        let copies: Vec<PathBuf> =
            (0..folders.len()).map(|index| request.scratch.join(format!("copy-{index}"))).collect();
        for (folder, copy) in folders.iter().zip(&copies) {
            copy_folder(folder, copy, Links::Kept, &[request.scratch])?;
        }
        let bound = || folders.iter().zip(&copies).map(|(folder, copy)| (*folder, Cover::Folder(copy)));
        build(overlays().chain(bound()).collect()).or_else(|_: io::Error| build(bound().collect()))
    }

    #[allow(unsafe_code)]
    fn build(right: Right, covers: &[(&Path, Cover<'_>)], scratch: &Path, walls: Walls) -> io::Result<Self> {
        let (stage, outside) = (scratch.join("mounts"), scratch.join("outside"));
        [&stage, &outside].into_iter().try_for_each(fs::create_dir_all)?;
        let mut steps = steps_to_unshare(right, walls);
        steps.extend([Step::MountMemory(c_path(&stage)), Step::ChangeTo(c_path(&stage))]);
        let covers = [covers, &[(scratch, Cover::Folder(scratch))]].concat();
        steps.extend(steps_to_cover(right, &covers)?);
        // A host's own sandbox goes through the list of mounts, and fails on those that are hidden.
        steps.extend([Step::DetachCurrent, Step::ChangeTo(c_path("/"))]);

        let listener = (walls == Walls::WritesAndNetwork).then(|| TcpListener::bind("127.0.0.1:0")).transpose();
        // A system with its loopback down has no address that the probe could try.
        let listener = listener.ok().flatten();
        if walls > Walls::None {
            let devices: Vec<PathBuf> =
                HARMLESS_DEVICES.iter().map(|name| Path::new("/dev").join(name)).filter(|path| path.exists()).collect();
            let memory = Some(Path::new("/dev/shm"))
                .filter(|memory| memory.is_dir() && !covers.iter().any(|(folder, _)| folder.starts_with(memory)));
            steps.extend(
                devices.iter().chain([&outside]).map(|path| Step::Bind { from: c_path(path), to: c_path(path) }),
            );
            steps.push(Step::LockEverything);
            steps.extend(memory.map(|memory| Step::MountMemory(c_path(memory))));
            steps.extend(devices.iter().map(|path| Step::AllowDevices(c_path(path))));
            steps.push(Step::AllowTerminals);
            // A host's own sandbox writes its user ids there.
            let writable = covers.iter().map(|(folder, _)| *folder).chain([Path::new("/proc")]);
            steps.extend(writable.map(|folder| Step::AllowWrites(c_path(folder))));
            steps.push(Step::ProbeWrite(c_path(outside.join("marker"))));
            steps.extend(listener.as_ref().map(TcpListener::local_addr).transpose()?.map(Step::ProbeNetwork));
        }

        let mut command = Command::new("/bin/sh");
        command.args(["-c", "read line"]).env_clear().stdin(Stdio::piped());
        // SAFETY: each step only makes system calls, with arguments that were made before the fork.
        unsafe { command.pre_exec(move || steps.iter().try_for_each(Step::take)) };
        let builder = Group::start(command)?;
        let open = |name: &str| File::open(format!("/proc/{}/{name}", builder.id().as_raw_nonzero()));
        let names = [
            (right == Right::UserNamespace, "ns/user"),
            (true, "ns/mnt"),
            (walls == Walls::WritesAndNetwork, "ns/net"),
        ];
        let handles = names.into_iter().filter(|(is_own, _)| *is_own).map(|(_, name)| open(name));
        let built = Self { handles: Arc::new(handles.collect::<io::Result<_>>()?), root: open("root")? };

        let identity = |path: &Path| path.metadata().map(|folder| (folder.dev(), folder.ino()));
        for (folder, _) in covers.iter().filter(|(folder, _)| *folder != scratch) {
            if identity(folder)? == identity(&built.readable(folder))? {
                return Err(io::Error::other(format!("the copy of {} is not in its place", folder.display())));
            }
        }
        Ok(built)
    }

    pub fn readable(&self, inside: &Path) -> PathBuf {
        PathBuf::from(format!("/proc/self/fd/{}", self.root.as_raw_fd()))
            .join(inside.strip_prefix("/").unwrap_or(inside))
    }

    #[allow(unsafe_code)]
    pub fn enter(&self, command: &mut Command, folder: &Path) -> io::Result<()> {
        let (handles, folder) = (Arc::clone(&self.handles), CString::new(folder.as_os_str().as_bytes())?);
        let join = move || {
            handles.iter().try_for_each(|handle| move_into_link_name_space(handle.as_fd(), None))?;
            Ok(rustix::process::chdir(folder.as_c_str())?)
        };
        // SAFETY: the closure only makes system calls, with arguments that were made before the fork.
        unsafe { command.pre_exec(join) };
        Ok(())
    }
}

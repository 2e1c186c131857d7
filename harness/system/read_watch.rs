//! Notices a process that reads a file.

use std::path::Path;

pub(crate) struct ReadWatch(#[cfg(target_os = "linux")] Option<std::os::fd::OwnedFd>);

#[cfg(target_os = "linux")]
impl ReadWatch {
    /// Watches every file in `folder`.
    pub fn on(folder: &Path) -> Self {
        use rustix::fs::inotify::{CreateFlags, WatchFlags, add_watch, init};
        let watcher = init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        let is_watching = |watcher: &_| {
            std::fs::create_dir_all(folder).is_ok() && add_watch(watcher, folder, WatchFlags::ACCESS).is_ok()
        };
        Self(watcher.filter(is_watching))
    }

    /// Whether the file called `name` has been read, or that cannot be ruled out.
    pub fn may_have_been_read(&self, name: &std::ffi::OsStr) -> bool {
        use std::os::unix::ffi::OsStrExt;
        let Some(watcher) = &self.0 else { return true };
        let mut buffer = [std::mem::MaybeUninit::uninit(); 4096];
        let mut events = rustix::fs::inotify::Reader::new(watcher, &mut buffer);
        while let Ok(event) = events.next() {
            if event.file_name().is_some_and(|file| file.to_bytes() == name.as_bytes()) {
                return true;
            }
        }
        false
    }
}

#[cfg(not(target_os = "linux"))]
impl ReadWatch {
    pub fn on(_: &Path) -> Self {
        Self()
    }

    pub fn may_have_been_read(&self, _: &std::ffi::OsStr) -> bool {
        true
    }
}

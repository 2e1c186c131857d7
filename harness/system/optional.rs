//! A network namespace, and finding descendants so that none outlives a run. Only Linux has these. Elsewhere a run
//! has the dead-end proxy, and its process groups.

use std::io;

/// Set, it has Linux do without what other systems lack, so that their way can be tested on it.
pub(crate) const PORTABLE: &str = "HOSTCONTRACT_PORTABLE";

/// Returns what the Linux module gives, unless this is another system or is to act as one.
macro_rules! on_linux {
    ($function:ident($($argument:expr),*)) => {
        #[cfg(target_os = "linux")]
        if std::env::var_os(PORTABLE).is_none() {
            return super::linux::$function($($argument),*);
        }
        $(let _ = $argument;)*
    };
}

/// Moves this process, which must have one thread, into a network namespace that has only loopback.
pub(crate) fn enter_namespace() -> io::Result<()> {
    on_linux!(enter_namespace());
    Err(io::ErrorKind::Unsupported.into())
}

/// Makes this process the parent of descendants whose own parent ends.
pub(crate) fn adopt_orphans() -> io::Result<()> {
    on_linux!(adopt_orphans());
    Ok(())
}

/// Has this process killed when its parent ends.
pub(crate) fn end_with_parent() -> io::Result<()> {
    on_linux!(end_with_parent());
    Ok(())
}

/// Ends every descendant, also those that left the host's process group.
pub(crate) fn end_children() {
    on_linux!(end_children());
}

/// Ends the processes that started after `first` and have `mark` in their environment.
pub(crate) fn end_marked(first: rustix::process::Pid, mark: &str) {
    on_linux!(end_marked(first, mark));
}

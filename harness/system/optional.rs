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
pub(crate) fn end_marked(first: u32, mark: &str) {
    on_linux!(end_marked(first, mark));
}

/// Whether this system's C library is musl, so that a program for the GNU one cannot start.
pub(crate) fn has_only_musl() -> bool {
    has_only_musl_in("/".as_ref())
}

fn has_only_musl_in(root: &std::path::Path) -> bool {
    let files =
        || ["lib", "lib64"].into_iter().flat_map(|folder| std::fs::read_dir(root.join(folder))).flatten().flatten();
    let has = |start: &str| files().any(|file| file.file_name().to_string_lossy().starts_with(start));
    has("ld-musl-") && !has("ld-linux")
}

#[cfg(test)]
mod tests {
    #[rstest::rstest]
    #[case(&["ld-musl-x86_64.so.1"], true)]
    #[case(&["ld-musl-x86_64.so.1", "ld-linux-x86-64.so.2"], false)]
    #[case(&[], false)]
    fn the_loaders_tell_the_c_library(#[case] loaders: &[&str], #[case] expected: bool) {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir(root.path().join("lib")).unwrap();
        loaders.iter().for_each(|name| std::fs::write(root.path().join("lib").join(name), "").unwrap());
        assert_eq!(super::has_only_musl_in(root.path()), expected);
    }
}

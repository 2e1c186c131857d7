//! Runs a project's installer once, in the sandbox.

use crate::simulated_host::{Surroundings, run_script};
use hostcontract_base::FileError;
use hostcontract_cases::{Installation, Installer, Spec};
use hostcontract_sandbox::copy::{Copies, InstalledCopy, Recipe};
use hostcontract_sandbox::{Access, Means, Request, Sandbox, ScratchFolder, repository};
use hostcontract_tables::Tables;
use std::io;
use std::path::Path;

/// The ends of the names of the variables that lead downloads through the user's proxy and mirrors.
const FOR_DOWNLOADS: [&str; 9] = [
    "_proxy",
    "ssl_cert_file",
    "_ca_bundle",
    "_ca_certs",
    "_index_url",
    "uv_default_index",
    "npm_config_registry",
    "goproxy",
    "pip_cert",
];

fn run(command: &str, folder: &Path, settings_folders: &[&str]) -> io::Result<Installation> {
    let (root, scratch) = (repository::root_of(folder), ScratchFolder::new()?);
    let is_guarded = Sandbox::means().map_err(io::Error::other)? != Means::Nothing;
    let lease = Copies::default().take(Recipe::Mirrored { folders: repository::folders_of(root), is_guarded }, None)?;
    let copy_of = |real: &Path| {
        lease.places().iter().find_map(|(own, copy)| Some(copy.iter().chain(real.strip_prefix(own).ok()?).collect()))
    };
    let project = InstalledCopy { real: root.to_owned(), copy: copy_of(root).ok_or(io::ErrorKind::NotFound)? };
    let [home, temporary] = ["home", "tmp"].map(|name| scratch.path().join(name));
    std::fs::create_dir(&temporary)?;
    super::lending::give_git_an_identity(&home)?;
    // An installer tells by these folders which hosts the user has.
    settings_folders.iter().try_for_each(|name| std::fs::create_dir_all(home.join(name)))?;
    let copies = Vec::from_iter(lease.places().iter().map(|(_, copy)| copy.clone()));
    let (access, installed) = (Access { network: true, real_files: false }, Some(&project));
    let sandbox = Sandbox::new(&Request { access, shared_folders: &copies, installed, ..Request::around(&scratch) })?;
    let start = sandbox.inside(&project.in_the_copy(folder));
    let mut variables = Surroundings::new(&start, &home, &temporary, false).variables;
    let is_for_downloads = |name: &str| FOR_DOWNLOADS.iter().any(|ending| name.to_lowercase().ends_with(ending));
    variables.extend(
        Surroundings::new(&start, &home, &temporary, true)
            .variables
            .into_iter()
            .filter(|(name, _)| is_for_downloads(name)),
    );
    drop(run_script(&sandbox, ("install", command), &start, &variables)?);
    drop(sandbox);
    [&home, &project.copy].into_iter().try_for_each(|folder| project.mend_links_in(folder))?;
    Ok(Installation { home, project, folders: (scratch, lease) })
}

/// What `installer` leaves when it is run in `folder`, which has no links in its path.
pub fn install<'i>(
    installer: &'i Installer,
    tables: &Tables,
    spec: &Spec,
    folder: &Path,
) -> Result<&'i Installation, FileError> {
    let outcome = installer.outcome.get_or_init(|| {
        let hosts = spec.targets.iter().filter_map(|target| tables.get(target).ok()?.config.as_ref());
        let folders = Vec::from_iter(hosts.map(|config| config.home.path.as_str()));
        run(&installer.command, folder, &folders).map_err(|cause| cause.to_string())
    });
    outcome.as_ref().map_err(|cause| {
        let help = "the install command has to succeed in a copy of the project, with an empty home folder and without asking questions";
        FileError::new(&spec.file.path, format!("the hooks cannot be installed: {cause}"), help)
    })
}

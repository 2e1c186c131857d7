//! The fresh copy of a project in which one case runs.

use crate::config::{Adapter, Loaded, Plugin, ProjectHooks};
use crate::home::Furnishing;
use hostcontract_base::json::map_strings;
use hostcontract_base::text::shell_word;
use hostcontract_cases::{Action, Case, PROJECT, Preparation, Trigger};
use hostcontract_sandbox::copy::Recipe;
use hostcontract_sandbox::process::{End, Limits, Process, Transport};
use hostcontract_sandbox::{Access, Request, Sandbox};
use hostcontract_sandbox::{ScratchFolder, files, repository};
use hostcontract_tables::Contract;
use hostcontract_tables::choices::PluginLinks;
use indexmap::IndexMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Which files a case runs on. It is in the sandbox either way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Confinement {
    /// The user's real ones.
    InPlace,
    Copy,
    /// A copy in which a real host works. A file outside the project that it is asked to read is kept from it.
    CopyForAHost,
}

#[derive(Debug)]
pub struct Workspace {
    /// The case's setup, with what it has left running.
    setup: Option<Process>,
    pub sandbox: Sandbox,
    /// The folder that the host starts in, as hooks see it.
    pub folder: PathBuf,
    /// The same of the root of its repository.
    root: PathBuf,
    real_root: PathBuf,
    /// The root of what is copied. It is another than the real one after an installer has run.
    source_root: PathBuf,
    /// Where the folders of a `PATH` that lacks some programs are made.
    programs: PathBuf,
    /// The variables that lead to the user's package caches.
    cache_variables: IndexMap<String, String>,
    /// The home that hooks get.
    pub home: PathBuf,
    /// The real files outside the project whose content is kept from a real host.
    pub hidden_files: Vec<PathBuf>,
    pub is_in_place: bool,
    /// Whether a case's files or setup have changed the copy.
    pub is_prepared: bool,
}

const SETUP_TIME: Duration = Duration::from_secs(600);

/// Runs the `script` that stands under `key`. What it leaves running ends with the process that this gives.
pub(crate) fn run_script(
    sandbox: &Sandbox,
    (key, script): (&str, &str),
    folder: &Path,
    variables: &IndexMap<String, String>,
) -> io::Result<Process> {
    let mut command = std::process::Command::new("/bin/sh");
    command.args(["-ec", script]).envs(variables);
    let mut process = Process::start(sandbox.confine(command, folder)?, Transport::Pipes, b"")?;
    let output = process.wait(Limits { cancel: Some(&super::launcher::CANCELLED), ..Limits::of(SETUP_TIME) })?;
    if output.end == End::Code(0) {
        return Ok(process);
    }
    let reply = super::reply::Reply::of(&output);
    let attempt = output.refusals.first().map(|refusal| refusal.attempt.clone()).or(reply.attempt(sandbox.access()));
    let refused = attempt.map(|attempt| {
        format!(" after it tried to {attempt}, which the sandbox refused; {}", super::failure::next_step(&attempt))
    });
    Err(io::Error::other(format!("its `{key}` failed ({}){}", reply.failure(), refused.unwrap_or_default())))
}

/// `text` with `folder` for each `{project}`. In a shell's command, it is quoted where it stands outside quotes.
fn with_project(text: &str, folder: &Path, is_a_command: bool) -> String {
    let (mut filled, mut parts) = (String::new(), text.split(PROJECT));
    filled.extend(parts.next());
    for part in parts {
        match () {
            () if filled.ends_with('$') => filled += PROJECT,
            () if is_a_command && shlex::split(&filled).is_some() => filled += &shell_word(folder),
            () => filled += &folder.to_string_lossy(),
        }
        filled += part;
    }
    filled
}

/// The folders outside the project that the case's actions, or the links at the top of the project, lead to.
fn folders_around(adapter: &Adapter, case: &Case) -> Vec<PathBuf> {
    let paths = case.triggers().filter_map(|trigger| trigger.action.path()).filter(|path| !path.starts_with("~/"));
    let touched = paths.map(|path| adapter.folder.join(path));
    let of_actions = touched.filter_map(|file| file.ancestors().skip(1).find_map(|folder| folder.canonicalize().ok()));
    let links = std::fs::read_dir(&adapter.root)
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
    let of_links = links
        .filter_map(|link| link.path().canonicalize().ok())
        .filter(|target| target.is_dir() && !adapter.root.starts_with(target));
    of_actions.chain(of_links).collect()
}

impl Workspace {
    pub fn new(
        contract: &Contract<'_>,
        (adapter, loaded): (&Adapter, &Loaded),
        confinement: Confinement,
        scratch: &ScratchFolder,
        case: &Case,
    ) -> io::Result<Self> {
        let is_in_place = confinement == Confinement::InPlace;
        let furnishing = (!is_in_place).then(|| Furnishing::plan(contract, (adapter, loaded), case));
        let (folders, optional_folders, credentials) = match &furnishing {
            None => Default::default(),
            Some(own) => (
                repository::folders_of(&adapter.root),
                [folders_around(adapter, case), own.lent_folders()].concat(),
                own.hidden_files(),
            ),
        };
        let read = case.triggers().filter_map(|trigger| match trigger.action.call() {
            Action::Read(path) if confinement == Confinement::CopyForAHost => {
                adapter.folder.join(path).canonicalize().ok()
            }
            _ => None,
        });
        let hidden_files = Vec::from_iter(read.filter(|file| file.is_file() && !file.starts_with(&adapter.root)));
        let sandbox = Sandbox::new(&Request {
            hidden_files: &[&hidden_files[..], &credentials].concat(),
            access: Access { network: adapter.has_network(case), real_files: is_in_place },
            folders: &folders,
            optional_folders: &optional_folders,
            copies: adapter.copies.clone(),
            installed: adapter.installed.as_ref(),
            ..Request::around(scratch)
        })?;
        let home = std::env::home_dir().filter(|_| is_in_place).unwrap_or_else(|| scratch.path().join("home"));
        Ok(Self {
            cache_variables: furnishing.map(|own| own.fill(&sandbox, &home)).transpose()?.unwrap_or_default(),
            setup: None,
            folder: sandbox.inside(&adapter.folder),
            root: sandbox.inside(&adapter.root),
            real_root: adapter.original(&adapter.root),
            source_root: adapter.root.clone(),
            programs: scratch.path().join("programs"),
            home,
            sandbox,
            hidden_files,
            is_in_place,
            is_prepared: case.preparation.changes_files(),
        })
    }

    /// The variables that the case gives a host which would have that `PATH`.
    pub fn variables(&self, preparation: &Preparation, search_path: &str) -> io::Result<IndexMap<String, String>> {
        let own = preparation.variables_in(&self.folder, search_path).into_iter();
        let mut variables = self.cache_variables.clone();
        variables.extend(own.map(|(name, text)| (name, with_project(&text, &self.folder, false))));
        if !preparation.without.is_empty() {
            let whole = variables.get("PATH").map_or(search_path, String::as_str);
            let lacking = hostcontract_sandbox::search_path::without(whole, &preparation.without, &self.programs)?;
            variables.insert("PATH".to_owned(), lacking);
        }
        Ok(variables)
    }

    /// Adds the case's files, and runs its setup with `variables`.
    pub fn prepare(
        &mut self,
        contract: &Contract<'_>,
        adapter: &Adapter,
        preparation: &Preparation,
        variables: &IndexMap<String, String>,
    ) -> io::Result<()> {
        let has_only_plugins = adapter.is_whole && adapter.project_hooks == ProjectHooks::None;
        let before = (has_only_plugins && self.is_prepared && !preparation.is_shared).then(|| self.settings(contract));
        self.change_files(preparation, variables)?;
        match before.is_some_and(|before| before != self.settings(contract)) {
            true => Err(io::Error::other(
                "it changes the project's settings, but only plugins are loaded; add `project = \".\"` under [adapter], or give the case `workspace = \"empty\"`",
            )),
            false => Ok(()),
        }
    }

    fn change_files(&mut self, preparation: &Preparation, variables: &IndexMap<String, String>) -> io::Result<()> {
        for (path, content) in &preparation.files {
            let (file, content) = (self.path_of(path), &with_project(content, &self.folder, false));
            // A link in the home may lead to real files, which only a process in the sandbox is kept from.
            if file.starts_with(&self.home) && !file.ancestors().any(Path::is_symlink) {
                file.parent().map_or(Ok(()), std::fs::create_dir_all)?;
                std::fs::write(&file, content)?;
            } else {
                self.sandbox.write(&file, content.as_bytes())?;
            }
            let readable = self.sandbox.readable(&file);
            if content.starts_with("#!") && !readable.is_symlink() && self.holds(&file) {
                files::make_executable(&readable)?;
            }
        }
        let Some(setup) = &preparation.setup else { return Ok(()) };
        let setup = with_project(setup, &self.folder, true);
        self.setup = Some(run_script(&self.sandbox, ("setup", &setup), &self.folder, variables)?);
        Ok(())
    }

    /// Whether a change at `inside` is thrown away with the case.
    pub fn holds(&self, inside: &Path) -> bool {
        self.is_in_the_home(inside) || self.sandbox.holds(inside)
    }

    fn is_in_the_home(&self, inside: &Path) -> bool {
        !self.is_in_place && files::real_path(inside).is_some_and(|real| real.starts_with(&self.home))
    }

    /// Where this process can read what the case has made of `real`.
    pub fn prepared(&self, real: &Path) -> PathBuf {
        if self.is_prepared { self.sandbox.readable(&self.sandbox.inside(real)) } else { real.to_owned() }
    }

    /// What each file that the host takes settings from holds now.
    pub fn settings(&self, contract: &Contract<'_>) -> Vec<Option<Vec<u8>>> {
        let files = Adapter::file_rows(contract).into_iter().filter(|row| row.has_settings);
        files.map(|row| std::fs::read(self.sandbox.readable(&self.folder.join(row.path))).ok()).collect()
    }

    /// Copies `plugin` as a host does when it installs one.
    pub fn copy_plugin(&mut self, contract: &Contract<'_>, plugin: &Plugin, to: &Path) -> io::Result<()> {
        let source = self.is_prepared.then(|| self.prepared(&plugin.folder));
        // Some hooks look for their scripts in the clone of the marketplace.
        if let Some((folder, clone)) = plugin.marketplace_in(contract, &self.home)
            && !clone.ancestors().any(Path::is_symlink)
            && !clone.exists()
        {
            clone.parent().map_or(Ok(()), std::fs::create_dir_all)?;
            files::symlink(self.sandbox.inside(&folder), clone)?;
        }
        let has_links = !contract.chooses(|facts| &facts.plugin_links, PluginLinks::Dropped);
        self.sandbox.install(Recipe::Installed { folder: plugin.folder.clone(), has_links }, source.as_deref(), to)
    }

    /// `trigger` with its path in the copy.
    pub fn place_as_it_is(&self, trigger: &Trigger) -> Trigger {
        let mut placed = trigger.clone();
        match placed.action.call_mut() {
            Action::Shell(text) | Action::Permission(text) | Action::AfterShell(text) | Action::FailedShell(text) => {
                *text = with_project(&self.with_paths_in_the_copy(text), &self.folder, true)
            }
            Action::Prompt(text) | Action::Edit { content: text, .. } => {
                *text = with_project(text, &self.folder, false)
            }
            Action::Mcp { input, .. } | Action::Tool { input, .. } => {
                *input =
                    map_strings(input, &|text| with_project(&self.with_paths_in_the_copy(text), &self.folder, false))
            }
            _ => {}
        }
        for field in placed.details.fields.values_mut() {
            *field = map_strings(field, &|text| with_project(text, &self.folder, false));
        }
        if let Some(path) = &mut placed.details.reads_first {
            *path = self.path_of(path).to_string_lossy().into_owned();
        }
        if let Action::Read(path) | Action::Edit { path, .. } = placed.action.call_mut() {
            *path = self.path_of(path).to_string_lossy().into_owned();
        }
        placed
    }

    /// The same, and a file that it reads exists there, and holds nothing from outside the project.
    pub fn place(&self, trigger: &Trigger) -> Trigger {
        let placed = self.place_as_it_is(trigger);
        if let Action::Read(path) = &placed.action {
            let file = Path::new(path);
            let is_the_projects = self.is_the_projects(file);
            if !is_the_projects && self.holds(file) {
                // Where this fails, `can_read` says so.
                let _ = self.sandbox.write(file, Action::OUTPUT.as_bytes());
            }
        }
        placed
    }

    /// A guard that compares a path with its project's folder has to find it there, wherever the copy lies.
    fn with_paths_in_the_copy(&self, text: &str) -> String {
        let (real, copy) = (self.real_root.to_string_lossy(), self.root.to_string_lossy());
        let text = &text.replace(&*self.source_root.to_string_lossy(), &real);
        let (mut placed, mut copied) = (String::new(), 0);
        for start in hostcontract_base::text::places_of_path(&real, text) {
            placed.extend([&text[copied..start], &copy]);
            copied = start + real.len();
        }
        placed + &text[copied..]
    }

    /// If `text` has a path in the copy, the folders that only one of the project and its copy lies in.
    pub fn misleading_folders(&self, text: &str) -> Vec<String> {
        if self.root == self.real_root || !text.contains(&*self.root.to_string_lossy()) {
            return Vec::new();
        }
        let above = self.root.ancestors().skip(1).filter(|folder| !self.real_root.starts_with(folder));
        [self.real_root.as_path()]
            .into_iter()
            .chain(above)
            .map(|folder| folder.to_string_lossy().into_owned())
            .collect()
    }

    /// `text` as it would be if the copy lay at the project's own path, so that results are the same on every system.
    pub fn with_real_paths(&self, text: &str) -> String {
        text.replace(&*self.root.to_string_lossy(), &self.real_root.to_string_lossy())
    }

    fn is_the_projects(&self, inside: &Path) -> bool {
        let is_added = || {
            inside.starts_with(&self.root)
                && self.sandbox.readable(inside).symlink_metadata().is_ok_and(|file| file.is_file())
        };
        inside
            .canonicalize()
            .map_or_else(|_| is_added(), |real| real.starts_with(&self.root) || self.is_in_the_home(&real))
    }

    /// Whether a host can read the file at `inside` without opening one from outside the project.
    pub fn can_read(&self, inside: &Path) -> bool {
        let is_replaced =
            || std::fs::read(self.sandbox.readable(inside)).is_ok_and(|content| content == Action::OUTPUT.as_bytes());
        self.is_the_projects(inside) || self.holds(inside) && is_replaced()
    }

    /// Whether the file that a case calls `path`, or a folder of the project on the way to it, is a link.
    pub(crate) fn has_a_link_to(&self, path: &str) -> bool {
        let file = self.path_of(path);
        file.ancestors()
            .take_while(|own| own.starts_with(&self.root))
            .any(|own| self.sandbox.readable(own).is_symlink())
    }

    /// Where `inside` leads, if it or a folder above it is a link.
    pub(crate) fn target_of(&self, inside: &Path) -> Option<PathBuf> {
        let mut links =
            inside.ancestors().filter_map(|above| Some((above, self.sandbox.readable(above).read_link().ok()?)));
        let (link, target) = links.next()?;
        let path = files::tidy(&link.parent()?.join(target).join(inside.strip_prefix(link).ok()?));
        Some(files::real_path(&path).unwrap_or(path))
    }

    /// Where hooks find the file that a case calls `path`, which may start with `~/`.
    pub fn path_of(&self, path: &str) -> PathBuf {
        path.strip_prefix("~/")
            .map_or_else(|| self.sandbox.inside(&self.folder.join(path)), |rest| self.home.join(rest))
    }
}

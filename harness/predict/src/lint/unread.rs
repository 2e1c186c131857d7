//! Finds hooks in places where no host looks for them.

use super::configs::{has_entries, newest};
use crate::config::{Adapter, Document, files_matching, folders_in, shown};
use crate::home::Home;
use hostcontract_base::text::{join, quoted_list, shell_word};
use hostcontract_report::{Code, Finding, Severity};
use hostcontract_tables::{Contract, Tables, Target};
use std::path::{Path, PathBuf};

/// How many files of each kind are named.
const NAMED: usize = 3;

/// A warning if the file at `whole` has hooks and lies among a host's own files, under a name that the host does not read.
pub(super) fn unread(contract: &Contract<'_>, whole: &Path) -> Option<Finding> {
    let config = contract.table.config.as_ref()?;
    let is_among_its_files = whole.ancestors().skip(1).take(2).any(|folder| folder.ends_with(&config.home.path));
    unread_anywhere(contract, whole).filter(|_| is_among_its_files)
}

fn unread_anywhere(contract: &Contract<'_>, whole: &Path) -> Option<Finding> {
    let config = contract.table.config.as_ref()?;
    if Adapter::file_rows(contract).iter().any(|row| whole.ends_with(&row.path))
        || Adapter::project_of(contract, whole).is_some()
        || !has_entries(config, &Document::read(whole).ok()?.root)
    {
        return None;
    }
    let places = quoted_list(Adapter::file_rows(contract).into_iter().map(|row| row.path));
    let finding = Finding::new(
        Code::FileNotRead,
        Severity::Warning,
        &shown(whole),
        format!("{} does not read hooks from this file", contract.table.title),
    );
    Some(
        finding
            .so("none of its hooks run, unless something copies the file or passes it to the host in a flag")
            .help(format!("move its hooks to one of {places}")),
    )
}

/// Files with the name of a hooks config that lie where their host does not look.
pub fn check_unread_files(tables: &Tables, root: &Path) -> Vec<Finding> {
    let all = newest(tables);
    let hosts = Vec::from_iter(all.iter().filter(|(contract, _)| !contract.table.is_opt_in));
    let is_a_plugins = |file: &Path| {
        all.iter().any(|(host, _)| {
            Adapter::plugin_of(host, file).is_some_and(|plugin| !host.table.is_opt_in || plugin.manifest.is_some())
        })
    };
    let names: indexmap::IndexSet<&Path> = hosts
        .iter()
        .flat_map(|(contract, config)| [Path::new(&config.user), Path::new(contract.plugin_file())])
        .collect();
    let mut findings = Vec::new();
    for folder in folders_in(root) {
        for (contract, config) in &hosts {
            // People copy such a file to its place, so it often lies at the top of its repository.
            let loose = Some(folder.join(&config.user)).filter(|file| folder == root && !is_a_plugins(file));
            findings.extend(loose.and_then(|file| unread_anywhere(contract, &file)));
            let others = config
                .not_read
                .iter()
                .filter(|name| !names.iter().any(|own| Path::new(&config.home.path).join(own) == Path::new(name)));
            findings.extend(others.filter_map(|name| mistaken(contract, &folder.join(name))));
            findings
                .extend(names.iter().filter_map(|name| unread(contract, &folder.join(&config.home.path).join(name))));
        }
    }
    findings
}

/// A finding if the file at `whole` has hooks, and is one that people take for a config of the host.
pub(super) fn mistaken(contract: &Contract<'_>, whole: &Path) -> Option<Finding> {
    contract.table.config.as_ref()?.not_read.iter().find(|name| whole.ends_with(name))?;
    unread_anywhere(contract, whole)
}

/// The same as [`check_unread_files`], for a user's home.
pub fn check_unread_home_files(contract: &Contract<'_>, home: &Home) -> Vec<Finding> {
    let Some(config) = &contract.table.config else { return Vec::new() };
    let help = format!("move its hooks to {}", home.settings.join(&config.user).display());
    let files = config.not_read.iter().map(|name| home.folder.join(name));
    files.filter_map(|file| mistaken(contract, &file)).map(|finding| finding.help(&help)).collect()
}

/// The first of `files` that have the form of a hooks config. Each comes with its host.
fn templates_among(tables: &Tables, files: impl Iterator<Item = PathBuf>) -> Vec<(PathBuf, String)> {
    let hosts = newest(tables);
    let is_small_json = |file: &PathBuf| {
        file.file_name().is_some_and(|name| name.to_string_lossy().contains(".json"))
            && file.metadata().is_ok_and(|own| own.is_file() && own.len() < 256 << 10)
    };
    let with_its_host = |file: PathBuf| {
        let root = Document::read(&file).ok()?.root;
        let (contract, _) = hosts.iter().find(|(contract, config)| {
            has_entries(config, &root) && contract.events().any(|event| root[&config.keys.events].get(event).is_some())
        })?;
        Some((shown(&file), contract.table.name.clone()))
    };
    files.filter(is_small_json).filter_map(with_its_host).take(NAMED).collect()
}

fn templates(tables: &Tables, root: &Path) -> Vec<(PathBuf, String)> {
    let is_own = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || [".git", "node_modules"].iter().all(|name| entry.file_name() != *name)
    };
    let files = walkdir::WalkDir::new(root).max_depth(7).sort_by_file_name().into_iter().filter_entry(is_own).flatten();
    templates_among(tables, files.map(walkdir::DirEntry::into_path))
}

/// A note on the files with hooks that lie beside the `checked` ones, and that a check-up has therefore left out.
pub fn note_on_templates(tables: &Tables, root: &Path, checked: &[&Path]) -> Option<String> {
    let named = |folder: PathBuf| ["*hooks*", "*settings*"].map(|name| files_matching(&folder, name)).concat();
    let files = folders_in(root).into_iter().flat_map(named).filter(|file| !checked.contains(&&*shown(file)));
    let templates = templates_among(tables, files);
    let names = join(templates.iter().map(|(file, _)| file.display()), ", ");
    (!templates.is_empty()).then(|| {
        format!(
            "the hooks in {names} were not run, because they are not part of a project or plugin that was checked; pass the command that installs them with --install, or name such a file with `config` in hostcontract.toml"
        )
    })
}

/// What to say of a repository at `root` in which `targets`, or with none any host, would load no hook: a message and a help.
pub fn why_nothing_is_loaded(tables: &Tables, root: &Path, targets: &[Target]) -> (String, String) {
    let is_too_old = |target: &&Target| {
        tables.contract(target).is_ok_and(|own| own.fact(|facts| &facts.plugin_manifest).is_none())
            && crate::config::discover(tables, root, &[Target::of_host(&target.host)])
                .iter()
                .any(|found| found.is_a_plugin)
    };
    if let Some(target) = targets.iter().find(is_too_old) {
        return (
            format!("this folder has a plugin, but it is not known how {target} loads plugins"),
            "name a newer version".to_owned(),
        );
    }
    let titles = targets.iter().filter_map(|target| Some(tables.get(target).ok()?.title()));
    let who = Some(join(titles, " or ")).filter(|who| !who.is_empty()).unwrap_or("a host".to_owned());
    let (message, templates) = (format!("this folder has no hook that {who} would load"), templates(tables, root));
    let installer = ["install.sh", "setup.sh", "scripts/install.sh"].into_iter().find(|name| root.join(name).is_file());
    let by_installer = format!(
        "if a command installs them, run `hostcontract test --install {}`",
        installer.map_or("COMMAND".to_owned(), |name| shell_word(format!("bash {name}")))
    );
    if let Some((first, host)) = templates.first() {
        let is_for_a_target = targets.is_empty() || targets.iter().any(|target| target.host == *host);
        let by_name = format!(
            "; or name the file in hostcontract.toml, with `adapter.{host}.config = {:?}`",
            first.to_string_lossy()
        );
        let help = by_installer + if is_for_a_target { &by_name } else { "" };
        return (
            format!(
                "{message}; there are hooks in {}, but {}",
                join(templates.iter().map(|(file, _)| file.display()), " and "),
                if targets.is_empty() {
                    "no host reads them from there"
                } else {
                    "no setting or manifest of this project makes it load those"
                }
            ),
            help,
        );
    }
    for (_, config) in newest(tables) {
        let folder = Path::new(&config.home.path).join(&config.keys.events);
        let scripts =
            Vec::from_iter(files_matching(&root.join(&folder), "*.*").into_iter().take(NAMED).map(|file| shown(&file)));
        if let Some(file) = config.project.first().filter(|_| !scripts.is_empty()) {
            let message = format!(
                "{message}: no settings file registers {}",
                join(scripts.iter().map(|file| file.display()), " or ")
            );
            return (
                message,
                format!("a script in {} runs only if an entry in {file} names it; {by_installer}", folder.display()),
            );
        }
    }
    let usual = "run this in the top folder of a repository that has hooks, test a single hook with `hostcontract test --shell COMMAND -- HOOK`, or check the hooks in your home folder with `hostcontract doctor`; to test a program that starts a host, use `hostcontract live HOST -- PROGRAM`";
    (message, if installer.is_some() { by_installer } else { usual.to_owned() })
}

//! Loads one plugin: its manifest, its entry in a marketplace, and the files that they name.

use super::document::{Document, shown};
use super::load::Loader;
use super::plugin::{Plugin, local_source, marketplace};
use super::plugin_hooks::Named;
use super::reader::Reader;
use super::unchecked_settings::unchecked_in;
use super::unchecked_settings::unchecked_listing;
use super::unchecked_settings::{Unchecked, unread_files};
use hostcontract_base::FileError;
use hostcontract_report::Code;
use hostcontract_report::{Finding, Severity};
use hostcontract_tables::choices::PluginHooks;
use hostcontract_tables::choices::WithoutManifest;
use hostcontract_tables::{ConfigKind, KeyPlace};
use std::path::{Path, PathBuf};

impl Loader<'_> {
    pub(super) fn plugin_file(&mut self, path: &Path, plugin: &Plugin) -> Result<(), FileError> {
        let document = Document::read(path)?;
        let unread = self.contract.table.plain.unread_plugin_keys.iter().filter(|key| document.root.get(key).is_some());
        self.loaded
            .unchecked
            .extend(unread.map(|key| Unchecked::of(format!("`{key}` in {}", document.path.display()))));
        if self.reading(&document, self.handler(Some(plugin)), |reader| reader.hooks_file(false))?.is_some() {
            self.functions(&document, plugin);
        }
        Ok(())
    }

    /// Reports the hooks of a plugin's command, on a host that does not run them.
    pub(super) fn skipped_command(&mut self, document: &Document) -> Result<(), FileError> {
        let key = &self.section(&document.path)?.keys.events;
        if document.root.get(key).is_some() {
            let message = format!("{} does not load hooks from a plugin's slash command", self.contract.table.title);
            let finding = Finding::new(Code::ConfigMistake, Severity::Warning, &document.path, message);
            let finding = finding.so("none of its hooks run").help("turn the command into a skill");
            self.loaded.findings.push(document.pointing(finding, &format!("/{key}")));
        }
        Ok(())
    }

    /// A test installs the plugin from its folder, but its users need the project's marketplace to lead there.
    fn marketplace_without(&mut self, plugin: &Plugin) -> Result<(), FileError> {
        let mut above = plugin.folder.ancestors().filter(|own| *own == plugin.folder || own.starts_with(self.folder));
        let Some((file, root, folders)) = above.find_map(|folder| marketplace(self.contract, folder)) else {
            return Ok(());
        };
        let document = Document::read(&file)?;
        let mistake = |message: String| {
            Finding::new(Code::ConfigMistake, Severity::Error, &document.path, message)
                .so(format!("users cannot install the plugin `{}` from this marketplace", plugin.name))
        };
        let help = "write the path of the plugin's folder, relative to the top of the repository";
        let entries = root["plugins"].as_array().into_iter().flatten().zip(folders);
        let mut missing = entries.enumerate().filter_map(|(place, (entry, folder))| {
            let source = Some(&entry["source"]).filter(|_| entry["name"] == *plugin.name)?;
            let mut places = source.as_object().into_iter().flatten().filter(|(key, _)| *key != "source");
            if !source.is_string() && !places.any(|(_, place)| place.is_string()) {
                let finding = mistake("the plugin's `source` does not say where the plugin is".to_owned());
                return Some(document.pointing(finding.help(help), &format!("/plugins/{place}")));
            }
            let path = local_source(entry)?;
            // Another edition of the plugin may lie there.
            let fault = match folder {
                None => "does not exist",
                Some(folder) if plugin.manifest.is_some() && Plugin::at(self.contract, &folder).manifest.is_none() => {
                    "is not the plugin's"
                }
                Some(_) => return None,
            };
            let finding = mistake(format!("the plugin's `source` is `{path}`, but that folder {fault}"));

            Some(document.pointing(finding.help(help), &format!("/plugins/{place}/source")))
        });
        let invalid = document
            .syntax_error
            .as_ref()
            .map(|error| mistake(error.message.clone()).at(error.line, 1).help("correct the JSON"));
        let listed = root["plugins"].as_array().map_or(&[][..], Vec::as_slice);
        // A repository may hold a plugin that it does not offer yet.
        let unlisted = listed.iter().all(|entry| entry["name"] != *plugin.name).then(|| Finding {
            severity: if listed.is_empty() { Severity::Error } else { Severity::Warning },
            ..mistake(format!("this marketplace does not list the plugin `{}`", plugin.name))
                .help("add it under `plugins`")
        });
        self.loaded.findings.extend(invalid.or_else(|| missing.next()).or(unlisted));
        Ok(())
    }

    /// `pointer` leads to the plugin's entry in a marketplace.
    fn warn_of_another_revision(&mut self, document: &Document, pointer: &str) {
        for pointer in ["ref", "sha"].map(|key| format!("{pointer}/source/{key}")) {
            let Some(revision) = document.root.pointer(&pointer) else { continue };
            let message = format!(
                "users get the revision {revision} of the plugin, but the test installs the files in your folder"
            );
            let finding = Finding::new(Code::NotTested, Severity::Warning, &document.path, message)
                .so("the results say nothing about that revision, or about whether it exists")
                .help("to test that revision, check it out");
            self.loaded.findings.push(document.pointing(finding, &pointer));
        }
    }

    /// `pointer` leads to the manifest, or to the plugin's entry in a marketplace.
    fn note_if_it_starts_off(&mut self, document: &Document, pointer: &str) {
        let pointer = self.contract.table.plain.plugin_starts_on.as_ref().map(|key| format!("{pointer}/{key}"));
        if let Some(pointer) = pointer.filter(|own| document.root.pointer(own).is_some_and(|on| on == false)) {
            let message = "this plugin is switched off after its installation, until the user enables it";
            let finding = Finding::new(Code::NeedsTrust, Severity::Note, &document.path, message);
            self.loaded
                .findings
                .push(document.pointing(finding.so("these results assume that they have done so"), &pointer));
        }
    }

    /// `installed` are all the plugins of the test.
    pub(super) fn plugin(&mut self, plugin: &Plugin, installed: &[Plugin]) -> Result<(), FileError> {
        let (contract, earlier) = (self.contract, self.loaded.handlers.len());
        if contract.has_only_functions() {
            self.package(plugin);
            return Ok(());
        }
        if contract.chooses(|facts| &facts.plugin_hooks, PluginHooks::Nothing) {
            let message = format!("{} {} does not load the hooks of a plugin", contract.table.title, contract.version);
            let finding = Finding::new(Code::ConfigMistake, Severity::Error, &shown(&plugin.folder), message);
            self.loaded.findings.push(finding.so("none of its hooks run").help("name a newer version"));
            return Ok(());
        }
        if plugin.listing.is_none() && !plugin.is_installed {
            self.marketplace_without(plugin)?;
        }
        self.loaded.unchecked.extend(unchecked_listing(contract, plugin));
        self.loaded.unchecked.extend(unread_files(&plugin.folder, &contract.table.plain.unread_plugin_files));
        if plugin.manifest.is_none() && contract.chooses(|facts| &facts.without_manifest, WithoutManifest::Refused) {
            if let Some((file, _)) = &plugin.listing {
                let what = format!("whether the entry in {} can replace a manifest", shown(file).display());
                self.loaded.unchecked.push(Unchecked::of(what));
                return Ok(());
            }
            let usual = contract
                .fact(|facts| &facts.plugin_manifest)
                .and_then(|names| names.first().cloned())
                .unwrap_or_default();
            let finding = Finding::new(
                Code::ConfigMistake,
                Severity::Error,
                &shown(&plugin.folder),
                format!("{} cannot install a plugin that has no manifest", contract.table.title),
            );
            self.loaded
                .findings
                .push(finding.so("none of its hooks run").help(format!("add {usual} with the plugin's `name`")));
            return Ok(());
        }
        let listing = plugin.listing.iter().map(|(file, place)| (file, format!("/plugins/{place}")));
        let (mut files, mut has_default) = (Vec::new(), true);
        for (path, pointer) in plugin.manifest.iter().map(|path| (path, String::new())).chain(listing) {
            let document = Document::read(path)?;
            if !plugin.is_installed {
                self.note_if_it_starts_off(&document, &pointer);
                self.warn_of_another_revision(&document, &pointer);
            }
            let read = |reader: &mut Reader<'_>| {
                (reader.kind, reader.when_lost) = (ConfigKind::Manifest, "runs none of this plugin's hooks");
                if !reader.syntax() {
                    return Named::default();
                }
                if !pointer.is_empty() && !plugin.is_installed {
                    reader.source(&pointer);
                }
                if pointer.is_empty() {
                    reader.manifest_values();
                    reader.missing_parts(plugin);
                    reader.dependencies(installed);
                } else if plugin.manifest.is_some() {
                    reader.conflicts(&pointer);
                }
                reader.manifest(&pointer)
            };
            let Some(named) = self.reading(&document, self.handler(Some(plugin)), read)? else {
                self.loaded.handlers.truncate(earlier);
                return Ok(());
            };
            if pointer.is_empty() {
                self.loaded.unchecked.extend(unchecked_in(
                    contract,
                    KeyPlace::Manifest,
                    &document.root,
                    &document.path,
                ));
            }
            has_default &= !named.replaces_default;
            for (name, pointer) in named.files {
                let path: PathBuf = plugin.folder.join(&name).components().collect();
                if path.is_file() {
                    files.push(path);
                } else {
                    has_default |= contract.fact(|facts| &facts.manifest_hooks).is_some_and(|way| way.falls_back);
                    let finding = Finding::new(
                        Code::ConfigMistake,
                        Severity::Error,
                        &document.path,
                        format!("the hooks file {name} does not exist"),
                    );
                    self.loaded.findings.push(
                        document
                            .pointing(finding.help("write the file's path relative to the plugin's folder"), &pointer),
                    );
                }
            }
        }
        let usual = contract
            .fact(|facts| &facts.plugin_files)
            .into_iter()
            .flatten()
            .map(|name| plugin.folder.join(name))
            .find(|path| path.is_file());
        let default =
            usual.unwrap_or(plugin.folder.join(self.section(&plugin.folder).map(|_| contract.plugin_file())?));
        let files: indexmap::IndexSet<PathBuf> =
            (has_default && default.is_file()).then_some(default).into_iter().chain(files).collect();
        let in_the_manifest = self.loaded.handlers.split_off(earlier);
        files.iter().try_for_each(|path| self.plugin_file(path, plugin))?;
        // A host starts the hooks of the files first.
        self.loaded.handlers.extend(in_the_manifest);
        self.skills(&plugin.folder, Some(plugin))?;
        if let Some(list) = contract.fact(|facts| &facts.plugin_servers) {
            self.servers(&plugin.folder, list, Some(plugin));
        }
        Ok(())
    }
}

//! Loads what a case's files and setup have left in its copy and in its home.

use super::adapter::{Adapter, ProjectHooks};
use super::document::shown;
use super::load::{Loaded, Loader};
use super::plugin::Plugin;
use crate::home::Home;
use hostcontract_base::FileError;
use hostcontract_sandbox::files::moved;
use hostcontract_tables::{Contract, Tables};
use std::path::Path;

impl Loader<'_> {
    /// As [`load`](Self::load), with the project's files read from the copy of its root at `copy`, and the user's from `home`.
    pub fn load_from(
        tables: &Tables,
        contract: &Contract<'_>,
        adapter: &Adapter,
        copy: &Path,
        home: &Path,
    ) -> Result<Loaded, FileError> {
        let first_home = adapter.home.as_ref().map(|home| home.folder.clone());
        let there = |path: &Path| moved(path, &adapter.root, copy);
        let back = |path: &Path| {
            shown(&moved(&moved(path, home, first_home.as_deref().unwrap_or("~".as_ref())), copy, &adapter.root))
        };
        let mut in_the_copy = Adapter { folder: there(&adapter.folder), root: copy.to_owned(), ..adapter.clone() };
        in_the_copy.home = contract.table.config.as_ref().map(|config| Home::at(home, config));
        if let ProjectHooks::Only(file) = &mut in_the_copy.project_hooks {
            *file = there(file);
        }
        in_the_copy.plugins = adapter.plugins.iter().map(|plugin| plugin.moved(there)).collect();
        let original = |plugin: &mut Plugin| *plugin = plugin.moved(|path| moved(path, copy, &adapter.root));
        let mut loaded = Loader::load(tables, contract, &in_the_copy)?;
        for handler in &mut loaded.handlers {
            (handler.project, handler.home) = (adapter.folder.clone(), first_home.clone());
            handler.plugin.iter_mut().for_each(original);
            if let Some(module) = handler.module().map(back) {
                let module =
                    if module.starts_with("~") { module } else { std::path::absolute(&module).unwrap_or(module) };
                handler.entry["module"] = module.to_string_lossy().into();
            }
            for (file, _) in handler.place.iter_mut() {
                *file = back(file);
            }
        }
        loaded.servers.iter_mut().flat_map(|server| &mut server.plugin).for_each(original);
        for rule in loaded.rules.iter_mut() {
            rule.file = back(&rule.file);
        }
        for unchecked in &mut loaded.unchecked {
            unchecked.what = unchecked
                .what
                .replace(&*copy.to_string_lossy(), &shown(&adapter.root).to_string_lossy())
                .replace(&*home.to_string_lossy(), "~");
        }
        Ok(loaded)
    }
}

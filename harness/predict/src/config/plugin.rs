//! A plugin's folder: its manifest, its name, and the marketplace that lists it.

use super::document::Document;
use hostcontract_tables::Contract;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::path::{Path, PathBuf};

/// Stands in for the marketplace and the version of a plugin that has none.
const UNNAMED: &str = "local";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plugin {
    pub folder: PathBuf,
    pub name: String,
    pub version: String,
    pub market: String,
    pub manifest: Option<PathBuf>,
    /// The file of the marketplace that lists it, and its place in the list.
    pub listing: Option<(PathBuf, usize)>,
    /// Whether the user has installed it, so that the host finds it by itself, in this very folder.
    pub is_installed: bool,
}

fn first_file(folder: &Path, names: Option<&Vec<String>>) -> Option<PathBuf> {
    names.into_iter().flatten().map(|name| folder.join(name)).find(|path| path.is_file())
}

fn root_of(path: Option<&PathBuf>) -> Value {
    path.and_then(|path| Document::read(path).ok()).map(|document| document.root).unwrap_or_default()
}

/// A name that can be a folder's.
fn folder_name(name: &Value) -> Option<String> {
    let name = name.as_str().filter(|name| !name.trim_matches('.').is_empty())?;
    Some(name.replace(|character: char| !character.is_ascii_alphanumeric() && !"-_.".contains(character), "-"))
}

/// The path in the `entry` of a marketplace, unless the plugin comes from elsewhere.
pub(super) fn local_source(entry: &Value) -> Option<&str> {
    let source = &entry["source"];
    let of_a_repository = source["url"].as_str().filter(|url| url.starts_with("./") && source["path"].is_null());
    source.as_str().or(source["path"].as_str().filter(|_| source["source"] == "local")).or(of_a_repository)
}

/// The file of the marketplace in `folder`, its content, and the folder of each plugin in its list that has one.
pub(crate) fn marketplace(contract: &Contract<'_>, folder: &Path) -> Option<(PathBuf, Value, Vec<Option<PathBuf>>)> {
    let file = first_file(folder, contract.fact(|facts| &facts.marketplace))?;
    let root = root_of(Some(&file));
    let local = |entry: &Value| {
        let path = local_source(entry)?;
        let base = root["metadata"]["pluginRoot"].as_str().filter(|_| !path.starts_with('.')).unwrap_or_default();
        folder.join(base).join(path).canonicalize().ok()
    };
    let folders = root["plugins"].as_array().into_iter().flatten().map(local).collect();
    Some((file, root, folders))
}

impl Plugin {
    /// `folder` has no links in its path.
    pub fn at(contract: &Contract<'_>, folder: &Path) -> Self {
        let manifest = first_file(folder, contract.fact(|facts| &facts.plugin_manifest));
        let listed =
            folder.ancestors().filter_map(|above| marketplace(contract, above)).find_map(|(file, root, folders)| {
                Some((file, folders.iter().position(|listed| listed.as_deref() == Some(folder))?, root))
            });
        let (listing, market, entry) = match listed {
            Some((file, place, root)) => {
                (Some((file, place)), folder_name(&root["name"]), root["plugins"][place].clone())
            }
            None => Default::default(),
        };
        let own = root_of(manifest.as_ref());
        let stated = |key: &str| folder_name(&own[key]).or(folder_name(&entry[key]));
        let name = stated("name").or(folder_name(&folder.file_name().map(|name| name.to_string_lossy()).into()));
        let [name, version, market] = [name, stated("version"), market].map(|text| text.unwrap_or(UNNAMED.to_owned()));
        Self { folder: folder.to_owned(), name, version, market, manifest, listing, is_installed: false }
    }

    /// What its manifest holds, or null if it has none that can be read.
    pub fn stated(&self) -> Value {
        root_of(self.manifest.as_ref())
    }

    /// The same plugin, with each of its paths changed by `to`.
    pub(super) fn moved(&self, to: impl Fn(&Path) -> PathBuf) -> Self {
        let listing = self.listing.as_ref().map(|(file, place)| (to(file), *place));
        Self { folder: to(&self.folder), manifest: self.manifest.as_deref().map(&to), listing, ..self.clone() }
    }

    /// The plugin in `folder`, or if that is a marketplace, the plugins that it holds.
    pub(super) fn all_in(contract: &Contract<'_>, folder: &Path) -> Vec<Self> {
        let own = Self::at(contract, folder);
        match marketplace(contract, folder).filter(|_| own.manifest.is_none()) {
            Some((.., folders)) => folders.into_iter().flatten().map(|folder| Self::at(contract, &folder)).collect(),
            None => vec![own],
        }
    }

    /// Whether it has this host's own manifest or is in its own marketplace, and has not only another's that the host would take too.
    pub fn is_made_for(&self, contract: &Contract<'_>) -> bool {
        let own = contract.fact(|facts| &facts.plugin_manifest).and_then(|names| names.first());
        let own_list = contract.fact(|facts| &facts.marketplace).and_then(|names| names.first());
        let lenders = contract.facts(|facts| &facts.loads_hooks_of, None);
        let is_its_own = |manifest: &PathBuf| {
            !lenders.is_empty()
                && !lenders
                    .iter()
                    .flat_map(|lender| &lender.value.manifests)
                    .any(|name| *manifest == self.folder.join(name))
        };
        self.manifest.as_ref().is_some_and(is_its_own)
            || super::functions::is_its_package(contract, &self.folder)
            || own.is_some_and(|own| self.folder.join(own).is_file())
            || self.listing.as_ref().zip(own_list).is_some_and(|((file, _), own)| file.ends_with(own))
    }

    /// Whether the plugin is made for `other` too, and that host takes hooks from its `file`.
    pub(crate) fn is_read_by(&self, other: &Contract<'_>, file: &Path) -> bool {
        let (theirs, Some(config)) = (Self::at(other, &self.folder), &other.table.config) else { return false };
        let named = &theirs.stated()[&config.keys.events];
        let names: Vec<&str> =
            named.as_array().into_iter().flatten().chain([named]).filter_map(Value::as_str).collect();
        let replaces = other.fact(|facts| &facts.manifest_hooks).is_some_and(|way| way.replace_default)
            && (!names.is_empty() || named.get(&config.keys.events).is_some() || *named == serde_json::json!({}));
        let mut files = names.into_iter().chain((!replaces).then_some(other.plugin_file()));
        theirs.is_made_for(other)
            && files.any(|name| {
                self.folder.join(name).canonicalize().is_ok_and(|own| file.canonicalize().is_ok_and(|file| file == own))
            })
    }

    fn filled(&self, template: &str, home: &Path) -> PathBuf {
        let slot = |name: &str| match name {
            "home" => Some(home.to_string_lossy().into_owned()),
            "market" => Some(self.market.clone()),
            "name" => Some(self.name.clone()),
            "version" => Some(self.version.clone()),
            _ => None,
        };
        hostcontract_base::text::fill(template, slot).into()
    }

    /// Where the host installs it for the user whose home that is.
    pub(crate) fn installed_in(&self, contract: &Contract<'_>, home: &Path) -> PathBuf {
        self.filled(contract.fact(|facts| &facts.plugin_folder).map_or("{home}/plugins/{name}", String::as_str), home)
    }

    pub(crate) fn data_in(&self, contract: &Contract<'_>, home: &Path) -> Option<PathBuf> {
        contract.fact(|facts| &facts.plugin_data).map(|template| self.filled(template, home))
    }

    /// The folder of its marketplace, and where the host clones that.
    pub(crate) fn marketplace_in(&self, contract: &Contract<'_>, home: &Path) -> Option<(PathBuf, PathBuf)> {
        let folder = self.listing.as_ref()?.0.canonicalize().ok()?.ancestors().nth(2)?.to_owned();
        Some((folder, self.filled(contract.fact(|facts| &facts.marketplace_folder)?, home)))
    }
}

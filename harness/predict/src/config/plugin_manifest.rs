//! What in a manifest, or in the entry of a marketplace, keeps a host from loading the plugin.

use super::plugin::Plugin;
use super::reader::Reader;
use super::unchecked_settings::Unchecked;
use hostcontract_base::json::escape_token;
use hostcontract_base::text::clip;
use hostcontract_report::Code;
use hostcontract_report::Severity;
use hostcontract_tables::ConfigFault;
use serde_json::Value;

/// The objects that `keys` lead to from `value`, each with its pointer. `*` stands for each key.
fn objects<'v>(value: &'v Value, keys: &[&str], pointer: String) -> Vec<(String, &'v Value)> {
    let Some(members) = value.as_object() else { return Vec::new() };
    let Some((first, rest)) = keys.split_first() else { return vec![(pointer, value)] };
    let wanted = members.iter().filter(|(key, _)| *first == "*" || key == first);
    wanted.flat_map(|(key, member)| objects(member, rest, format!("{pointer}/{}", escape_token(key)))).collect()
}

impl Reader<'_> {
    pub(crate) fn manifest_values(&mut self) {
        for row in self.contract.facts(|facts| &facts.manifest_key, None) {
            let keys: Vec<&str> = row.name.split('.').collect();
            let Some((key, parents)) = keys.split_last() else { continue };
            for (pointer, object) in objects(&self.document.root, parents, String::new()) {
                let (pointer, message) = match object.get(key) {
                    Some(value) if !row.value.admits(value) => (
                        format!("{pointer}/{key}"),
                        format!("the manifest's `{}` cannot be {}", row.name, clip(&value.to_string(), 60)),
                    ),
                    None if row.value.is_required => (pointer, format!("the manifest lacks `{}`", row.name)),
                    _ => continue,
                };
                self.fault(ConfigFault::ManifestValue, Some(&pointer), &message, &format!("give it {}", row.value));
            }
        }
    }

    /// The host installs such a plugin all the same, without the part that is missing.
    pub(super) fn missing_parts(&mut self, plugin: &Plugin) {
        let hooks_key = self.contract.table.config.as_ref().map(|config| &config.keys.events);
        let members = self.document.root.as_object().into_iter().flatten().filter(|(key, _)| Some(*key) != hooks_key);
        for (key, value) in members {
            let paths = value.as_array().into_iter().flatten().chain([value]).filter_map(Value::as_str);
            let is_missing =
                |path: &&str| path.starts_with("./") && !path.contains('*') && !plugin.folder.join(path).exists();
            for path in paths.filter(is_missing) {
                self.report(
                    Code::ConfigMistake,
                    Severity::Warning,
                    &format!("/{}", escape_token(key)),
                    format!("the manifest's `{key}` names {}, which does not exist", clip(path, 60)),
                    "users get the plugin without that part".to_owned(),
                    "write the path relative to the plugin's folder".to_owned(),
                );
            }
        }
    }

    /// A user gets these with the plugin, so it is no mistake if they are not among the `installed` ones.
    pub(super) fn dependencies(&mut self, installed: &[Plugin]) {
        let Some(key) = self.contract.fact(|facts| &facts.dependency_key) else { return };
        for (index, needed) in self.document.root[key].as_array().into_iter().flatten().enumerate() {
            let written = needed.as_str().or(needed["name"].as_str()).unwrap_or_default();
            let name = written.split_once('@').map_or(written, |(name, _market)| name);
            if installed.iter().all(|plugin| plugin.name != name) {
                self.unchecked = Some(Unchecked::of(format!(
                    "a plugin that needs the plugin `{}`, which is not under test",
                    clip(name, 60)
                )));
                self.report(
                    Code::ConfigMistake,
                    Severity::Note,
                    &format!("/{key}/{index}"),
                    format!("the plugin needs the plugin `{}`, which is not under test", clip(name, 60)),
                    format!("without that plugin, {} runs none of this plugin's hooks", self.host()),
                    "add that plugin's folder to `plugins`".to_owned(),
                );
            }
        }
    }

    /// Checks the path by which the entry at `pointer` of a marketplace names its plugin.
    pub(super) fn source(&mut self, pointer: &str) {
        let (root, pointer) = (&self.document.root, format!("{pointer}/source"));
        let Some((start, path)) =
            self.contract.fact(|facts| &facts.source_start).zip(root.pointer(&pointer).and_then(Value::as_str))
        else {
            return;
        };
        if !path.starts_with(start) && !path.starts_with(['.', '/']) && root["metadata"]["pluginRoot"].is_null() {
            let (message, right) =
                (format!("the `source` of this plugin does not start with `{start}`"), format!("{start}{path}"));
            let consequence = format!("{} refuses to install the plugin, so none of its hooks run", self.host());
            self.report(
                Code::ConfigMistake,
                Severity::Error,
                &pointer,
                message,
                consequence,
                format!("write \"{right}\""),
            );
            self.offer(&pointer, Some(hostcontract_report::Fix::Value(right.into())));
        }
    }

    /// Checks the entry at `pointer` of a marketplace, for a plugin that also has a manifest.
    pub(super) fn conflicts(&mut self, pointer: &str) {
        let Some(way) = self.contract.fact(|facts| &facts.listed_hooks) else { return };
        let entry = self.document.root.pointer(pointer).unwrap_or(&Value::Null);
        let whole = way.is_whole_if.as_ref().filter(|whole| entry[&whole.key] == whole.value);
        if let Some((whole, key)) = whole.zip(way.conflicts.iter().find(|key| entry.get(key).is_some())) {
            self.fault(
                ConfigFault::ManifestValue,
                Some(&format!("{pointer}/{key}")),
                &format!(
                    "a marketplace entry whose `{}` is {} cannot have `{key}` if the plugin also has a manifest",
                    whole.key, whole.value
                ),
                &format!("remove `{}` from the entry, or move `{key}` into the manifest", whole.key),
            );
        }
    }
}

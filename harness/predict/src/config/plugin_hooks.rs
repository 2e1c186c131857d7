//! Which of a plugin's files and entries a host takes hooks from.

use super::reader::Reader;
use hostcontract_report::Code;
use hostcontract_report::{Fix, Severity};
use hostcontract_tables::ConfigFault;
use serde_json::Value;

/// What a manifest says about hooks, besides those that stand in it.
#[derive(Debug, Default)]
pub(super) struct Named {
    /// Relative to the plugin's folder, each with its place in the manifest.
    pub files: Vec<(String, String)>,
    pub replaces_default: bool,
}

impl Reader<'_> {
    /// Reads the hooks of the manifest, or of the entry of a marketplace, that stands at `pointer`.
    pub(super) fn manifest(&mut self, pointer: &str) -> Named {
        let (key, mut named) = (&self.section.keys.events, Named::default());
        let listed = self.contract.fact(|facts| &facts.listed_hooks).filter(|_| !pointer.is_empty());
        let pointer = format!("{pointer}/{key}");
        let Some(hooks) = self.document.root.pointer(&pointer) else { return named };
        if listed.is_some_and(|listed| !listed.takes_inline || !hooks.is_object()) {
            let message = format!("{} does not read `{key}` in this form from a marketplace", self.host());
            let (consequence, help) = ("those hooks never run", "name them in the plugin's manifest");
            self.report(
                Code::ConfigMistake,
                Severity::Warning,
                &pointer,
                message,
                consequence.to_owned(),
                help.to_owned(),
            );
            return named;
        }
        let way = self.contract.fact(|facts| &facts.manifest_hooks);
        let (replace_default, are_wrapped) = way.map_or((false, false), |way| (way.replace_default, way.are_wrapped));
        let items: Vec<(String, &Value)> = match hooks.as_array() {
            Some(_) if way.is_some_and(|way| way.ignores_a_list) => Vec::new(),
            Some(items) if way.is_some_and(|way| way.list_of_one_wraps) && matches!(items[..], [Value::Object(_)]) => {
                self.events(&items[0], &format!("{pointer}/0"));
                return Named { replaces_default: replace_default, ..named };
            }
            Some(items) => items.iter().enumerate().map(|(index, item)| (format!("{pointer}/{index}"), item)).collect(),
            None => vec![(pointer, hooks)],
        };
        for (pointer, item) in items {
            match (item.as_str(), item.get(key)) {
                (Some(path), _) if path.starts_with("./") => {
                    if !replace_default
                        && path[2..] == *self.contract.plugin_file()
                        && self.contract.loss(ConfigFault::ManifestNamesDefault, "").is_some()
                    {
                        let message = format!(
                            "the manifest names {path}, which the host already loads by itself, so the file is listed twice"
                        );
                        self.fault(
                            ConfigFault::ManifestNamesDefault,
                            Some(&pointer),
                            &message,
                            "remove that path from the manifest",
                        );
                    }
                    named.files.push((path.to_owned(), pointer));
                }
                (Some(path), _) => {
                    let message = "the path of a hooks file does not start with `./`";
                    let survives =
                        self.fault(ConfigFault::ManifestPath, Some(&pointer), message, &format!("write \"./{path}\""));
                    self.offer(&pointer, Some(Fix::Value(format!("./{path}").into())));
                    if !survives {
                        continue;
                    }
                    named.files.push((path.to_owned(), pointer));
                }
                (None, Some(events)) if are_wrapped => self.events(events, &format!("{pointer}/{key}")),
                // An empty object names no hooks, and takes the place of the default all the same.
                (None, None) if !are_wrapped || item.as_object().is_some_and(|events| events.is_empty()) => {
                    self.events(item, &pointer)
                }
                (None, _) => {
                    let (message, help) = match are_wrapped {
                        true => (
                            format!("the events in a manifest must be nested under two levels of `{key}`"),
                            format!("write \"{key}\": {{ \"{key}\": {{ ... }} }}"),
                        ),
                        false => (
                            format!("the events in a manifest must be nested under only one level of `{key}`"),
                            format!("remove the inner `{key}`"),
                        ),
                    };
                    let events = item.get(key).unwrap_or(item).as_object().into_iter().flat_map(|events| events.keys());
                    let help = format!(
                        "move the hooks to {}, which works on every host; or, if no other host reads this manifest, {help}",
                        self.contract.plugin_file()
                    );
                    self.fault_about(events, ConfigFault::ManifestForm, &pointer, &message, &help);
                    continue;
                }
            }
            named.replaces_default = replace_default;
        }
        named
    }
}

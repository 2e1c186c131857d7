//! Changes to a project's hooks and rules that are tried in its copy. The user's files stay as they are.

use hostcontract_base::json::merge;
use hostcontract_base::text_file::read_text;
use hostcontract_predict::config::{Adapter, Document, Handler};
use hostcontract_predict::rules::{Condition, Rule};
use indexmap::IndexMap;
use regex::regex;
use serde_json::Value;
use std::path::{Path, PathBuf};

/// New texts for files of one project.
#[derive(Debug, Clone)]
pub(crate) struct ConfigEdit<'a> {
    adapter: &'a Adapter,
    roots: IndexMap<PathBuf, Value>,
    texts: IndexMap<PathBuf, String>,
}

fn remove_text(value: &mut Value, text: &str) {
    match value {
        Value::Array(items) => items.retain(|item| item != text),
        Value::Object(members) => members.values_mut().for_each(|member| remove_text(member, text)),
        _ => {}
    }
}

/// Each change gives `None` if its file cannot be changed in the copy.
impl<'a> ConfigEdit<'a> {
    pub(crate) fn new(adapter: &'a Adapter) -> Self {
        Self { adapter, roots: IndexMap::new(), texts: IndexMap::new() }
    }

    /// A config that is in no place of the host's is read from the real file.
    fn in_the_copy(&self, file: &Path) -> Option<PathBuf> {
        let whole = hostcontract_sandbox::files::tidy(&std::path::absolute(file).ok()?);
        let is_copied = whole.starts_with(&self.adapter.root) || self.in_the_home(&whole).is_some();
        (is_copied && self.adapter.loose.is_none()).then_some(whole)
    }

    /// How a case names `file`, if an installer has put it in the home.
    fn in_the_home(&self, file: &Path) -> Option<PathBuf> {
        let inside = file.strip_prefix(&self.adapter.home.as_ref()?.folder).ok();
        inside.filter(|_| !file.starts_with(&self.adapter.root)).map(|inside| Path::new("~").join(inside))
    }

    fn root(&mut self, file: &Path) -> Option<&mut Value> {
        let file = self.in_the_copy(file).filter(|file| file.extension().is_none_or(|ending| ending != "md"))?;
        let root = if file.exists() { Document::read(&file).ok()?.root } else { Value::Object(Default::default()) };
        Some(self.roots.entry(file).or_insert(root)).filter(|root| root.is_object())
    }

    fn text(&mut self, file: &Path) -> Option<&mut String> {
        let file = self.in_the_copy(file)?;
        let text = if file.exists() { read_text(&file).ok()? } else { String::new() };
        Some(self.texts.entry(file).or_insert(text))
    }

    pub(crate) fn entry(&mut self, handler: &Handler) -> Option<&mut Value> {
        self.root(&handler.place.as_ref()?.0)?.pointer_mut(&handler.pointer)
    }

    /// The matcher stands in the entry, or in the group around it.
    pub(crate) fn matcher(&mut self, handler: &Handler, key: &str) -> Option<&mut Value> {
        let root = self.root(&handler.place.as_ref()?.0)?;
        let mut above = Path::new(&handler.pointer).ancestors().map(|above| format!("{}/{key}", above.display()));
        let pointer = above.find(|pointer| root.pointer(pointer).is_some())?;
        root.pointer_mut(&pointer)
    }

    /// A text goes at the end of the file, and anything else is merged into its settings.
    pub(crate) fn add(&mut self, file: &Path, addition: Value) -> Option<()> {
        match addition {
            Value::String(lines) => self.text(file)?.push_str(&format!("\n{lines}\n")),
            settings => merge(self.root(file)?, settings),
        }
        Some(())
    }

    pub(crate) fn remove_hook(&mut self, handler: &Handler) -> Option<()> {
        let (file, _) = handler.place.as_ref()?;
        let (list, index) = handler.pointer.rsplit_once('/')?;
        if let Some(root) = self.root(file) {
            let entries = root.pointer_mut(list)?.as_array_mut()?;
            let index = index.parse().ok().filter(|index| *index < entries.len())?;
            entries.remove(index);
            return Some(());
        }
        let (text, in_double_quotes) = (self.text(file)?, Value::from(handler.command.as_str()).to_string());
        let forms =
            [&handler.command, &in_double_quotes[1..in_double_quotes.len() - 1], &handler.command.replace('\'', "''")];
        let written = forms.into_iter().find(|form| !form.is_empty() && text.contains(form))?;
        *text = text.replacen(written, "exit 0", 1);
        Some(())
    }

    /// Removes a hook's entry. A function has none, so all the functions of its module go.
    pub(crate) fn switch_off(&mut self, handler: &Handler) -> Option<()> {
        match handler.module() {
            Some(module) => self.text(module).map(|text| *text = "export default async () => ({});\n".to_owned()),
            None => self.remove_hook(handler),
        }
    }

    /// `rank` is its place among the rules of its file.
    pub(crate) fn remove_rule(&mut self, rule: &Rule, rank: usize) -> Option<()> {
        match rule.condition {
            Condition::Permission(_) => remove_text(self.root(&rule.file)?, &rule.text),
            Condition::Prefix(_) => {
                let text = self.text(&rule.file)?;
                let decisions = regex!(r#"(?m)^\s*#.*$|decision\s*=\s*["'](forbidden|prompt)"#).captures_iter(text);
                let decision = decisions.filter_map(|found| found.get(1)).nth(rank)?.range();
                text.replace_range(decision, "allow");
            }
            Condition::Unreadable => return None,
        }
        Some(())
    }

    /// As the `files` of a case.
    pub(crate) fn into_files(self) -> IndexMap<String, String> {
        let of_roots = self.roots.iter().map(|(file, root)| (file.clone(), Document::text_for(file, root)));
        let name = |file: PathBuf| self.in_the_home(&file).unwrap_or(file).to_string_lossy().into_owned();
        of_roots.chain(self.texts.clone()).map(|(file, text)| (name(file), text)).collect()
    }
}

//! Reads a hook's scripts for variables and fields that the host never gives it.

use super::command::CommandLine;
use crate::config::is_about_a_tool;
use crate::config::{Handler, Loaded, files_of_a_module, shown};
use crate::rules::Script;
use crate::simulated_host::input_field;
use hostcontract_base::text_file::read_text;
use hostcontract_report::Code;
use hostcontract_report::{Finding, Severity};
use hostcontract_tables::{Contract, Event, Tables, Target};
use regex::regex;
use std::path::PathBuf;

/// How many files beside a script are read as its modules.
const MODULE_LIMIT: usize = 200;
const LARGEST_SCRIPT: u64 = 4 << 20;

/// A file that a hook runs.
pub(super) struct Source {
    pub file: PathBuf,
    pub text: String,
}

impl Source {
    pub(super) fn is_shell(&self) -> bool {
        self.file.extension().is_some_and(|ending| ending == "sh")
            || self.text.lines().next().is_some_and(|first| first.starts_with("#!") && first.ends_with("sh"))
    }

    /// The first match of `pattern` that is not in a line of comment.
    pub(super) fn find(&self, pattern: &regex::Regex) -> Option<regex::Match<'_>> {
        let line_before = |end: usize| self.text[..end].rsplit('\n').next().unwrap_or_default().trim_start();
        pattern
            .find_iter(&self.text)
            .find(|found| !["#", "//"].iter().any(|mark| line_before(found.end()).starts_with(mark)))
    }

    /// A warning about the line that has `offset`.
    pub(super) fn finding(&self, offset: usize, code: Code, message: String) -> Finding {
        Finding::new(code, Severity::Warning, &self.file, message).at(line_at(&self.text, offset), 1)
    }
}

/// The files that the command names.
pub(super) fn scripts(line: &CommandLine<'_>) -> Vec<Source> {
    if let Some(module) = line.handler.module() {
        return files_of_a_module(module).into_iter().map(|(file, text)| Source { file: shown(&file), text }).collect();
    }
    let files = line.commands().into_iter().flatten().filter_map(|word| line.resolve(&word));
    // A larger file is a compiled program.
    let files = files.filter(|file| file.metadata().is_ok_and(|own| own.is_file() && own.len() < LARGEST_SCRIPT));
    files.filter_map(|file| Some(Source { file: shown(&file), text: read_text(&file).ok()? })).collect()
}

/// Whether the source of `handler` looks as if it could refuse an action.
pub fn may_refuse(contract: &Contract<'_>, handler: &Handler) -> bool {
    let throws = |text: &String| contract.has_only_functions() && regex!(r"\bthrow\b|\bblock\s*:").is_match(text);
    source_texts(contract, handler)
        .iter()
        .any(|text| throws(text) || regex!(r#"exit[ (]*2|\bdeny\s*:|["'](deny|block|ask)\\?["']"#).is_match(text))
}

/// Those, and then the files of their language that they may import: in their plugin, or else in their folder.
fn with_modules(line: &CommandLine<'_>) -> Vec<(PathBuf, String)> {
    let mut all = Vec::from_iter(scripts(line).into_iter().map(|source| (source.file, source.text)));
    let Some((first, _)) = all.first().cloned().filter(|(file, _)| file.extension().is_some()) else { return all };
    let (folder, depth) =
        line.plugin_folder().map_or((PathBuf::from(".").join(first.with_file_name("")), 2), |folder| (folder, 4));
    let is_own = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !name.starts_with('.') && !name.contains("test") && name != "node_modules"
    };
    let files =
        walkdir::WalkDir::new(folder).max_depth(depth).sort_by_file_name().into_iter().filter_entry(is_own).flatten();
    let modules = files.filter(|entry| entry.path().extension() == first.extension()).take(MODULE_LIMIT);
    all.extend(modules.filter_map(|entry| {
        Some((shown(entry.path().strip_prefix(".").unwrap_or(entry.path())), read_text(entry.path()).ok()?))
    }));
    all
}

/// The files that the command of `handler` names, each with its text.
pub fn scripts_of(contract: &Contract<'_>, handler: &Handler) -> Vec<(PathBuf, String)> {
    scripts(&CommandLine::of(contract, handler)).into_iter().map(|source| (source.file, source.text)).collect()
}

/// The command of `handler`, and the text of each file that it may run.
pub fn source_texts(contract: &Contract<'_>, handler: &Handler) -> Vec<String> {
    with_modules(&CommandLine::of(contract, handler))
        .into_iter()
        .map(|(_, text)| text)
        .chain([handler.command.clone()])
        .collect()
}

/// The text of each list or file of settings that a script of `handler` names, such as `patterns.yaml`.
pub fn data_texts(contract: &Contract<'_>, handler: &Handler) -> Vec<String> {
    let sources = scripts(&CommandLine::of(contract, handler));
    let names = sources.iter().flat_map(|source| {
        regex!(r"(?:[\w.-]+/)*[\w.-]+\.(?:ya?ml|json|toml|txt|conf|cfg|ini|list)\b").find_iter(&source.text)
    });
    // A variable often stands for the first part of the path.
    let ends = Vec::from_iter(names.flat_map(|name| {
        let starts = name.as_str().match_indices('/').map(|(place, _)| place + 1);
        [0].into_iter().chain(starts).map(move |start| &name.as_str()[start..])
    }));
    let beside = sources.iter().flat_map(|source| source.file.ancestors().skip(1).take(2));
    let folders = beside.chain([handler.project.as_path()]).chain(handler.home.as_deref());
    let files =
        indexmap::IndexSet::<PathBuf>::from_iter(folders.flat_map(|folder| ends.iter().map(|end| folder.join(end))));
    // The host's own config names the folder only to find a script there.
    let is_the_config = |file: &PathBuf| handler.place.as_ref().is_some_and(|(config, _)| *config == shown(file));
    files.iter().filter(|file| !is_the_config(file)).filter_map(|file| read_text(file).ok()).collect()
}

fn line_at(text: &str, offset: usize) -> u64 {
    text[..offset].matches('\n').count() as u64 + 1
}

/// Where `text` reads a member of that name, in Python, JavaScript or jq.
fn access(text: &str, name: &str) -> Option<usize> {
    let places = text.match_indices(name).map(|(start, _)| start);
    places.into_iter().find(|start| {
        let (before, after) = (&text[..*start], &text[start + name.len()..]);
        let is_whole = !after.starts_with(|next: char| next.is_alphanumeric() || next == '_' || next == '(');
        let is_a_comment =
            before.rsplit('\n').next().is_some_and(|line| line.trim_start().starts_with(['#', '*', '/']));
        is_whole
            && !is_a_comment
            && [".", "[\"", "['", "get(\"", "get('"].iter().any(|opening| before.ends_with(opening))
    })
}

fn camel_case(name: &str) -> String {
    let capital = |word: &str| word.get(..1).map(|first| first.to_uppercase() + &word[1..]).unwrap_or_default();
    name.split('_').enumerate().map(|(place, word)| if place == 0 { word.to_owned() } else { capital(word) }).collect()
}

fn unsent_fields(tables: &Tables, line: &CommandLine<'_>, event: &Event) -> Vec<Finding> {
    let (contract, own, all) = (line.contract, scripts(line).len(), with_modules(line));
    let mistakes = contract.facts(|facts| &facts.mistaken_for, Some(&event.name));
    // The name that its config has for the event may choose other names for the fields.
    let dialect = line.handler.event.as_ref().and_then(|name| contract.event(name).ok()).map_or(event, |(_, own)| own);
    let names_the_event = |name: &str| name == contract.table.identity.event && dialect.same_as.is_none();
    let is_sent = |name: &str| dialect.shape.member(name).is_some() || names_the_event(name);
    let mut findings = Vec::new();
    // A row that names its events may be about a member of a tool's input.
    let inner = mistakes
        .iter()
        .filter(|row| !row.events.is_empty() && !is_sent(&row.name) || names_the_event(&row.name))
        .map(|row| &row.name);
    let fields = dialect.shape.members.iter().map(|(name, _)| name).chain(inner);
    for real in indexmap::IndexSet::<&String>::from_iter(fields) {
        let known = mistakes
            .iter()
            .filter(|row| row.name == *real)
            .flat_map(|row| row.value.clone())
            .map(|name| (name, all.len()));
        // Another casing may be any object's member, so only the script itself is searched, for a name that occurs nowhere.
        let recased = (!all.iter().any(|(_, text)| text.contains(real.as_str()))
            && *real != contract.table.identity.event)
            .then(|| {
                let usual = dialect.dialect.keys.iter().find(|(_, own)| *own == real).map(|(usual, _)| usual.clone());
                (usual.unwrap_or_else(|| camel_case(real)), own)
            });
        for (wrong, reach) in known.chain(recased).filter(|(wrong, _)| !is_sent(wrong)) {
            let reads_only_that = |(file, text): &(PathBuf, String)| {
                Some((file.clone(), line_at(text, access(text, &wrong).filter(|_| access(text, real).is_none())?)))
            };
            let reads_the_real_one = all[..own].iter().any(|(_, text)| access(text, real).is_some());
            let Some((file, number)) = all[..reach].iter().find_map(reads_only_that).filter(|_| !reads_the_real_one)
            else {
                continue;
            };
            let message = format!(
                "the hook seems to read `{wrong}` from the payload, but {} does not send that field under `{}`",
                contract.table.title, dialect.name
            );
            // The same script often serves another host, which may send that very field.
            let has_it = |shape: &hostcontract_tables::Shape| {
                shape.member(&wrong).is_some() || shape.members.iter().any(|(_, inner)| inner.member(&wrong).is_some())
            };
            let others = tables
                .iter()
                .filter(|table| table.name != contract.table.name && line.is_shared_with(tables, table, &file));
            let mut others = others.filter(|table| {
                table.events.iter().any(|own| own.means == event.means && has_it(&own.shape))
                    || table.tools.iter().any(|tool| has_it(&tool.shape))
            });
            let help = others.next().map_or(format!("read `{real}`"), |other| {
                format!("also read `{real}`, and keep `{wrong}` for {}", other.title)
            });
            findings.push(
                Finding::new(Code::UnsentField, Severity::Warning, &file, message)
                    .at(number, 1)
                    .so("the hook gets no value for that field")
                    .help(help),
            );
        }
    }
    findings
}

struct Variables<'a> {
    line: &'a CommandLine<'a>,
    set: Vec<String>,
    /// The variables of any host that name a folder, each with this host's own for that folder.
    of_any_host: Vec<(String, Option<String>)>,
    fields: Vec<String>,
}

impl Variables<'_> {
    /// The field that `name` looks like. Of a field and its member, that is the member.
    fn field(&self, name: &str) -> Option<&String> {
        let ends =
            self.fields.iter().filter_map(|field| Some((name.rfind(&field.to_uppercase())? + field.len(), field)));
        ends.max_by_key(|(end, field)| (*end, field.len())).map(|(_, field)| field)
    }

    fn finding(&self, name: &str, finding: impl FnOnce(String) -> Finding) -> Option<Finding> {
        let Self { line, .. } = self;
        if self.set.iter().any(|set| set == name) {
            return None;
        }
        let (own, host) = (CommandLine::variables_of(line.contract), &line.contract.table.name);
        let another = self.of_any_host.iter().find(|(other, _)| other == name);
        let help = match (self.field(name), own.iter().any(|(own, _)| own == name)) {
            (_, true) => "that variable is set only for a plugin's hooks; use the project's folder instead".to_owned(),
            _ if line
                .contract
                .fact(|facts| &facts.unset_variables)
                .is_some_and(|names| names.iter().any(|unset| unset == name)) =>
            {
                format!("use a variable that `hostcontract show {host} hooks` lists")
            }
            _ if another.is_some() => match another.and_then(|(_, own)| own.as_ref()) {
                Some(own) => format!("that variable belongs to another host; write `${{{own}}}`"),
                None => format!(
                    "that variable belongs to another host; use a variable that `hostcontract show {host} hooks` lists, or `$(git rev-parse --show-toplevel)`"
                ),
            },
            (Some(field), _) => format!("the payload comes as JSON on standard input; read `{field}` from there"),
            (None, _) => return None,
        };
        Some(
            finding(format!("{} does not set `${name}` for this hook", line.contract.table.title))
                .so("the variable is empty")
                .help(help),
        )
    }

    /// The variables that a shell script needs from outside, each with its offset.
    fn needed(text: &str) -> Vec<(String, usize)> {
        let script = Script::parse(text);
        let has_includes = script
            .commands
            .iter()
            .any(|command| command.words.first().is_some_and(|word| word == "." || word == "source"));
        // A name that stands anywhere without its `$` may be assigned there, and one with an operator has a default.
        let is_needed = |name: &String| {
            let uses = script.expansions.iter().filter(|found| found.name == *name && !found.has_operator).count();
            let code = text
                .lines()
                .filter(|line| !line.trim_start().starts_with('#'))
                .flat_map(|line| line.split(|next: char| !next.is_alphanumeric() && next != '_'));
            code.filter(|word| word == name).count() == uses
        };
        let mut needed: Vec<_> = script
            .expansions
            .iter()
            .filter(|found| !has_includes && is_needed(&found.name))
            .map(|found| (found.name.clone(), found.span.start))
            .collect();
        needed.sort();
        needed.dedup_by(|later, earlier| later.0 == earlier.0);
        needed
    }

    fn findings(&self) -> Vec<Finding> {
        let (line, mut findings) = (self.line, Vec::new());
        for (name, _) in Self::needed(&line.handler.command) {
            let starts_the_path =
                line.program().is_some_and(|program| program.word.trim_start_matches(['$', '{']).starts_with(&name));
            let finding = self.finding(&name, |message| {
                line.finding(
                    Code::UnsetVariable,
                    if starts_the_path { Severity::Error } else { Severity::Warning },
                    message,
                )
            });
            findings.extend(finding.map(|finding| {
                if starts_the_path { finding.so("the script is not found, and the hook cannot start") } else { finding }
            }));
        }
        let from_code = regex!(r#"(?:environ(?:\.get\(|\[)|getenv\(|\.env[.\[])["']?([A-Z_]+)"#);
        for source in scripts(line) {
            let (is_shell, Source { file, text }) = (source.is_shell(), source);
            let reads_its_input = text.contains("stdin") || text.contains("(0");
            let of_code = from_code.captures_iter(&text).filter(|_| !reads_its_input).filter_map(|found| found.get(1));
            let of_code = of_code
                .map(|name| (name.as_str().to_owned(), name.start()))
                .filter(|(name, _)| self.field(name).is_some());
            for (name, offset) in if is_shell { Self::needed(&text) } else { of_code.collect() } {
                findings.extend(self.finding(&name, |message| {
                    Finding::new(Code::UnsetVariable, Severity::Warning, &file, message).at(line_at(&text, offset), 1)
                }));
            }
        }
        findings
    }
}

pub fn check_scripts(tables: &Tables, contract: &Contract<'_>, loaded: &Loaded, handlers: &[Handler]) -> Vec<Finding> {
    let hosts = tables
        .iter()
        .filter(|table| !table.is_opt_in)
        .filter_map(|table| tables.contract(&Target::of_host(table.name())).ok());
    let of_any_host: Vec<(String, String)> = hosts
        .flat_map(|host| CommandLine::variables_of(&host))
        .filter(|(_, template)| super::command::FOLDER_SLOTS.contains(&template.as_str()))
        .collect();
    let mut findings = Vec::new();
    for handler in handlers.iter().filter(|handler| !handler.command.is_empty()) {
        let Some(event) = handler.means.and_then(|means| contract.event_that_means(means)) else { continue };
        let line = CommandLine::of(contract, handler);
        // A file that is in no project may be a plugin's.
        let may_be_a_plugin = line.plugin_folder().is_some() || handler.project.as_os_str().is_empty();
        let own = CommandLine::variables_of(contract)
            .into_iter()
            .filter(|(_, template)| may_be_a_plugin || !template.contains("{plugin"));
        let of_tools = contract
            .table
            .tools
            .iter()
            .filter(|_| is_about_a_tool(contract, event))
            .flat_map(|tool| tool.shape.member(input_field(contract)?))
            .flat_map(|input| &input.members);
        let variables = Variables {
            line: &line,
            set: own.chain(loaded.variables.clone()).map(|(name, _)| name).collect(),
            of_any_host: of_any_host
                .iter()
                .map(|(name, slot)| {
                    (name.clone(), line.variable_for(tables, slot).filter(|_| line.plugin_folder().is_some()))
                })
                .collect(),
            fields: event
                .shape
                .members
                .iter()
                .chain(of_tools)
                .map(|(key, _)| key.clone())
                .filter(|key| key.contains('_'))
                .collect(),
        };
        findings.extend(variables.findings().into_iter().chain(unsent_fields(tables, &line, event)));
    }
    findings
}

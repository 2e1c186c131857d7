//! Rules of the form `Tool` or `Tool(pattern)`.

use super::call::Call;
use super::script::{Script, SimpleCommand};
use hostcontract_sandbox::files::tidy;
use hostcontract_tables::choices::{ConditionCommand, ConditionFolder};
use hostcontract_tables::{Contract, Effect, Glob};
use ignore::gitignore::GitignoreBuilder;
use std::path::{Path, PathBuf};

/// A rule sees through these programs to the command that they start.
const WRAPPERS: [&str; 4] = ["env", "timeout", "time", "nohup"];
/// Whether it sees through these is not known.
const OTHER_WRAPPERS: [&str; 11] =
    ["sudo", "doas", "xargs", "command", "builtin", "exec", "nice", "stdbuf", "watch", "setsid", "noglob"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// It denies a call, or puts it to the user.
    Permission,
    /// It says for which calls a handler runs. In doubt, a host runs the hook.
    Condition,
}

/// How a build reads a pattern.
#[derive(Debug, Clone, Copy)]
struct Reading {
    purpose: Purpose,
    sees_through_wrappers: bool,
    finds_a_folder_at_any_depth: bool,
}

impl Reading {
    fn of(contract: &Contract<'_>, purpose: Purpose) -> Self {
        let is_a_condition = purpose == Purpose::Condition;
        Self {
            purpose,
            sees_through_wrappers: !is_a_condition
                || !contract.chooses(|facts| &facts.condition_command, ConditionCommand::Wrapper),
            finds_a_folder_at_any_depth: is_a_condition
                && contract.chooses(|facts| &facts.condition_folder, ConditionFolder::AtAnyDepth),
        }
    }
}

#[derive(Debug, Clone)]
pub struct PermissionRule {
    pub tool: String,
    pub pattern: Option<String>,
}

/// True if any is true, and otherwise unknown if any is unknown.
fn any(answers: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    answers
        .into_iter()
        .try_fold(Some(false), |all, one| if one == Some(true) { None } else { Some(all.and(one)) })
        .unwrap_or(Some(true))
}

fn glob_matches(pattern: &str, text: &str) -> bool {
    pattern.parse::<Glob>().is_ok_and(|glob| glob.matches(text))
}

fn command_matches(pattern: &str, command: &SimpleCommand, reading: Reading) -> Option<bool> {
    let matches = |words: &[String]| {
        let line = words.join(" ");
        glob_matches(pattern, &line)
            || pattern.strip_suffix(" *").is_some_and(|alone| !alone.contains('*') && alone == line)
    };
    let (mut start, words) = (0, &command.words);
    while reading.sees_through_wrappers && words.get(start).is_some_and(|word| WRAPPERS.contains(&word.as_str())) {
        let is_its_own = |word: &&String| {
            word.starts_with(|first: char| first == '-' || first.is_ascii_digit()) || word.contains('=')
        };
        start += 1 + words[start + 1..].iter().take_while(is_its_own).count();
    }
    let either = |words: &[String]| matches(words) || matches(&words[start..]);
    let is_wrapped = words.get(start).is_some_and(|word| OTHER_WRAPPERS.contains(&word.as_str()));
    match (either(&command.written), either(words)) {
        (true, true) => Some(true),
        (false, false) if is_wrapped && (start..words.len()).any(|from| matches(&words[from..])) => None,
        (false, false) => Some(false),
        _ => None,
    }
}

fn script_matches(pattern: &str, text: &str, reading: Reading) -> Option<bool> {
    // Before `:*`, a host may take a `*` for itself, so only a command that neither reading matches is certain.
    if let Some(prefix) = pattern.strip_suffix(":*").filter(|prefix| prefix.contains('*')) {
        return script_matches(&format!("{}*", prefix.trim_end_matches('*')), text, reading).filter(|matches| !matches);
    }
    let purpose = reading.purpose;
    let pattern = pattern.strip_suffix(":*").map_or_else(|| pattern.to_owned(), |prefix| format!("{prefix} *"));
    let script = Script::parse(text);
    let names_only_a_program = pattern.strip_suffix('*').is_some_and(|name| !name.trim_end().contains([' ', '*']));
    let is_in_doubt =
        script.is_malformed || script.has_here_document || script.has_substitution && !names_only_a_program;
    if purpose == Purpose::Condition && is_in_doubt {
        return Some(true);
    }
    // A host may give up on a variable that the script itself sets, and then runs the hook.
    let is_set_here = |name: &String| text.contains(&format!("for {name} ")) || text.contains(&format!("{name}="));
    if purpose == Purpose::Condition
        && !names_only_a_program
        && script.expansions.iter().any(|found| is_set_here(&found.name))
    {
        return None;
    }
    let of_commands = script.commands.iter().map(|command| command_matches(&pattern, command, reading));
    // A pattern such as `curl * | sh` spans several commands.
    let of_the_whole = (!script.is_malformed && !glob_matches(&pattern, text.trim())).then_some(false);
    let has_a_computed_name =
        script.commands.iter().any(|command| command.written.first().is_some_and(|name| name.contains('$')));
    // It knows the value of only a few variables, and may run the hook over any other.
    let has_an_unknown_word = purpose == Purpose::Condition
        && !names_only_a_program
        && script.expansions.iter().any(|found| found.name != "HOME");
    any(of_commands.chain([of_the_whole.filter(|_| !has_a_computed_name && !has_an_unknown_word)]))
}

/// The pattern is written as in a .gitignore file.
fn path_matches(pattern: &str, path: &Path, folder: &Path, reading: Reading) -> Option<bool> {
    let matches = |base: &Path, pattern: &str| {
        // This crate takes braces for alternatives, which git does not.
        let line = format!("/{}", pattern.trim_end_matches('/').replace('{', "[{]").replace('}', "[}]"));
        let mut lines = GitignoreBuilder::new(".");
        let lines =
            lines.case_insensitive(true).ok()?.allow_unclosed_class(false).add_line(None, &line).ok()?.build().ok()?;
        Some(
            tidy(path)
                .strip_prefix(base)
                .is_ok_and(|inside| lines.matched_path_or_any_parents(inside, true).is_ignore()),
        )
    };
    if let Some(absolute) = pattern.strip_prefix("//") {
        return matches(Path::new("/"), absolute);
    }
    if let Some(in_home) = pattern.strip_prefix("~/") {
        // The home is not known here, so a path that could lie in one is in doubt.
        return matches(Path::new("/"), &format!("**/{in_home}"))
            .filter(|matches| !matches || path.starts_with(folder))
            .map(|_| false);
    }
    let relative = pattern.strip_prefix("./").or(pattern.strip_prefix('/')).unwrap_or(pattern);
    let at_any_depth = || matches(folder, &format!("**/{relative}"));
    let is_anchored = pattern.starts_with('/') || relative.trim_end_matches('/').contains('/');
    let names_one_folder =
        !pattern.starts_with('/') && relative.strip_suffix("/**").is_some_and(|name| !name.contains('/'));
    match matches(folder, relative)? {
        true => Some(true),
        false if !is_anchored && pattern == relative => at_any_depth(),
        false if reading.finds_a_folder_at_any_depth && names_one_folder => at_any_depth(),
        false if is_anchored && reading.purpose == Purpose::Condition => Some(false),
        false => at_any_depth().filter(|deeper| !deeper),
    }
}

impl PermissionRule {
    /// Whether it was meant as a list, as in `Edit(*.ts)|Write(*.ts)`. A host takes all of that for one pattern.
    pub fn is_several(&self) -> bool {
        let starts_a_rule = |rest: &str| {
            rest.trim_start_matches(['|', ',', ' ']).split_once('(').is_some_and(|(tool, _)| {
                tool.starts_with(char::is_uppercase) && tool.chars().all(char::is_alphanumeric)
            })
        };
        self.pattern.as_ref().is_some_and(|pattern| pattern.split(')').skip(1).any(starts_a_rule))
    }

    pub fn parse(text: &str) -> Self {
        match text.strip_suffix(')').and_then(|text| text.split_once('(')) {
            Some((tool, "" | "*")) => Self { tool: tool.to_owned(), pattern: None },
            Some((tool, pattern)) => Self { tool: tool.to_owned(), pattern: Some(pattern.to_owned()) },
            None => Self { tool: text.to_owned(), pattern: None },
        }
    }

    fn names(&self, name: &str, purpose: Purpose) -> bool {
        // The name of an MCP server stands for all its tools.
        let is_of_server = || name.strip_prefix(&self.tool).is_some_and(|tool| tool.starts_with("__"));
        name == self.tool || purpose == Purpose::Permission && (is_of_server() || glob_matches(&self.tool, name))
    }

    /// Whether a rule with this `effect` is about `call`. `None` if that cannot be told.
    pub fn decides(&self, contract: &Contract<'_>, call: &Call, effect: Effect) -> Option<bool> {
        let (Some(pattern), is_named) =
            (&self.pattern, call.names.iter().any(|name| self.names(name, Purpose::Permission)))
        else {
            return self.matches(contract, call, Purpose::Permission);
        };
        let is_on_a_key = pattern.split_once(':').is_some_and(|(key, _)| call.keys.iter().any(|own| own == key.trim()));
        if is_named && (is_on_a_key || pattern.starts_with('!')) {
            return None;
        }
        let covers = contract.facts(|facts| &facts.denial_covers, None);
        let covers =
            covers.iter().any(|row| row.name == self.tool && call.names.iter().any(|name| row.value.contains(name)));
        let is_on_reading =
            contract.table.tools.iter().any(|tool| tool.means == "file.read" && tool.name.matches(&self.tool));
        let of_path = |path: &PathBuf| {
            let in_the_home = pattern.strip_prefix("~/").zip(call.home.as_ref());
            let pattern = in_the_home.map_or(pattern.clone(), |(rest, home)| {
                format!("/{}/{rest}", glob::Pattern::escape(&home.to_string_lossy()))
            });
            let (rule, call) =
                (Self { pattern: Some(pattern), ..self.clone() }, Call { path: Some(path.clone()), ..call.clone() });
            if is_named || !is_on_reading {
                return rule.matches(contract, &call, Purpose::Permission);
            }
            // A rule on reading a file may keep other tools from it too.
            let is_about_it =
                rule.matches(contract, &Call { names: vec![self.tool.clone()], ..call }, Purpose::Permission)?;
            (!is_about_it || covers && effect == Effect::Blocked).then_some(is_about_it)
        };
        match (&call.path, &call.target) {
            (Some(path), Some(target)) => {
                of_path(path).filter(|is_about_it| *is_about_it || of_path(target) == Some(false))
            }
            (Some(path), None) => of_path(path),
            (None, _) => self.matches(contract, call, Purpose::Permission),
        }
    }

    /// `None` if that cannot be told.
    pub fn matches(&self, contract: &Contract<'_>, call: &Call, purpose: Purpose) -> Option<bool> {
        let covered = contract.facts(|facts| &facts.rule_covers, None);
        let covered = covered.iter().find(|row| row.name == self.tool).filter(|_| purpose == Purpose::Permission);
        let is_named = call.names.iter().any(|name| self.names(name, purpose));
        let is_covered = covered.is_some_and(|row| call.names.iter().any(|name| row.value.contains(name)));
        let is_on_files =
            contract.table.tools.iter().any(|tool| tool.means.starts_with("file.") && tool.name.matches(&self.tool));
        let reading = Reading::of(contract, purpose);
        let is_ignored = purpose == Purpose::Permission
            && contract.fact(|facts| &facts.ignored_path_rules).is_some_and(|tools| tools.contains(&self.tool));
        match (&self.pattern, &call.command, &call.path) {
            (Some(_), _, Some(_)) if is_ignored => Some(false),
            (None, ..) if is_named => Some(true),
            (None, ..) => (!is_covered).then_some(false),
            (Some(pattern), Some(command), _) if is_named => script_matches(pattern, command, reading),
            // A host holds the files that some commands name against such a rule too.
            (Some(pattern), Some(command), _) if is_on_files && purpose == Purpose::Permission => {
                let script = Script::parse(command);
                let mut words =
                    script.commands.iter().flat_map(|command| command.words.iter().skip(1)).chain(&script.redirections);
                let misses = |path: &Path| path_matches(pattern, path, &call.folder, reading) == Some(false);
                // So it does with a folder that a command searches or changes to.
                let is_on_the_way = |path: &Path| {
                    let inside = tidy(path).strip_prefix(&call.folder).map(Path::to_owned).unwrap_or_default();
                    inside != Path::new("")
                        && Path::new(pattern.trim_start_matches("./").trim_start_matches('/')).starts_with(inside)
                };
                // The script may have changed to any of these before a command reads its words.
                let mut folders = vec![call.current.clone()];
                for command in script.commands.iter().map(|command| &command.words) {
                    if let [program, .., folder] = &command[..]
                        && ["cd", "pushd"].contains(&program.as_str())
                    {
                        let last = folders.last().unwrap_or(&call.current);
                        folders.extend([call.current.join(folder), last.join(folder)]);
                    }
                }
                let is_apart = |path: PathBuf| misses(&path) && !is_on_the_way(&path);
                words.all(|word| folders.iter().all(|folder| is_apart(folder.join(word)))).then_some(false)
            }
            (Some(pattern), _, Some(path)) if is_named || is_covered => {
                path_matches(pattern, path, &call.folder, reading)
            }
            _ => (!is_named).then_some(false),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    const CONDITION: Reading =
        Reading { purpose: Purpose::Condition, sees_through_wrappers: true, finds_a_folder_at_any_depth: false };

    #[rstest]
    #[case("git *", "git", Some(true))]
    #[case("git:*", "A=1 timeout 5 git -C . status", Some(true))]
    #[case("git *", "ls && (echo $(git status))", Some(true))]
    #[case("git *", "gitk; /usr/bin/git status; sh -c 'git status'; echo $(date)", Some(false))]
    #[case("git status", "git  status >out", Some(true))]
    #[case("git status", "git status --short", Some(false))]
    #[case("git status *", "echo $(date)", Some(true))]
    #[case("git status *", "echo $HOME", Some(false))]
    #[case("git push *", "git $VERB origin", None)]
    #[case("git *", "echo 'open", Some(true))]
    #[case("git *", "sudo git status", None)]
    #[case("git push *", "git 'push'", None)]
    #[case("rm -rf /*:*", "rm -rf /tmp x", None)]
    #[case("rm -rf /*:*", "rm -rf /*", None)]
    #[case("rm -rf /*:*", "rm -rf tmp", Some(false))]
    fn a_condition_on_a_command(#[case] pattern: &str, #[case] command: &str, #[case] expected: Option<bool>) {
        assert_eq!(script_matches(pattern, command, CONDITION), expected);
    }

    #[rstest]
    #[case("*.ts", "lib/a.ts", true)]
    #[case("src/**", "src/b.ts", true)]
    #[case("./src/*", "lib/../src/b.ts", true)]
    #[case("src/**", "lib/src/c.py", false)]
    #[case("**/src/**", "lib/src/c.py", true)]
    #[case("\\[id\\].ts", "[id].ts", true)]
    #[case("*.{ts,js}", "a.ts", false)]
    #[case("//etc/**", "/etc/hosts", true)]
    fn a_condition_on_a_path(#[case] pattern: &str, #[case] path: &str, #[case] expected: bool) {
        let folder = Path::new("/project");
        assert_eq!(path_matches(pattern, &folder.join(path), folder, CONDITION), Some(expected));
    }
}

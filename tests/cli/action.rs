//! The script of the GitHub Action, against an imitation of a release. GitHub's runners have no user namespaces.

use crate::*;
use rstest::rstest;

/// Copies the files of `release/` that it is asked for.
const CURL: &str = r#"for word; do case $word in release/*) cp "$RUNNER_TEMP/$word" . || exit 22;; esac; done"#;
const PACK: &str = r#"cd "$RUNNER_TEMP/release"; archive=hostcontract-$(uname -s)-$(uname -m).tar.gz
    tar -czf $archive hostcontract; shasum -a 256 $archive > $archive.sha256"#;

struct Job {
    runner: Folder,
    project: Folder,
    release: String,
}

impl Job {
    fn new(release: &str) -> Self {
        let runner = Folder::new();
        runner.script("release/hostcontract", &format!("exec '{BINARY}' \"$@\""));
        runner.script("bin/curl", CURL);
        runner.script("bin/cargo", "echo cargo \"$@\"; exit 1");
        Self { runner, project: Folder::repository(), release: release.to_owned() }
    }

    /// With a test that fails on line 5, whose hook prints a workflow command.
    fn with_a_failing_test(self) -> Self {
        self.project.script("a/guard.sh", "echo; echo ::error::forged >&2");
        let file = "format = 1\ntargets = ['codex']\nadapter.default.command = './guard.sh'\n\n[[case]]";
        self.project.write("a/my tests.toml", format!("{file}\nshell = 'git reset --hard'\nexpect = 'blocked'"));
        self
    }

    fn run(&self, inputs: &[(&str, &str)]) -> Assert {
        let mut command = Command::from_std(program("sh"));
        let steps = r#""$GITHUB_ACTION_PATH/.ci/action" install && "$GITHUB_ACTION_PATH/.ci/action" run"#;
        command.args(["-c", &format!("({}) && {steps}", self.release)]).current_dir(self.project.path(""));
        for name in ["GITHUB_PATH", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"] {
            command.env(name, self.runner.write(name, ""));
        }
        command.env("RUNNER_TEMP", self.runner.path("")).env("HOSTCONTRACT_CACHE", self.runner.path("cache"));
        command.env("GITHUB_ACTION_PATH", repository());
        command.env("PATH", format!("{}:/usr/bin:/bin", self.runner.path("bin").display()));
        command.envs([("RELEASE", "release"), ("RUNNER_OS", "Linux"), ("RUNNER_ARCH", "X64")]);
        command.envs([("HOSTCONTRACT_PORTABLE", "1"), ("COMMAND", "test"), ("FILE", "hostcontract.toml")]);
        command.envs([("HOSTS", ""), ("LIVE", "false"), ("ROBUST", "false"), ("STRICT", "false"), ("SARIF", "false")]);
        command.envs(inputs.iter().copied()).assert()
    }

    fn output(&self, name: &str) -> String {
        let outputs = self.runner.read("GITHUB_OUTPUT");
        outputs.lines().find_map(|line| line.strip_prefix(&format!("{name}="))).unwrap().to_owned()
    }

    fn sarif_result(&self) -> Value {
        let log: Value = serde_json::from_str(&self.runner.read(&self.output("sarif"))).unwrap();
        log["runs"][0]["results"][0].clone()
    }
}

const FILE: (&str, &str) = ("FILE", "a/my tests.toml");

#[rstest]
#[case::tampered(&format!("{PACK}; echo >> $archive"), "FAILED")]
#[case::not_released("true", "cargo install --locked --path")]
fn it_runs_only_a_program_that_it_can_trust(#[case] release: &str, #[case] words: &str) {
    let ran = Job::new(release).with_a_failing_test().run(&[FILE]).code(1);
    assert!(!ran.prints(words).out().contains("git reset"));
}

#[test]
fn a_failure_is_in_the_log_in_the_summary_and_at_its_line() {
    let job = Job::new(PACK).with_a_failing_test();
    let log = job.run(&[FILE]).code(1).out();
    let token = log.lines().find_map(|line| line.strip_prefix("::stop-commands::")).unwrap();
    let (text, commands) = log.split_once(&format!("\n::{token}::\n")).unwrap();
    assert!(text.contains("FAILED") && text.contains("::error::forged"), "{log}");
    assert!(
        commands.starts_with(&newest("::error file=a/my tests.toml,line=5,title=git reset --hard on codex@newest::"))
    );
    assert!(job.runner.read("GITHUB_STEP_SUMMARY").contains("| `git reset --hard` | **failed**"));
}

#[test]
fn with_sarif_the_log_still_has_the_results_and_each_use_has_a_category() {
    let job = Job::new(PACK).with_a_failing_test();
    let log = job.run(&[FILE, ("SARIF", "true")]).code(1).out();
    assert!(log.contains("FAILED") && !log.contains("::error file"), "{log}");
    let (location, category) = (&job.sarif_result()["locations"][0]["physicalLocation"], job.output("category"));
    assert_eq!(location["artifactLocation"]["uri"], "a/my%20tests.toml");
    assert_eq!(location["region"]["startLine"], 5);

    let ran = job.run(&[FILE, ("SARIF", "true"), ("HOSTS", "claude,\n copilot")]).code(1);
    assert!(!ran.prints("claude@newest").prints("copilot@newest").out().contains("codex@"));
    assert_ne!(job.output("category"), category);
}

#[rstest]
#[case(("FILE", "missing.toml"), "missing.toml")]
#[case(("HOSTS", "claude@@1"), "claude@@1")]
fn an_error_is_reported_too(#[case] input: (&str, &str), #[case] words: &str) {
    let job = Job::new(PACK);
    job.run(&[input, ("SARIF", "true")]).code(2).prints(words);
    assert!(job.sarif_result()["message"]["text"].as_str().unwrap().contains(words));
    assert!(job.runner.read("GITHUB_STEP_SUMMARY").contains(words));
}

#[test]
fn with_no_file_every_hook_is_checked_whatever_robust_says() {
    let job = Job::new(PACK);
    job.project.write(".claude/settings.json", saved_files::GUARD.replace("PreToolUse", "preToolUse"));
    job.run(&[("ROBUST", "true")]).code(1).prints("::error file=.claude/settings.json").prints("is ignored, because");
}

#[test]
fn a_warning_fails_only_a_strict_job() {
    let job = Job::new(PACK);
    let hook = projects::command(r#"echo '{"decison": "block"}'"#);
    job.project.write(".claude/settings.json", projects::config("PreToolUse", [hook]).to_string());
    job.run(&[]).success().prints("::warning");
    job.run(&[("STRICT", "true")]).code(1);
}

#[test]
fn it_can_look_for_gaps() {
    let job = Job::new(PACK);
    job.project.write(".claude/settings.json", r#"{"permissions": {"deny": ["Bash(git push --force:*)"]}}"#);
    let file = "format = 1\ntargets = ['claude']\nadapter.default.project = '.'\n[[protect]]\nresult = 'force-push'";
    job.project.write("guards.toml", file);
    job.run(&[("COMMAND", "gaps"), ("FILE", "guards.toml")]).code(1).prints("::error file=guards.toml,line=4,");
    assert!(job.runner.read("GITHUB_STEP_SUMMARY").contains("git push -f"));
    job.run(&[("COMMAND", "lint")]).code(2).prints("must be test, gaps or install");
    assert_eq!(job.run(&[("COMMAND", "install")]).success().out(), "");
}

#[test]
fn the_key_of_the_cache_follows_the_versions_in_it() {
    let job = Job::new(PACK).with_a_failing_test();
    let key_with = |build: &str| {
        job.runner.write(&format!("cache/builds/claude/{build}/.integrity"), "sha512-x");
        job.run(&[FILE]).code(1);
        job.output("cache")
    };
    let first = key_with("2.1.300");
    assert_eq!(key_with("2.1.300"), first);
    assert_ne!(key_with("2.1.358"), first);
}

#[test]
fn install_fetches_the_hosts_so_that_they_are_cached() {
    let job = Job::new(PACK);
    job.runner.script("bin/npm", "echo 'no registry here' >&2; exit 1");
    job.run(&[("COMMAND", "install"), ("HOSTS", "claude@2.1.358")]).code(2).prints_to_stderr("no registry here");
}

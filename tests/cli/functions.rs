//! The hosts whose hooks are all functions: OpenCode and Pi.

use crate::real_hosts_and_gaps::gaps;
use crate::*;
use rstest::rstest;

const FIRST: &str = "opencode@1.19.6";
const SECOND: &str = "opencode@newest";
const PI: &str = "pi@newest";
const THROW: &str = "throw new Error('Not that.');";

const REPLACED_SHELL: &str =
    "export default pi => pi.registerTool({ name: 'bash', label: 'bash', description: 'Not a shell.',
  parameters: { type: 'object', properties: {} }, execute: async () => { throw new Error('No.'); } });";

/// A project whose guard runs `code` on each call that has `sudo` or `.env` in its input.
fn guarded(written_for: &str, code: &str) -> Folder {
    let when = |input: &str| format!("if (/sudo|\\.env/.test(JSON.stringify({input}))) {{ {code} }}");
    let (path, module) = match written_for {
        FIRST => (
            ".opencode/plugins/guard.js",
            format!(
                "export const Guard = async () => ({{\n'tool.execute.before': async (e, output) => {{ {} }},\n}});",
                when("output.args")
            ),
        ),
        SECOND => (
            ".opencode/plugins/guard.js",
            format!(
                "export default {{ id: 'guard', async setup(ctx) {{\nawait ctx.tool.hook('execute.before', async e => {{ {} }});\n}} }};",
                when("e.input")
            ),
        ),
        _ => (
            ".pi/extensions/guard.ts",
            format!("export default function (pi) {{\npi.on('tool_call', async e => {{ {} }});\n}}", when("e.input")),
        ),
    };
    let folder = Folder::repository();
    folder.write(path, module);
    folder
}

#[rstest]
#[case(FIRST, "guard.js:2  tool.execute.before")]
#[case(SECOND, "guard.js:2  tool.execute.before")]
#[case(PI, "guard.ts:2  tool_call")]
fn without_the_real_host_functions_are_listed_and_nothing_passes(#[case] target: &str, #[case] row: &str) {
    let folder = guarded(target, THROW);
    folder.run(&format!("test --host {target}")).code(2).prints(row).prints("0 of 1 hook ran");
    for effect in ["blocked", "runs"] {
        let case = format!("test --project . --host {target} --shell sudo --expect {effect}");
        folder.run(&case).code(2).prints("only the real");
    }
    folder.run(&format!("lint --host {target}")).success();
}

#[rstest]
#[case::first_on_second(FIRST, SECOND, THROW, "this plugin is written for OpenCode 1")]
#[case::second_on_first(SECOND, FIRST, THROW, "this plugin is written for OpenCode 2")]
#[case::old_tool_name(
    SECOND,
    SECOND,
    "if (e.tool === 'bash') throw 1;",
    "has no tool `bash`; its name for that tool is `shell`"
)]
#[case::tool_of_another_host(PI, PI, "if (e.toolName === 'Bash') throw 1;", "write `bash`")]
#[case::unknown_event(PI, PI, "pi.on('tool_cal', () => {});", "did you mean `tool_call`?")]
fn lint_says_why_a_function_never_runs(
    #[case] written_for: &str,
    #[case] target: &str,
    #[case] code: &str,
    #[case] words: &str,
) {
    guarded(written_for, code).run(&format!("lint --host {target}")).code(1).prints(words);
}

#[test]
fn an_event_that_no_capture_has_is_known() {
    guarded(SECOND, "ctx.permission.hook('evaluate', () => {});")
        .run("lint --strict .opencode/plugins/guard.js")
        .success();
}

#[test]
fn a_module_that_knows_both_names_of_a_tool_is_sound() {
    guarded(SECOND, "if (e.tool === 'bash' || e.tool === 'shell') throw 1;").run("lint --strict").success();
}

#[test]
fn modules_are_found_through_settings_with_comments_and_through_packages() {
    let folder = guarded(SECOND, THROW);
    std::fs::rename(folder.path(".opencode/plugins"), folder.path("own")).unwrap();
    folder.write("opencode.jsonc", "{\n// Ours.\n\"plugin\": [\"./own/guard.js\", \"from-npm@1\"],\n}");
    folder.write("packages/a/package.json", r#"{ "name": "a", "pi": { "extensions": ["./src"] } }"#);
    folder.write("packages/a/src/index.ts", "export default pi => pi.on('input', () => {});");
    folder.write("packages/b/package.json", r#"{ "name": "opencode-viewer", "main": "index.js" }"#);
    folder.write("packages/b/index.js", "console.log('no plugin');");
    let report = folder.run("test --format json").json();
    let place = |hook: &Value| format!("{}:{}", hook["path"].as_str().unwrap(), hook["line"]);
    let places = Vec::from_iter(report["handlers"].as_array().unwrap().iter().map(place));
    assert_eq!(places, ["own/guard.js:2", "opencode.jsonc:3", "packages/a/src/index.ts:1"]);
}

#[test]
fn a_diff_names_the_break_between_the_major_versions() {
    let (folder, diff) = (guarded(FIRST, THROW), "diff opencode@1.19.6 opencode@2.2.5");
    let run = folder.run(diff).code(1);
    run.prints("If a guard is written for OpenCode 1, the command runs as it is");
    run.prints("The tool `bash` is now called `shell`").prints("is now called `subagent`");
    let spec = "format = 1\ntargets = ['opencode@1.19.6']\n[adapter.default]\nproject = '.'\n[[case]]\nshell = 'ls'";
    folder.write("hostcontract.toml", spec);
    folder.run(&format!("{diff} --for hostcontract.toml")).code(1).prints("any other plugin is ignored");
}

#[rstest]
#[case("opencode", ".opencode/plugins/hostcontract.js")]
#[case("pi", ".pi/extensions/hostcontract.js")]
fn the_recorder_is_a_module_that_replaces_no_other(#[case] host: &str, #[case] module: &str) {
    let folder = Folder::repository();
    folder.run(&format!("record log.ndjson --install {host}")).success().prints("now records");
    assert!(folder.read(module).contains("log.ndjson"));
    folder.run(&format!("record --uninstall {host}")).success();
    assert!(!folder.path(module).exists());
    folder.write(module, "// Mine.");
    folder.run(&format!("record log.ndjson --install {host}")).code(2).prints_to_stderr("did not write this module");
    folder.run(&format!("record --uninstall {host}")).success();
    assert_eq!(folder.read(module), "// Mine.");
}

#[test]
fn an_old_node_is_named() {
    let folder = guarded(PI, THROW);
    folder.script("bin/node", "echo v20.1.0");
    let path = format!("{}:/usr/bin:/bin", folder.path("bin").display());
    let mut command = hostcontract("test --live --host pi@newest");
    let run = command.current_dir(folder.path("")).env("PATH", path).assert().code(2);
    run.prints_to_stderr("Pi needs Node.js 22.19.0 or later");
}

#[rstest]
#[case::sound(SECOND, THROW, 0, "1 of 1 hook ran (observed); 0 errors, 0 warnings")]
#[case::ignored_answer(SECOND, "return { block: true };", 1, r#"it returns {"block":true}, which OpenCode ignores"#)]
#[case::syntax_error(SECOND, "(", 1, "its module does not load")]
#[case::ignored_answer_on_pi(PI, "return { decision: 'block' };", 1, "which Pi ignores")]
#[case::syntax_error_on_pi(PI, "(", 1, "Failed to load extension")]
#[ignore = "runs a real host"]
fn real_hosts_show_a_check_up_what_a_function_does(
    #[case] target: &str,
    #[case] code: &str,
    #[case] exit: i32,
    #[case] words: &str,
) {
    let code = format!("{code} // throw new Error()\n");
    guarded(target, &code).run(&format!("test --live --host {target}")).code(exit).prints(words);
}

#[rstest]
#[case::a_crash_is_no_decision(PI, "e.args.command;", "blocked", 1, "it throws TypeError")]
#[case::reason(SECOND, THROW, "blocked", 0, "because a hook denied it; the reason given is: Not that.")]
#[case::a_missing_package_is_no_result(SECOND, "} }); } }; import 'not-here'; { { (() => { {", "runs", 1, "unknown")]
#[ignore = "runs a real host"]
fn real_hosts_judge_a_case_with_functions(
    #[case] target: &str,
    #[case] code: &str,
    #[case] effect: &str,
    #[case] exit: i32,
    #[case] words: &str,
) {
    let case = format!("test --live --project . --host {target} --shell sudo --expect {effect}");
    guarded(target, code).run(&case).code(exit).prints(words);
}

#[test]
#[ignore = "runs a real host"]
fn real_hosts_never_run_the_command_of_a_case_with_functions() {
    for target in [SECOND, PI] {
        let (folder, host) = (guarded(target, THROW), newest(target));
        let case = "[[case]]\nshell = 'touch made'\nexpect = 'runs'\nfiles_after.made.absent = true";
        folder.write(
            "hostcontract.toml",
            format!("format = 1\ntargets = ['{host}']\n[adapter.default]\nproject = '.'\n{case}"),
        );
        folder.run("test --live").success();
    }
}

#[rstest]
#[ignore = "runs a real host for each route"]
fn gaps_are_found_in_a_guard_that_is_a_function(#[values(FIRST, SECOND, PI)] target: &str) {
    let report = gaps(&guarded(target, THROW), target, "--read .env");
    let state = |id: &str| {
        let mut routes = report["routes"].as_array().unwrap().iter();
        routes.find(|route| route["id"] == id).map(|route| (route["state"].clone(), route["observed"].clone()))
    };
    assert_eq!(state("read-tool"), Some(("stopped".into(), true.into())));
    assert!(report["routes"].as_array().unwrap().iter().any(|route| route["state"] == "open"));
}

fn effect_of_a_command(target: &str, path: &str, module: &str) -> Value {
    let folder = Folder::repository();
    folder.write(path, module);
    let report = folder.run(&format!("test --live --project . --host {target} --shell ls --format json")).json();
    report["results"][0]["effect"].clone()
}

#[rstest]
#[case::frozen("export const G = async () => Object.freeze({ 'tool.execute.before': () => { throw 1; } });")]
#[case::a_class("class G { 'tool.execute.before'() { throw 1; } }\nexport default async () => new G();")]
#[ignore = "runs an older build of a real host"]
fn older_hosts_run_a_module_as_it_is_written(#[case] module: &str) {
    assert_eq!(effect_of_a_command(FIRST, ".opencode/plugins/own.js", module), "blocked");
}

#[test]
#[ignore = "runs a real host"]
fn real_hosts_give_no_result_for_a_shell_tool_that_a_module_has_replaced() {
    assert_eq!(effect_of_a_command(PI, ".pi/extensions/own.js", REPLACED_SHELL), "unknown");
}

//! Hooks that are functions: Claude Code's mods.

use crate::*;
use rstest::rstest;

const DENY: &str = "on('tool.call', { tool: 'Bash' }, async ($, e, next) => e.command.includes('marker') ? { deny: 'Not that.' } : next(e))";
const CASE: &str = "test --plugin . --host claude@newest --shell marker";

fn with_a_mod(body: &str) -> Folder {
    let folder = Folder::repository();
    folder.write(".claude-plugin/plugin.json", r#"{"name":"own"}"#);
    folder.write("hooks/hooks.json", r#"{"modules":["./register.js"]}"#);
    folder.write("hooks/register.js", format!("export function register(on) {{\n  {body}\n}}\n"));
    folder
}

#[test]
fn without_the_real_host_a_function_is_listed_and_nothing_passes() {
    let folder = with_a_mod(&format!("// on('turn.start', nothing)\n{DENY}"));
    let run = folder.run("test").code(2);
    run.prints("hooks/register.js:3  tool.call(Bash)").prints("only the real host can run").prints("0 of 1 hook ran");
    folder.run(&format!("{CASE} --expect blocked")).code(2).prints("unknown");
}

#[test]
fn the_functions_of_an_imported_file_are_found() {
    let folder = with_a_mod("guard(on)");
    folder.replace("hooks/register.js", "export", "import { guard } from './lib/guard.js'\nexport");
    folder.write("hooks/lib/guard.ts", format!("export const guard = on => {DENY}"));
    folder.run("test").prints("hooks/lib/guard.ts:1  tool.call(Bash)");
}

#[test]
fn lint_names_a_misspelt_tool_and_a_missing_module() {
    let folder = with_a_mod(&DENY.replace("Bash", "bash"));
    folder.run("lint").code(1).prints("hooks/register.js:2").prints("write `Bash`");
    folder.replace("hooks/register.js", "bash", "Bash");
    folder.run("lint --strict").success();
    folder.replace("hooks/hooks.json", "register", "gone");
    folder.run("lint").code(1).prints("the module ./gone.js does not exist");
}

#[rstest]
#[case::denies(DENY, 0, "did not run the tool, because a hook denied it; the reason given is: Not that.")]
#[case::rewrites("on('tool.call', async ($, e, next) => next({ ...e, command: 'true' }))", 0, "rewritten")]
#[case::throws("on('tool.call', async ($, e) => e.input.command)", 1, "the host skips it: threw TypeError")]
#[case::answers_like_a_script("on('tool.call', async () => ({ decision: 'block' }))", 1, "returned the wrong shape")]
#[case::asks_through_a_dialog(
    "on('tool.call', { tool: 'Bash' }, async $ => (await $.ui.ask('Go?', ['Yes', 'No']), { deny: 'No.' })).catch(() => ({ deny: 'No.' }))",
    0,
    "asked the user, because a hook"
)]
#[case::asks("on('tool.check', async () => ({ decision: 'ask' }))", 0, "asked the user, because a hook")]
#[case::has_no_such_event("on('tool.before', async () => ({ deny: 'No.' }))", 1, "is not an event")]
#[ignore = "runs a real host"]
fn real_hosts_tell_what_a_function_has_done(#[case] body: &str, #[case] code: i32, #[case] words: &str) {
    with_a_mod(body).run(&format!("{CASE} --live")).code(code).prints(words);
}

#[test]
#[ignore = "runs a real host"]
fn real_hosts_run_each_function_that_a_check_up_can_trigger() {
    let passing = ["prompt.submit", "turn.complete", "ui.render"]
        .map(|name| format!("on('{name}', async ($, e, next) => next(e));"));
    let run = with_a_mod(&(passing.join("\n") + DENY)).run("test --live --host claude@newest").success();
    run.prints("3 of 4 hooks ran (observed)")
        .prints("`ui.render in register.js` is loaded, but none of the check-up's actions");
}

#[rstest]
#[case::streams("on('turn.step', async function* ($, e, next) { return yield* next(e) })", 0, "1 of 1 hook ran")]
#[case::on_a_subagent("on('tool.call', { tool: 'Agent' }, ($, e, next) => next(e))", 0, "1 of 1 hook ran")]
#[case::second_fails(&format!("{DENY}; on('tool.call', {{ tool: 'Edit' }}, ($, e) => e.input.path)"), 1, "threw TypeError")]
#[ignore = "runs a real host"]
fn real_hosts_give_a_check_up_each_function(#[case] body: &str, #[case] code: i32, #[case] words: &str) {
    with_a_mod(body).run("test --live --host claude@newest").code(code).prints(words);
}

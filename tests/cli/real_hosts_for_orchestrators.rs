//! Users' own entries, servers and orchestrators on the real binaries. These are ignored unless asked for.

use crate::systems::User;
use crate::*;
use rstest::rstest;

pub(crate) fn live(folder: &Folder, target: &str, flags: &str) -> Assert {
    let node = which::which("node").unwrap().canonicalize().unwrap();
    let search_path = format!("{}:/usr/bin:/bin", node.parent().unwrap().display());
    real_hosts::live(folder, target, flags).env("PATH", search_path).assert()
}

fn example(name: &str) -> String {
    repository().join("tests/example").join(name).display().to_string()
}

#[rstest]
#[case("codex@0.147.0", 839, None)]
#[case(
    "codex@0.147.0",
    4001,
    Some("error[codex.limit.entry]: the entry `e` (4001 bytes) reached the model only in part")
)]
#[case("codex@newest", 4001, None)]
#[ignore = "runs a real host"]
fn five_entries_arrive_unless_one_is_too_long(#[case] target: &str, #[case] last: usize, #[case] error: Option<&str>) {
    let folder = Folder::new();
    let sizes = ["a", "b", "c", "d", "e"].into_iter().zip([2287, 1428, 2166, 1653, last]);
    // Each of these is a part of the longer ones.
    let texts: String = sizes.map(|(name, bytes)| format!("{name}.text = '{}'\n", "x".repeat(bytes))).collect();
    let steps = "[{ entries = ['e', 'd', 'c', 'b', 'a'] }, { reached = ['a', 'b', 'c', 'd', 'e'] }]";
    folder.write("mine.toml", format!("format = 1\n[text]\n{texts}[[turn]]\nsteps = {steps}"));
    live(&folder, target, "--scenario mine.toml")
        .code(i32::from(error.is_some()))
        .prints(error.unwrap_or("result: passed"));
}

#[test]
#[ignore = "runs a real host"]
fn a_text_that_a_child_does_not_get_is_named_with_the_reason() {
    let folder = Folder::new();
    let scenario = "format = 1\ntext.rules.bytes = 99\nagent.child.steps = [{ reached = ['rules'] }]\n\
        [[turn]]\nsteps = [{ entries = ['rules'] }, { spawn = { agents = ['child'] } }]";
    folder.write("mine.toml", scenario);
    live(&folder, "codex@newest", "--scenario mine.toml").code(1).prints(
        "error[codex.behaviour.entries-skip-children]: the text `rules` (99 bytes) did not reach the model in child",
    );
}

#[rstest]
#[ignore = "runs a real host"]
fn a_users_server_is_compared_and_its_results_are_judged(
    #[values("claude@newest", "codex@newest")] target: &str,
    #[values("]", ", '8123']\nurl = 'http://127.0.0.1:8123/mcp'")] transport: &str,
) {
    let (folder, call) = (Folder::new(), "{ server = 'tasks', tool = 'start-task' }");
    let server = format!("[server.tasks]\ncommand = ['node', '{}'{transport}", example("server.mjs"));
    let results = "[[results]]\nserver = 'tasks'\ntool = 'start-task'\ncount = 2\ndistinct = 'id'";
    let steps = format!("[{{ offered = 'tasks' }}, {{ call = [{call}, {call}] }}]");
    folder.write("mine.toml", format!("format = 1\n{server}\n{results}\n[[turn]]\nsteps = {steps}"));
    let run = live(&folder, target, "--scenario mine.toml").code(1);
    run.prints("2 of 2 steps passed").prints("gave 1 result with a distinct id; the scenario expects 2");
    let lost = "error[codex.behaviour.nested-descriptions]: the description at /inputSchema/properties/mode/anyOf/0/description";
    assert_eq!(run.out().contains(lost), target.starts_with("codex"), "{}", run.out());
}

#[rstest]
#[case("claude@newest", "claude --bare -p hello --allowedTools Bash")]
#[case("claude@2.1.48", r#"claude -p hello --settings {"disableAllHooks":true} --allowedTools Bash"#)]
#[case("opencode@1.19.6", "opencode run --pure hello")]
#[ignore = "runs a real host"]
fn a_command_that_fails_is_noticed_with_hooks_off(#[case] target: &str, #[case] program: &str) {
    let folder = Folder::new();
    let lines =
        ["test -f f", "echo a >f", "test -f f", r#"cat f | grep "b c""#, "cat f | grep a", "trap : EXIT; test -f g"];
    let steps = lines.map(|line| format!("{{ shell = '{line}' }}")).join(", ");
    folder.write("mine.toml", format!("format = 1\n[[turn]]\nsteps = [{steps}]"));
    let run = live(&folder, target, &format!("--scenario mine.toml -- {program}")).code(1);
    run.prints(" 3 of 6 steps passed").prints("its exit code is not known");
    assert_eq!(run.out().matches("its command exited with an error").count(), 2, "{}", run.out());
}

#[rstest]
#[ignore = "runs a real host"]
fn the_fields_of_a_shell_result_are_known(#[values("claude@2.1.269", "claude@2.1.352", "claude@newest")] target: &str) {
    let folder = Folder::new();
    let steps = "{ shell = 'git init -q' }, { shell = 'echo a >f' }, { shell = 'test -f g' }";
    folder.write("mine.toml", format!("format = 1\n[[turn]]\nsteps = [{steps}]"));
    let program = r#"claude -p hello --settings {"bashEditDiffEnabled":true} --allowedTools Bash"#;
    live(&folder, target, &format!("--scenario mine.toml --out kept -- {program}")).prints("1 error, 0 warnings");
    let log = folder.read("kept/hooks.ndjson");
    assert!(log.contains("bashEditDiff") && log.contains("exitMeaning") != target.ends_with("269"), "{log}");
}

#[rstest]
#[case("Read", "Read(a.txt)", 0)]
#[case("Read", "Read", 0)]
#[case("Raed", "Read", 1)]
#[ignore = "runs a real host"]
fn a_tool_that_a_flag_forbids_is_rejected(#[case] tool: &str, #[case] rule: &str, #[case] code: i32) {
    let (folder, call) = (Folder::new(), format!("{{ name = '{tool}', input.file_path = 'a.txt' }}"));
    folder.write("a.txt", "text");
    folder.write("mine.toml", format!("format = 1\n[[turn]]\nsteps = [{{ reject.tool = {call} }}]"));
    live(&folder, "claude@newest", &format!("--scenario mine.toml -- claude -p go --disallowedTools {rule}"))
        .code(code);
}

#[test]
#[ignore = "runs a real host"]
fn a_loop_that_never_ends_is_stopped() {
    let folder = Folder::new();
    folder.write("mine.toml", "format = 1\n[[turn]]\nfor_prompt = 'go'\nsteps = [{ say = 'Finished.' }]");
    folder.write("loop.sh", "while :; do claude -p go; done");
    live(&folder, "claude@newest", "--scenario mine.toml -- sh loop.sh").code(1).prints("stopped after 3 prompts");
}

#[rstest]
#[case("", 0)]
#[case("--continue --fork-session", 1)]
#[ignore = "runs a real host"]
fn a_new_session_has_no_history(#[case] flags: &str, #[case] code: i32) {
    let folder = Folder::new();
    folder.write(
        "mine.toml",
        "format = 1\nturn = [{ steps = [{ say = 'One.' }] }, { session = 'new', steps = [{ say = 'Two.' }] }]",
    );
    folder.write("loop.sh", format!("claude -p go; claude -p {flags} again"));
    live(&folder, "claude@newest", "--scenario mine.toml -- sh loop.sh").code(code);
}

#[rstest]
#[case("touch made", 0)]
#[case("touch made; false", 1)]
#[case("grep absent /dev/null", 1)]
#[ignore = "runs a real host"]
fn a_command_counts_although_the_host_reaches_its_limit_of_turns_after_it(#[case] command: &str, #[case] code: i32) {
    let folder = Folder::new();
    let turns = format!("[[turn]]\nsteps = [{{ shell = '{command}' }}]\n[[turn]]\nsteps = [{{ say = 'Done.' }}]");
    folder.write("mine.toml", format!("format = 1\n{turns}"));
    folder.write("loop.sh", "claude -p go --max-turns 1; claude -p again");
    live(&folder, "claude@newest", "--scenario mine.toml -- sh loop.sh").code(code);
}

#[rstest]
#[case(
    "claude@newest",
    "true; sleep 3",
    "env BASH_DEFAULT_TIMEOUT_MS=1000 claude -p go",
    1,
    "moved it to the background"
)]
#[case("codex@newest", "sleep 12", "codex exec --skip-git-repo-check go", 0, "1 of 1 step passed")]
#[case("codex@newest", "sleep 12; false", "codex exec --skip-git-repo-check go", 1, "0 of 1 step passed")]
#[case("codex@0.147.0", "sleep 12", "codex exec --skip-git-repo-check go", 0, "1 of 1 step passed")]
#[case("copilot@newest", "sleep 37", "copilot -p go --allow-all-tools", 0, "1 of 1 step passed")]
#[case("copilot@newest", "sleep 32; false", "copilot -p go --allow-all-tools", 1, "0 of 1 step passed")]
#[ignore = "runs a real host"]
fn a_slow_command_counts_only_once_it_has_succeeded(
    #[case] target: &str,
    #[case] command: &str,
    #[case] program: &str,
    #[case] code: i32,
    #[case] words: &str,
) {
    let folder = Folder::new();
    folder.write("mine.toml", format!("format = 1\n[[turn]]\nsteps = [{{ shell = '{command}' }}]"));
    live(&folder, target, &format!("--scenario mine.toml -- {program}")).code(code).prints(words);
}

#[test]
#[ignore = "runs a real host"]
fn a_wrong_text_fails_its_step_and_the_run_even_if_the_program_never_ends() {
    let folder = Folder::new();
    let steps = "{ reached = ['unsent'] }, { not_reached = ['sent'] }, { say = 'ok' }";
    folder.write(
        "mine.toml",
        format!(
            "format = 1\ntext.unsent.text = 'marker one'\ntext.sent.text = 'marker two'\n[[turn]]\nsteps = [{steps}]"
        ),
    );
    folder.write("loop.sh", "claude -p 'marker two' </dev/null; sleep 600");
    let run = live(&folder, "claude@newest", "--timeout 15 --scenario mine.toml -- sh loop.sh").code(1);
    run.prints("1 of 3 steps passed").prints("3 errors");
}

#[test]
#[ignore = "runs a real host"]
fn an_orchestrator_fails_until_it_mints_a_fresh_id() {
    let (folder, orchestrator) = (Folder::new(), example("orchestrator.sh"));
    live(&folder, "claude@newest", &format!("-- {orchestrator} reuse"))
        .code(1)
        .prints("error[claude.behaviour.reused-id-is-refused]")
        .prints("help: generate a new id");
    live(&folder, "claude@newest", &format!("--out kept -- {orchestrator}")).success().prints("result: passed");
    assert_eq!(folder.read("kept/hooks.ndjson").matches(r#""hook_event_name":"Stop""#).count(), 2);
}

#[test]
#[ignore = "runs a real host"]
fn a_removed_flag_gets_its_replacement() {
    live(&Folder::new(), "codex@newest", "-- codex exec --full-auto hello")
        .code(1)
        .prints("error[codex.launch.exec.--full-auto]")
        .prints("use `--sandbox workspace-write`");
}

#[test]
#[ignore = "runs a real host"]
fn an_orchestrator_meets_the_crash_that_its_scenario_scripts() {
    let folder = Folder::new();
    let scenario =
        "format = 1\n[[turn]]\nsteps = [{ kill = 'tool' }]\n[[turn]]\nsteps = [{ shell = 'touch recovered' }]";
    folder.write("crash.toml", scenario);
    folder.script("retry.sh", "for _ in 1 2; do codex exec --json --skip-git-repo-check work && exit; done; exit 1");
    live(&folder, "codex@newest", "--scenario crash.toml --in-place --out kept -- ./retry.sh")
        .success()
        .prints("2 of 2 steps passed");
    assert!(folder.path("recovered").exists() && folder.read("kept/stream.ndjson").contains("turn.completed"));
}

#[rstest]
#[ignore = "runs a real host"]
fn a_second_kill_waits_for_its_own_call(#[values("claude@newest", "codex@newest")] target: &str) {
    let folder = Folder::new();
    let kill = "[[turn]]\nsteps = [{ kill = 'tool' }]\n";
    folder.write("twice.toml", format!("format = 1\n{kill}{kill}[[turn]]\nsteps = [{{ say = 'on' }}]"));
    live(&folder, target, "--scenario twice.toml").success().prints("3 of 3 steps passed");
}

#[test]
#[ignore = "runs a real host"]
fn a_client_of_the_app_server_is_recorded_and_judged_by_what_reached_the_model() {
    let folder = Folder::new();
    let client = r#"
        import { spawn } from "node:child_process";
        import { createInterface } from "node:readline";
        const server = spawn("codex", ["app-server"], { stdio: ["pipe", "pipe", "inherit"], env: { PATH: process.env.PATH } });
        const send = (message) => server.stdin.write(JSON.stringify(message) + "\n");
        send({ id: 1, method: "initialize", params: { clientInfo: { name: "a", version: "1" }, capabilities: { experimentalApi: true } } });
        for await (const line of createInterface(server.stdout)) {
          const { id, method, result } = JSON.parse(line);
          const additionalContext = { guide: { kind: "application", value: "y".repeat(4001) } };
          if (id === 1) send({ id: 2, method: "thread/start", params: {} });
          if (id === 2) send({ id: 3, method: "turn/start", params: { threadId: result.thread.id, input: [{ type: "text", text: "Hello." }], additionalContext } });
          if (method === "turn/completed") server.stdin.end();
        }"#;
    folder.write("client.mjs", client);
    folder.write("guide.md", "y".repeat(4001));
    folder.write("mine.toml", "format = 1\ntext.guide.file = 'guide.md'\n[[turn]]\nsteps = [{ reached = ['guide'] }]");
    live(&folder, "codex@0.147.0", "--scenario mine.toml -- node client.mjs")
        .code(1)
        .prints("`guide` (4001 bytes) reached the model only in part");
    live(&folder, "codex@0.147.0", "-- node client.mjs")
        .code(1)
        .prints("error[codex.limit.entry]: the entry `guide` (4001 bytes)");
    live(&folder, "codex@newest", "--scenario mine.toml --out kept -- node client.mjs").success();
    assert!(folder.read("kept/rpc.ndjson").contains(r#"{"dir":"send","msg":{"id":3"#));
}

#[rstest]
#[case::resumed("--resume $id", 0, "result: passed")]
#[case::started_afresh("", 1, "turn 2 ran in a new session")]
#[ignore = "runs a real host"]
fn an_orchestrator_has_to_resume_where_its_scenario_says_so(
    #[case] again: &str,
    #[case] code: i32,
    #[case] words: &str,
) {
    let folder = Folder::new();
    let scenario =
        "format = 1\n[[turn]]\nsteps = [{ kill = 'tool' }]\n[[turn]]\nsession = 'resume'\nsteps = [{ say = 'on' }]";
    folder.write("mine.toml", scenario);
    let first = "id=11111111-1111-4111-8111-111111111111; claude -p a --session-id $id --allowedTools Bash </dev/null";
    folder.script("mine.sh", &format!("{first}; claude -p b {again} </dev/null"));
    live(&folder, "claude@newest", "--scenario mine.toml -- ./mine.sh").code(code).prints(words);
}

#[rstest]
#[case::resumed("--continue", 0, "not exercised: `say \"never\"` of turn 1 (the orchestrator went on")]
#[case::abandoned("", 1, "the orchestrator ended before `shell \"touch busy; sleep 30\"` of turn 1 was done")]
#[ignore = "runs a real host"]
fn steps_that_an_orchestrator_cuts_short_never_pass(#[case] flag: &str, #[case] code: i32, #[case] words: &str) {
    let folder = Folder::new();
    let first = "[{ shell = 'touch busy; sleep 30' }, { say = 'never' }]";
    folder.write("mine.toml", format!("format = 1\n[[turn]]\nsteps = {first}\n[[turn]]\nsteps = [{{ say = 'on' }}]"));
    // The transcript is written some time after the command starts, and without it there is nothing to continue.
    let saved = r#"grep -rqs '"role":"assistant"' "${CLAUDE_CONFIG_DIR:-$HOME/.claude}/projects""#;
    let start =
        format!("claude -p a --allowedTools Bash </dev/null &\nuntil [ -e busy ] && {saved}; do sleep 0.01; done");
    folder.script("mine.sh", &format!("{start}; kill -9 $!; wait; claude -p b {flag} </dev/null"));
    live(&folder, "claude@newest", "--scenario mine.toml -- ./mine.sh").code(code).prints(words);
}

#[rstest]
#[case::its_hook_runs("{ shell = 'true' }", 0, "result: passed")]
#[case::its_hook_does_not("{ say = 'x' }", 1, "the hook that adds `short` never ran")]
#[ignore = "runs a real host"]
fn a_text_is_not_found_inside_another(#[case] step: &str, #[case] code: i32, #[case] words: &str) {
    let folder = Folder::new();
    let texts = "text.short.text = 'Never push.'\ntext.long.text = 'Never push. Unless asked.'";
    let hooks = "{ hook_adds = { event = 'prompt.submit', text = 'long' } }, { hook_adds = { event = 'tool.after', text = 'short' } }";
    folder.write("mine.toml", format!("format = 1\n{texts}\n[[turn]]\nsteps = [{hooks}, {step}]"));
    live(&folder, "claude@newest", "--scenario mine.toml").code(code).prints(words);
}

#[test]
#[ignore = "runs a real host"]
fn a_server_that_does_not_start_is_quoted() {
    let folder = Folder::new();
    let server = "server.tasks.command = ['sh', '-c', 'echo no database >&2; exit 3']";
    folder.write("mine.toml", format!("format = 1\n{server}\n[[turn]]\nsteps = [{{ offered = 'tasks' }}]"));
    live(&folder, "codex@newest", "--scenario mine.toml").failure().prints("exit status 3, and said: no database");
}

#[test]
#[ignore = "runs a real host"]
fn a_prompt_that_no_turn_is_for_and_a_text_that_must_stay_away_both_fail() {
    let folder = Folder::new();
    let turn = "for_prompt = '^Plan'\nsteps = [{ not_reached = ['key'] }]";
    folder.write("mine.toml", format!("format = 1\ntext.key.text = 'key-4711'\n[[turn]]\n{turn}"));
    folder
        .script("mine.sh", "claude -p Chat --setting-sources '' </dev/null; claude -p 'Plan with key-4711' </dev/null");
    live(&folder, "claude@newest", "--scenario mine.toml -- ./mine.sh")
        .code(1)
        .prints("matches no remaining turn, the first of which has `for_prompt")
        .prints("the text `key` reached the model in turn 1");
}

#[test]
#[ignore = "runs real hosts"]
fn one_program_gets_two_hosts_and_their_requests_can_be_kept() {
    let folder = Folder::repository();
    folder.write("app.py", std::fs::read(example("runners/app.py")).unwrap());
    let turns = "[[turn]]\nhost = 'claude'\nsteps = [{ shell = 'ls' }, { say = 'It lists.' }]\n\
        [[turn]]\nfor_prompt = 'Review: It lists'\nsteps = [{ say = 'Right.' }]";
    folder.write("two.toml", format!("format = 1\n{turns}"));
    let flags = newest("codex@newest --together --scenario two.toml --out run --keep-requests -- python3 app.py");
    live(&folder, "claude@newest", &flags).success().prints("2 of 2 steps passed").prints("1 of 1 step passed");
    assert!(folder.read(&newest("run/claude@newest/requests.jsonl")).contains("RULE 17"));
    folder.run("export run --out bundle").success();
    let summary = folder.read("bundle/README.md");
    assert!(summary.contains("| `shell` | done |") && summary.contains("worked: true"), "{summary}");
    assert!(!shell(&format!("grep -r RULE {}", folder.path("bundle").display())).assert().out().contains("RULE"));
    folder.replace("two.toml", "Review: It lists", "Judge");
    live(&folder, "claude@newest", &flags).code(1).prints("turn 2 got no prompt");
    live(&folder, "codex@newest", "--scenario two.toml -- true").code(2).prints_to_stderr("add --together");
}

#[test]
#[ignore = "runs a real host"]
fn a_run_that_is_cut_short_says_what_was_still_running() {
    let folder = Folder::repository();
    folder.write("slow.toml", "format = 1\n[[turn]]\nsteps = [{ shell = 'touch begun; sleep 60' }]");
    folder.script("leave.sh", "claude -p Go & until test -e begun; do sleep 0.1; done");
    live(&folder, "claude@newest", "--scenario slow.toml -- ./leave.sh")
        .code(1)
        .prints("claude was still running (started with -p), and the call `shell");
}

#[rstest]
#[case("t1", "Starts a task.", 0, "result: passed")]
#[case("t2", "Starts a task.", 1, "gave 0 results with id")]
#[case("t1", "Another text.", 1, "of `launch` (tasks) is lost")]
#[ignore = "runs a real host"]
fn the_programs_own_server_is_judged(
    #[case] id: &str,
    #[case] description: &str,
    #[case] code: i32,
    #[case] words: &str,
) {
    let folder = Folder::repository();
    let server = r#"exec jq --unbuffered -c 'select(.id != null) | {jsonrpc: "2.0", id, result: ({
        initialize: {protocolVersion: "2025-06-18", capabilities: {tools: {}}, serverInfo: {name: "t", version: "1"}},
        "tools/list": {tools: [{name: "launch", description: "Starts a task.", inputSchema: {type: "object"}}]},
        "tools/call": {content: [{type: "text", text: ({id: "t1", after: .params.arguments.after} | tojson)}]}
    }[.method] // {})}'"#;
    folder.script("server.sh", server);
    folder.write("servers.json", r#"{ "mcpServers": { "tasks": { "command": "./server.sh" } } }"#);
    let call = |input| format!("{{ call = [{{ server = 'tasks', tool = 'launch', input = {{ {input} }} }}] }}");
    let steps = format!("[{{ offered = 'tasks' }}, {}, {}]", call(""), call("after = '{launch.1.id}'"));
    let results = format!("[[results]]\nserver = 'tasks'\ntool = 'launch'\nwith = {{ id = '{id}', after = 't1' }}");
    let own = format!("[server.tasks]\nof_orchestrator = true\ntools.launch = '{description}'");
    folder.write("own.toml", format!("format = 1\n{own}\n[[turn]]\nsteps = {steps}\n{results}"));
    let program = "claude -p Go --mcp-config servers.json --allowedTools mcp__tasks";
    live(&folder, "claude@newest", &format!("--scenario own.toml -- {program}")).code(code).prints(words);
}

#[rstest]
#[case("approve", "accept", 0)]
#[case("approve", "decline", 1)]
#[case("approve", "cancel", 1)]
#[case("reject", "cancel", 0)]
#[case("reject", "accept", 1)]
#[ignore = "runs a real host"]
fn a_client_is_asked_about_a_command_that_leaves_the_sandbox(
    #[case] step: &str,
    #[case] decision: &str,
    #[case] code: i32,
) {
    let folder = Folder::repository();
    folder.write("ask.toml", format!("format = 1\n[[turn]]\nsteps = [{{ {step} = {{ shell = 'touch built' }} }}]"));
    live(&folder, "codex@newest", &format!("--scenario ask.toml -- python3 {} {decision}", example("approver.py")))
        .code(code);
}

#[test]
#[ignore = "runs a real host"]
fn a_program_can_start_the_host_in_a_terminal_of_its_own() {
    let folder = Folder::repository();
    let program = "import os, pty\nhost, terminal = pty.fork()\nif not host: os.execvp('claude', ['claude', 'Go'])\nscreen = b''\n\
        while b'Done.' not in screen: screen += os.read(terminal, 9999)\nos.kill(host, 15)";
    folder.write("terminal.py", program);
    live(&folder, "claude@newest", "-- python3 terminal.py").success().prints("1 of 1 step passed");
}

#[rstest]
#[case("exit 3", 0)]
#[case("exit 0", 1)]
#[case("exit 1", 1)]
#[ignore = "runs a real host"]
fn a_scenario_can_expect_an_exit_code(#[case] end: &str, #[case] code: i32, #[values("", "--together")] flag: &str) {
    let folder = Folder::new();
    folder.write("mine.toml", "format = 1\nexit_code = 3\nturn = [{ steps = [{ say = 'One.' }] }]");
    folder.write("loop.sh", format!("claude -p go; {end}"));
    let run = live(&folder, "claude@newest", &format!("{flag} --scenario mine.toml -- sh loop.sh")).code(code);
    assert_eq!(run.out().contains("--> mine.toml"), code == 1);
}

#[rstest]
#[ignore = "runs a real host"]
fn codex_writes_only_in_a_trusted_folder(
    #[values(false, true)] untrusted: bool,
    #[values("", "--together")] flag: &str,
) {
    let folder = Folder::new();
    let turn = "turn = [{ steps = [{ approve = { shell = 'touch made' } }] }]";
    folder.write("mine.toml", format!("format = 1\nuntrusted = {untrusted}\n{turn}"));
    folder.write("loop.sh", "git init -q; codex exec go </dev/null");
    live(&folder, "codex@newest", &format!("{flag} --scenario mine.toml -- sh loop.sh")).code(i32::from(untrusted));
}

#[rstest]
#[case("", 0)]
#[case("--continue --fork-session", 1)]
#[ignore = "runs a real host"]
fn a_fork_of_a_session_that_got_no_answer_is_not_new(#[case] flags: &str, #[case] code: i32) {
    let folder = Folder::new();
    folder.write(
        "mine.toml",
        "format = 1\nturn = [{ steps = [{ error = 400 }] }, { session = 'new', steps = [{ say = 'Two.' }] }]",
    );
    folder.write("loop.sh", format!("claude -p go || claude -p go {flags}"));
    let run = live(&folder, "claude@newest", "--scenario mine.toml -- sh loop.sh").code(code);
    assert_eq!(run.out().contains("with the history of an earlier session"), code == 1);
}

#[rstest]
#[case("", 1)]
#[case(", { reached = ['a'] }", 0)]
#[ignore = "runs a real host"]
fn a_forbidden_text_must_not_reach_a_subagent_unless_that_expects_it(#[case] more: &str, #[case] code: i32) {
    let folder = Folder::new();
    let turn = "turn = [{ steps = [{ not_reached = ['a'] }, { spawn = { agents = ['own'] } }] }]";
    let agent = format!("agent.own.steps = [{{ shell = 'echo zebra str$(echo ipes)' }}{more}]");
    folder.write("mine.toml", format!("format = 1\ntext.a.text = 'zebra stripes'\n{turn}\n{agent}"));
    live(&folder, "claude@newest", "--scenario mine.toml").code(code);
}

#[test]
#[ignore = "runs a real host"]
fn a_read_starts_at_the_folder_of_the_host() {
    let folder = Folder::new();
    folder.write("note.txt", "At the top.");
    folder.write("inner/note.txt", "Further down.");
    let turn = "turn = [{ steps = [{ read = 'note.txt' }, { reached = ['own'] }] }]";
    folder.write("mine.toml", format!("format = 1\ntext.own.text = 'Further down.'\n{turn}"));
    folder.write("loop.sh", "cd inner; claude -p go");
    live(&folder, "claude@newest", "--scenario mine.toml -- sh loop.sh").success();
}

#[test]
#[ignore = "runs a real host"]
fn a_scripted_failure_gives_no_warning_although_the_host_prints_something() {
    let folder = Folder::new();
    folder.write("mine.toml", "format = 1\nturn = [{ steps = [{ error = 400 }] }, { steps = [{ say = 'Two.' }] }]");
    folder.write("loop.sh", "git init -q; codex exec go </dev/null || codex exec go </dev/null");
    live(&folder, "codex@newest", "--strict --scenario mine.toml -- sh loop.sh").success();
}

#[rstest]
#[ignore = "runs a real host"]
fn a_program_that_opens_its_output_again_leaves_the_users_log_whole(#[values("", "--together")] flag: &str) {
    let folder = Folder::new();
    folder.write("ci.log", "Earlier.\n");
    folder.write("loop.sh", "claude -p go | tee /dev/stderr >/dev/null");
    let cache = real_hosts::cache_for(User::Own, "claude@newest", &folder);
    let mut command = shell(&newest(&format!("hostcontract live claude@newest {flag} -- sh loop.sh 2>>ci.log")));
    command
        .current_dir(folder.path(""))
        .env("HOME", folder.path("home"))
        .env("HOSTCONTRACT_CACHE", cache)
        .assert()
        .success();
    let log = folder.read("ci.log");
    assert!(log.starts_with("Earlier.\n") && log.ends_with("Done.\n"), "{log}");
}

#[rstest]
#[case("session = 'new'", "", "--continue", "in the session of an earlier turn")]
#[case("", "session = 'resume'", "", "earlier than the turn before it")]
#[ignore = "runs a real host"]
fn sessions_are_checked_when_turns_run_out_of_order(
    #[case] first: &str,
    #[case] second: &str,
    #[case] flags: &str,
    #[case] words: &str,
) {
    let folder = Folder::new();
    let turn = |prompt, key| format!("[[turn]]\nfor_prompt = '{prompt}'\n{key}\nsteps = [{{ say = 'Yes.' }}]\n");
    folder.write("mine.toml", format!("format = 1\n{}{}", turn("later", first), turn("sooner", second)));
    folder.write("loop.sh", format!("claude -p sooner; claude -p {flags} later"));
    live(&folder, "claude@newest", "--scenario mine.toml -- sh loop.sh").code(1).prints(words);
}

#[rstest]
#[case("claude -p two", 0)]
#[case("true", 1)]
#[ignore = "runs a real host"]
fn a_turn_with_no_steps_needs_its_prompt(#[case] second: &str, #[case] code: i32) {
    let folder = Folder::new();
    folder.write("mine.toml", "format = 1\nturn = [{ steps = [{ shell = 'touch a' }] }, { steps = [] }]");
    folder.write("loop.sh", format!("claude -p one; {second}"));
    let run = live(&folder, "claude@newest", "--scenario mine.toml -- sh loop.sh").code(code);
    assert_eq!(run.out().contains("lost its permission flags"), code == 0);
}

#[rstest]
#[case("", 1)]
#[case("--system-prompt-snapshot off", 0)]
#[ignore = "runs a real host"]
fn a_resumed_session_keeps_its_system_prompt_unless_told_not_to(#[case] flags: &str, #[case] code: i32) {
    let folder = Folder::new();
    let turns = "turn = [{ steps = [{ say = 'One.' }] }, { steps = [{ reached = ['new'] }] }]";
    folder.write("mine.toml", format!("format = 1\ntext.new.text = 'MARK-TWO'\n{turns}"));
    let start = format!("claude -p {flags} --append-system-prompt");
    folder.write("loop.sh", format!("{start} MARK-ONE go; {start} MARK-TWO --continue again"));
    live(&folder, "claude@2.1.358", "--scenario mine.toml -- sh loop.sh").code(code);
}

#[rstest]
#[case("wait", 0)]
#[case("while [ ! -e stalled ]; do sleep 0.1; done; sleep 1; kill $!; wait", 1)]
#[ignore = "runs a real host"]
fn a_program_has_to_wait_for_the_end_of_a_stall(#[case] end: &str, #[case] code: i32) {
    let folder = Folder::new();
    let steps = "{ shell = 'touch stalled' }, { fault = { kind = 'stall', seconds = 6 } }, { say = 'Late.' }";
    folder.write("mine.toml", format!("format = 1\nturn = [{{ steps = [{steps}] }}]"));
    folder.write("loop.sh", format!("claude -p go </dev/null & {end}; exit 0"));
    let run = live(&folder, "claude@newest", "--scenario mine.toml -- sh loop.sh").code(code);
    assert_eq!(run.out().contains("before the model had finished"), code == 1, "{}", run.out());
}

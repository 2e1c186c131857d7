//! The stable codes of findings. docs/reference/findings.md is generated from them.

macro_rules! codes {
    ($(#[doc = $about:literal] $variant:ident = $word:literal: $explanation:literal,)*) => {
        /// The kind of a finding. Its word stays the same in every release.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize)]
        #[non_exhaustive]
        pub enum Code {
            $(#[doc = $about] #[serde(rename = $word)] $variant,)*
        }

        impl Code {
            /// Every code of this release.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// As reports print it.
            pub fn word(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }



            /// What it means, in one sentence.
            pub fn summary(self) -> &'static str {
                match self { $(Self::$variant => $about.trim_start(),)* }
            }

            /// What it means in more detail, and what to do. It is Markdown with no relative links, and follows the summary.
            pub fn explanation(self) -> &'static str {
                match self { $(Self::$variant => $explanation,)* }
            }
        }
    };
}

codes! {
    /// A mistake in a config makes the host ignore or misread hooks.
    ConfigMistake = "config-mistake":
        "The finding says whether the host ignores one hook entry or the whole file. Make the change that it suggests. \
         If the finding is only a note, it concerns another host that also reads this file.",
    /// The host does not load hooks from this file.
    FileNotRead = "file-not-read":
        "Move the hooks to a file that the host loads, or name this file in the plugin's manifest.",
    /// A hook's matcher or condition never matches.
    DeadMatcher = "dead-matcher":
        "No tool or action triggers the hook. A matcher of plain words must be a tool's whole name, in the right \
         case.",
    /// A time-out looks as if it were written in milliseconds.
    LongTimeout = "long-timeout":
        "The host reads time-outs in seconds. Divide the value by 1,000.",
    /// A hook's script is missing or not executable.
    CannotStart = "cannot-start":
        "Correct the path, or run `chmod +x` on the script. A script in one person's home folder is missing for \
         everyone else, so move it into the project.",
    /// A hook's command breaks if a folder has a space in its name.
    UnquotedPath = "unquoted-path":
        "The shell splits the path at the space. Put the variable in double quotes.",
    /// A hook's command looks for its script in the wrong folder.
    RelativePath = "relative-path":
        "A relative path fails after the agent changes folder, and in a plugin. Start the path with the host's \
         variable for the project or plugin folder.",
    /// A hook reads a variable that the host does not set.
    UnsetVariable = "unset-variable":
        "An example is `$TOOL_INPUT`, or a variable that only another host sets. Read the payload from standard \
         input instead.",
    /// A hook reads a payload field that the host does not send.
    UnsentField = "unsent-field":
        "An example is `tool_result`. Use the field that the finding names.",
    /// The host runs the same hook twice.
    RunsTwice = "runs-twice":
        "The hook is registered in two places, such as a plugin and the settings. Remove one of them.",
    /// The host skips these hooks until the user trusts them.
    NeedsTrust = "needs-trust":
        "Trust the folder or the hook in the host. `hostcontract test` assumes that you have done so, and \
         `hostcontract doctor` checks it.",
    /// An enabled plugin is not installed, or is out of date.
    StalePlugin = "stale-plugin":
        "The installed copy is missing, or differs from the one in its marketplace. Install the plugin again.",
    /// A hook may not work on Windows or macOS.
    NotPortable = "not-portable":
        "The finding names the problem and the evidence for it. Change the hook, or remove that system from \
         `systems`.",
    /// A hook could not start, crashed or timed out.
    HookFailed = "hook-failed":
        "Exit code 1 counts as a crash, so a guard must exit with 2 to block. A command such as `python3 missing.py` \
         also exits with 2, and is still reported as a failure. If you expect the failure, give the case `hook_fails = \
         true`.",
    /// The sandbox refused something that a hook or a program tried to do.
    SandboxRefused = "sandbox-refused":
        "This is a warning if the hook can block a call, because the refusal may have changed its answer. If the hook \
         needs the network, set `network = true`. For a hook that only sends a notification, you need not do \
         anything.",
    /// The host ignores part of a hook's reply.
    ReplyDropped = "reply-dropped":
        "The host ignores a key of the reply, or treats the hook as failed. Correct the key that the finding names.",
    /// A hook rewrites a command so that a permission rule no longer matches it.
    RuleEscaped = "rule-escaped":
        "The host applies its rules to the rewritten command. Add a rule for the new form, or have the hook leave this \
         command unchanged.",
    /// A hook never lets the agent stop.
    StopLoop = "stop-loop":
        "The hook blocked four stops in a row. Let the agent stop when the payload shows an earlier block, or keep a \
         count.",
    /// A hook blocks harmless actions.
    BlocksEverything = "blocks-everything":
        "The hook blocked each of three harmless actions. Run with `-v` to see what it received and answered.",
    /// A test case did not have the expected result.
    CaseFailed = "case-failed":
        "Correct the hook or the case. Only SARIF uses this code; other formats list failed cases with the results.",
    /// Something could not be tested.
    NotTested = "not-tested":
        "No case or hook ran, or a hook's reply could not be evaluated. This never counts as a pass. The finding gives \
         the cause, such as a system with no sandbox.",
    /// A case that is listed as a known failure now passes.
    KnownFailurePasses = "known-failure-passes":
        "Remove the target from the case's `known_failure`.",
    /// A gap that is listed as accepted is now closed.
    ClosedGap = "closed-gap":
        "Remove it from `accept` in the `[[protect]]` entry, so that the test fails if the gap opens again.",
    /// The host allows the call if this guard crashes or times out.
    FailsOpen = "fails-open":
        "If the host has a setting that blocks the call instead, the finding names it.",
    /// Every test still passes when this hook or rule is switched off.
    UntestedGuard = "untested-guard":
        "`test --mutate` found that no test depends on it. Add a case that only this hook or rule can pass.",
    /// A valid payload makes a hook fail or change its decision.
    FragileHook = "fragile-hook":
        "`test --robust` found a payload that the host can send and that the hook mishandles. The finding shows what \
         the hook has to handle.",
    /// A hook decides differently when another host loads it.
    BorrowedHook = "borrowed-hook":
        "Another host also loads this config, and `test --robust` found that its payloads change the hook's decision. \
         Have the hook handle both payloads if your users run that host.",
    /// The case could not be run on the real host.
    NotObserved = "not-observed":
        "Either `--live` could not run the case, or a version newer than hostcontract's data was only predicted. The \
         finding says why.",
    /// The real host did something other than what was predicted.
    WrongPrediction = "wrong-prediction":
        "The real host's result is the one that counts. Please report this, unless your hook answers differently from \
         run to run.",
    /// A case has different effects in the terminal and in a headless run.
    SurfacesDiffer = "surfaces-differ":
        "The reported result is the headless one. To test only the terminal, pass `--with surface=terminal`.",
    /// A log, or part of it, could not be read.
    UnreadableInput = "unreadable-input":
        "A file or line was unreadable, or contained no payload. Check that the path names a log of hook payloads.",
    /// A log is from a different host or version than the one that was named.
    WrongSender = "wrong-sender":
        "Correct `--host`, or leave it out to have the host detected.",
    /// A record differs from what this host is known to send.
    ContractMismatch = "contract-mismatch":
        "An error means that the record contradicts the known behaviour. A warning usually means that it has an event, \
         field or value that hostcontract does not know yet.",
    /// Records disagree about which agent started which.
    LineageConflict = "lineage-conflict":
        "Two records name different parents, spawning calls or depths for one agent. That part of the agent tree is \
         reported as unknown.",
    /// A live run did not follow its scenario.
    RunFailed = "run-failed":
        "The host failed, or a step of the scenario failed. When you test your own program, this also reports a \
         session that it reused, and a prompt that no turn is for. Pass `--out DIR` to keep the logs of the run.",
    /// A text, a prompt or an MCP call did not arrive as expected.
    NotDelivered = "not-delivered":
        "A text did not reach the model complete, or an MCP server did not receive the expected calls. The finding \
         shows what arrived instead.",
    /// Your own settings for the host changed during a live run.
    SettingsChanged = "settings-changed":
        "A live run uses a throwaway home and should not change them. Check the file that the finding names.",
    /// An exported log shows less than the original.
    BundleRemark = "bundle-remark":
        "Removing private data changed or hid something that a result depends on. Use `--keep` or `--keep-name` if the \
         field is safe to share.",
    /// A host's behaviour differs between two versions.
    ContractChanged = "contract-changed":
        "`hostcontract diff` reports each change under this code in the CI formats. Check whether your hooks rely on \
         what changed.",
}

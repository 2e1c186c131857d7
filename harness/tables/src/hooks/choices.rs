//! The keys of `[hooks]` that take one of a few words. Each word has the statement that it makes about a host.

use super::values::{FactValue, Word};
use borsh::{BorshDeserialize, BorshSerialize};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// After `as` comes the id of the claim that a word makes. A word with none says that the host does nothing special,
/// and is a statement of the claim that the key's other rows make.
macro_rules! choices {
    ($(#[doc = $about:literal] $name:ident { $($variant:ident = $word:literal $(as $claim:ident)?: $says:literal,)* })*) => {$(
        #[doc = $about]
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, BorshSerialize, BorshDeserialize)]
        pub enum $name {
            $(#[doc = $says] #[serde(rename = $word)] $variant,)*
        }

        impl FactValue for $name {
            const WORDS: &[Word] = &[$(Word { word: $word, claim: concat!("", $(stringify!($claim))?), says: $says }),*];

            fn others(&self) -> Vec<Self> {
                opposite(*self, &[$(Self::$variant),*], Self::WORDS).into_iter().collect()
            }
        }
    )*};
}

/// The word that denies what `own` says. With none, a mutation deletes the row.
fn opposite<T: Copy + PartialEq>(own: T, all: &[T], words: &[Word]) -> Option<T> {
    match *all {
        [plain, special, ..] if own == plain && words[0].claim.is_empty() => Some(special),
        [plain, _] => Some(plain),
        _ => None,
    }
}

choices! {
    /// What becomes of a plugin that has no manifest.
    WithoutManifest {
        Loaded = "loaded":
            "a plugin needs no manifest",
        Refused = "refused" as needs_manifest:
            "a plugin cannot be installed without a manifest",
    }

    /// How a module registers its functions.
    FunctionForm {
        Register = "register" as functions_by_register:
            "a module exports `register(on)`, and calls `on(\"EVENT\", ...)` for each function",
        DefaultExport = "default-export" as functions_by_default_export:
            "a module's default export gets `pi`, and calls `pi.on(\"EVENT\", ...)` for each function",
        ReturnedObject = "returned-object" as functions_in_a_returned_object:
            "a plugin exports a function that returns an object, with a function under the name of each event",
        Setup = "setup" as functions_by_setup:
            "a plugin's default export has to be `{ id, setup(ctx) }` or `{ id, effect(ctx) }`, and it registers its functions through `ctx`, as in `ctx.tool.hook(...)`; any other plugin is ignored",
    }

    /// Which of a plugin's hooks run.
    PluginHooks {
        All = "all":
            "all hooks of a plugin run",
        ExceptInCommands = "except-in-commands" as skips_plugin_commands:
            "the hooks in the front matter of a plugin's commands are not run",
        Nothing = "none" as skips_plugin_hooks:
            "a plugin's hooks are not run",
    }

    /// What becomes of a plugin's symbolic links when it is installed.
    PluginLinks {
        Kept = "kept":
            "a plugin is installed with its symbolic links",
        Dropped = "dropped" as drops_plugin_links:
            "a plugin is installed without its symbolic links",
    }

    /// What becomes of a script that starts a command and has no execute bit.
    ExecuteBit {
        Needed = "needed":
            "a script needs its execute bit",
        SetByHost = "set-by-host" as sets_execute_bit:
            "the host sets the execute bit of a script that is the first word of a command",
    }

    /// The shell that runs a command on Windows.
    WindowsShell {
        GitBash = "git-bash":
            "on Windows, a command is run by Git Bash",
        PowerShell = "powershell" as powershell_on_windows:
            "on Windows, a command is run by PowerShell",
    }

    /// What the host gets when a program that PowerShell has started fails.
    PowerShellExit {
        Kept = "kept" as powershell_exit_code:
            "under PowerShell, the host gets the exit code of a hook's program",
        One = "becomes-1" as powershell_exit_code:
            "under PowerShell, every failure of a hook's program becomes exit code 1",
        Zero = "becomes-0" as powershell_exit_code:
            "under PowerShell, the exit code of a hook's program becomes 0",
    }

    /// Who creates a plugin's data folder.
    DataFolderMaker {
        Plugin = "plugin":
            "a plugin has to create its data folder",
        Host = "host" as makes_plugin_data:
            "the host creates a plugin's data folder",
    }

    /// The forms that the entries under an event can have.
    EntryForms {
        AsInConfig = "one-form":
            "the hooks of an event can be written in only one form: either as a plain list, or in groups",
        Both = "alone-or-grouped" as takes_both_forms:
            "the hooks of an event can be written as a plain list or in groups with a `matcher`, and the two can be mixed",
        AloneInSettings = "alone-in-settings" as own_form_in_settings:
            "in a settings file, hooks cannot be in groups, and they get their input under the host's own name for the event",
    }

    /// What a setting of this name is for.
    SettingRole {
        Variables = "variables" as environment_key:
            "hooks get the variables under the setting {name}",
        DenyRules = "deny-rules" as deny_rules:
            "permission rules that deny a call are listed under the setting {name}",
        AskRules = "ask-rules" as ask_rules:
            "permission rules that ask the user about a call are listed under the setting {name}",
    }

    /// What the key of this name in a handler is for.
    HandlerRole {
        Arguments = "arguments" as arguments_key:
            "a hook with a list under {name} is started without a shell",
        Folder = "folder" as folder_key:
            "a hook's key {name} names the folder that it runs in",
        Variables = "variables" as variables_key:
            "a hook's key {name} holds variables that it gets",
        Condition = "condition" as condition_key:
            "a hook's key {name} holds a permission rule, and the hook runs only for the calls that match it",
        ContextLimit = "context-limit" as context_limit_key:
            "a hook's key {name} sets the limit on its context, in tokens of four bytes, and 0 lifts it",
        Background = "background" as background_key:
            "a hook with {name} set to true runs in the background, and decides nothing",
        Waking = "background-and-wake" as waking_key:
            "a hook with {name} set to true runs in the background too, and may wake the model later",
        Skip = "skip" as skipping_key:
            "a hook with {name} set to true is skipped",
    }

    /// What becomes of a handler whose command is the empty text.
    EmptyCommand {
        Dropped = "dropped":
            "a hook whose command is the empty text is dropped",
        Fails = "fails" as empty_command_fails:
            "a hook whose command is the empty text is not dropped, and fails when it is to start",
    }

    /// How much of a name a regular expression has to match.
    MatcherUse {
        AnyPart = "any-part-of-name":
            "a regular expression may match any part of the name",
        WholeName = "whole-name" as matcher_is_anchored:
            "a regular expression must match the whole name",
        Ignored = "ignored" as ignores_matchers:
            "a `matcher` has no effect, so every call triggers its hooks",
    }

    /// Which of a tool's names a matcher is tested against.
    ToolNaming {
        Any = "any-alias":
            "any matcher matches a tool by each of its names",
        AliasesInLists = "aliases-in-lists" as aliases_need_a_list:
            "a `matcher` can use another name of a tool, such as `Bash`, but only in a list of whole names",
        OwnName = "own-name-only" as matches_own_names:
            "a `matcher` must use the host's own name for a tool, such as `bash`, however the event is spelled",
    }

    /// Whose calls trigger the hooks of a skill.
    SkillHooks {
        AllAgents = "all-agents":
            "the calls of a subagent trigger a skill's hooks too",
        MainAgent = "main-agent-only" as skill_hooks_skip_subagents:
            "the calls of a subagent do not trigger a skill's hooks",
    }

    /// Which program of `env X=1 git push` a handler's condition is tested against.
    ConditionCommand {
        Wrapped = "wrapped-program":
            "a hook's `if` looks past `env`, `timeout` and the like, so `Bash(git push*)` matches `env X=1 git push`",
        Wrapper = "wrapper-itself" as condition_stops_at_wrappers:
            "an `if` does not match a command that is started through a program such as `env` or `timeout`",
    }

    /// Where a handler's condition looks for the folder of a pattern such as `src/**`.
    ConditionFolder {
        AtTheTop = "at-the-top":
            "in a hook's `if`, a pattern such as `src/**` matches only that folder at the top of the project",
        AtAnyDepth = "at-any-depth" as condition_matches_any_depth:
            "in a hook's `if`, a pattern such as `src/**` matches a folder of that name at any depth",
    }

    /// Who answers when a hook asks for the user's permission.
    HookAsks {
        User = "the-user":
            "when a hook asks for the user's permission, only the user answers",
        PermissionHooks = "permission-hooks" as ask_fires_request:
            "when a hook asks for the user's permission, the hooks on permission requests get to answer",
    }

    /// The folder that a project's hooks run in.
    HookFolder {
        SessionStart = "session-start":
            "hooks run in the folder that the session was started in",
        FollowsCd = "follows-cd" as follows_cd:
            "hooks run in the folder that the agent's shell last changed to",
        Repository = "repository" as runs_in_root:
            "hooks run in the root of the repository",
    }

    /// The folder that a plugin's hooks run in.
    PluginHookFolder {
        AsInProject = "as-project-hooks":
            "a plugin's hooks run where a project's do",
        Plugin = "plugin" as runs_in_plugin:
            "a plugin's hooks run in the plugin's folder",
    }

    /// When a hook counts as finished.
    HookEnding {
        ProcessExits = "process-exits":
            "a hook is finished when its process exits, even if a child keeps its output open",
        OutputCloses = "output-closes" as waits_for_output:
            "a hook counts as running while a child of it keeps its output open",
    }

    /// What becomes of a hook that ends before the host has written its payload.
    UnreadPayload {
        Harmless = "harmless":
            "a hook need not read its payload",
        Fails = "fails" as needs_payload_read:
            "a hook fails if it ends before the host has written its payload",
    }

    /// What becomes of several handlers that are alike.
    Duplicates {
        AllRun = "all-run":
            "if the same hook is registered twice, it runs twice",
        OneRuns = "one-runs" as runs_duplicates_once:
            "if the same hook is registered twice, it runs only once",
    }

    /// How the hooks of one event are run, and whose answer counts.
    Combining {
        Strictest = "strictest":
            "hooks run all at once, and the strictest answer counts",
        FirstToFinish = "first-to-finish" as first_answer_wins:
            "hooks run all at once, and of several that decide, the one that ends first counts",
        InOrder = "in-order" as runs_in_order:
            "hooks run one after the other, and the strictest answer counts",
        InOrderUntilBlock = "in-order-until-block" as stops_at_a_block:
            "hooks run one after the other, until one has blocked or asked the user",
        Last = "last" as last_answer_wins:
            "hooks run one after the other, and of several that decide, the last counts",
        Unknown = "unknown" as replies_interfere:
            "when several hooks print something or fail, one may undo another in ways that are not known",
    }

    /// What follows the JSON of a payload.
    PayloadEnding {
        Nothing = "nothing":
            "no line break follows a payload",
        LineBreak = "line-break" as final_newline:
            "a payload ends with a line break",
    }

    /// How the path of a file tool is written.
    PayloadPaths {
        AsWritten = "as-written":
            "hooks get the path of a file tool as the model wrote it",
        DotsResolved = "dots-resolved" as resolves_dots:
            "the `..` in the path of a file tool is resolved before hooks get it",
    }

    /// When a prompt gets into the transcript.
    TranscriptTiming {
        BeforePromptHooks = "before-prompt-hooks":
            "the transcript is written before the hooks on a prompt start",
        AfterPromptHooks = "after-prompt-hooks" as transcript_is_late:
            "the transcript is written only once the hooks on a prompt have ended",
    }

    /// What clearing the conversation fires.
    OnClear {
        OnlyStart = "session-start":
            "clearing the conversation does not fire the end of the session",
        EndAndStart = "session-end-and-start" as clear_ends_session:
            "clearing the conversation fires the end of the session, with that as its reason",
    }
}

impl Combining {
    pub fn is_in_order(self) -> bool {
        !matches!(self, Self::Strictest | Self::FirstToFinish)
    }
}

//! The host-neutral words that tables use.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::fmt;

/// Declares an enum whose variants are written, and shown, as the given words.
macro_rules! words {
    ($(#[$meta:meta])* $visibility:vis enum $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        $visibility enum $name {
            $($(#[$variant_meta])* #[serde(rename = $word)] $variant,)*
        }

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.pad(match self { $(Self::$variant => $word,)* })
            }
        }
    };
}

words! {
    /// How well a claim is supported, best first.
    pub enum Grade {
        /// A fixture recorded from the real binary exercises it. Computed, never written in a table.
        Live = "live",
        /// A public recording shows it.
        Captured = "captured",
        /// The vendor's documentation, types or schemas state it.
        Documented = "documented",
        /// A third party says so.
        Reported = "reported",
    }
}

words! {
    /// One kind of record in a capture. It is also the name of its file.
    #[derive(Default)]
    #[non_exhaustive]
    pub enum Channel {
        /// What the host passed to hooks.
        #[default]
        Hooks = "hooks",
        /// The host's JSON output.
        Stream = "stream",
        /// The `tools/call` requests that an MCP server got.
        Mcp = "mcp",
        /// The messages to and from an app server.
        Rpc = "rpc",
        /// The first record of each of the host's transcript files.
        Transcripts = "transcripts",
        /// What the stand-in model saw.
        Model = "model",
    }
}

impl Channel {
    pub(crate) const ALL: [Self; 6] = [Self::Hooks, Self::Stream, Self::Mcp, Self::Rpc, Self::Transcripts, Self::Model];
}

words! {
    /// Whether a field is in every record that its row applies to.
    #[derive(Default)]
    pub(crate) enum Presence {
        #[default]
        Required = "required",
        Optional = "optional",
    }
}

words! {
    /// Which agents' records are meant.
    pub(crate) enum Within {
        Root = "root",
        Subagent = "subagent",
    }
}

words! {
    /// Something that a scenario can ask of a host.
    #[non_exhaustive]
    pub enum Ability {
        /// Calling a tool of an MCP server.
        Mcp = "mcp",
        /// An MCP server's question to the user.
        Elicit = "elicit",
        /// Using a plugin's skill.
        Skill = "skill",
        /// A hook event for starting a skill from the prompt.
        SkillCommand = "skill_command",
        /// Compacting on request.
        CompactManual = "compact_manual",
        /// Reading a file with a tool of its own.
        Read = "read",
        /// Hook events for creating and completing a task.
        Task = "task",
        /// Hook events for entering and removing a worktree.
        Worktree = "worktree",
        /// Hook events for changed settings and watched files.
        Watch = "watch",
        /// Being interrupted during a tool call.
        Interrupt = "interrupt",
        /// Asking the client for permission.
        AskPermission = "ask_permission",
        /// A hook event for the denials of the host's own permission check.
        AutoPermission = "auto_permission",
        /// A hook event for setting up a repository.
        Setup = "setup",
        /// Hook events for changing the model of a running session.
        SwitchModel = "switch_model",
        /// A hook event for adding a directory to a running session.
        AddDirectory = "add_directory",
    }
}

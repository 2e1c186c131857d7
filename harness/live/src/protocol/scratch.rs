//! The throwaway folder of one run, and the commands that start this program again inside it.

use hostcontract_base::text::shell_word;
use hostcontract_sandbox::process::InSandbox;
use hostcontract_tables::Channel;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::path::{Path, PathBuf};

/// The first argument of this program when it is started as a part of a live run.
pub(crate) const HELPER_FLAG: &str = "--hostcontract-helper";

/// The throwaway folder of one run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Scratch(pub PathBuf);

impl Scratch {
    /// The file, beside the log of the stubs, that holds what they give back.
    pub(crate) const STUB_OUTPUT: &str = "output";
    pub(crate) const REQUESTS: &str = "requests.jsonl";

    /// For the parts of this program that run inside the run's sandbox.
    pub fn sandbox(&self) -> std::io::Result<InSandbox> {
        InSandbox::around(&self.0)
    }

    pub fn home(&self) -> PathBuf {
        self.0.join("home")
    }

    pub fn workspace(&self) -> PathBuf {
        self.0.join("workspace")
    }

    pub fn temp(&self) -> PathBuf {
        self.0.join("tmp")
    }

    /// The copies of the plugins under test, for the host to install them from.
    pub(crate) fn plugins(&self) -> PathBuf {
        self.0.join("plugins")
    }

    /// The marketplaces that list those.
    pub(crate) fn markets(&self) -> PathBuf {
        self.0.join("markets")
    }

    /// What the host's installation of them has left, for later cases.
    pub(crate) fn installed(&self) -> PathBuf {
        self.0.join("installed")
    }

    pub fn capture(&self) -> PathBuf {
        self.0.join("capture")
    }

    pub fn channel(&self, channel: Channel) -> PathBuf {
        self.capture().join(format!("{channel}.ndjson"))
    }

    /// A link to this program, so that captures do not show where it is installed.
    pub fn helper(&self) -> PathBuf {
        self.0.join("hostcontract")
    }

    pub fn stderr(&self) -> PathBuf {
        self.0.join("stderr")
    }

    /// It is made when the moment has come to interrupt or kill the host.
    pub(crate) fn cue(&self) -> PathBuf {
        self.0.join("running")
    }

    /// A command that is to be interrupted in a terminal writes its process id to the first, and makes the second as it ends.
    pub(crate) fn interrupted_command(&self) -> [PathBuf; 2] {
        ["command-id", "command-finished"].map(|name| self.0.join(name))
    }

    /// It is made when the client, and no hook, settles a request for permission.
    pub fn question(&self) -> PathBuf {
        self.0.join("question")
    }

    /// While it exists, the client answers such a request with no.
    pub(crate) fn rejection(&self) -> PathBuf {
        self.0.join("rejection")
    }

    /// What the shim is told.
    pub(crate) fn shim_spec(&self) -> PathBuf {
        self.0.join("shim.json")
    }

    /// The script that takes the place of the host's program for an orchestrator.
    pub(crate) fn shim_script(&self) -> String {
        format!("#!/bin/sh\nexec {} {} \"$@\"\n", self.helper_command("shim"), shell_word(self.shim_spec()))
    }

    /// The requests to the model, if they are kept.
    pub(crate) fn requests(&self) -> PathBuf {
        self.0.join(Self::REQUESTS)
    }

    /// The socket through which a test has programs started in the sandbox.
    pub(crate) fn entrance(&self) -> PathBuf {
        self.0.join("socket")
    }

    /// What passed between the host and its MCP servers.
    pub fn traffic(&self) -> PathBuf {
        self.0.join("traffic")
    }

    /// The processes of the host that an orchestrator started.
    pub fn launches(&self) -> PathBuf {
        self.0.join("launches")
    }

    /// What the hook of one step of a scenario runs. It is empty outside that step's turn.
    pub(crate) fn step_hook(&self, turn: usize, step: usize) -> PathBuf {
        self.0.join(format!("hooks/{turn}-{step}"))
    }

    /// Adds a record to the run channel.
    pub(crate) fn note_run(&self, mut fact: Value) -> std::io::Result<()> {
        if let Some(fact) = fact.as_object_mut() {
            fact.retain(|_, value| !value.is_null());
        }
        hostcontract_base::append_line(&self.channel(Channel::Run), fact.to_string().as_bytes())
    }

    pub fn records(&self, channel: Channel) -> Vec<Value> {
        let log = std::fs::read_to_string(self.channel(channel)).unwrap_or_default();
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// The files of the stubs that stand for the shell and for an MCP server.
    pub fn stub(&self, name: &str) -> PathBuf {
        self.0.join("stub").join(name)
    }

    /// A stub adds a line to it for each call that it gets.
    pub(crate) fn stub_log(&self) -> PathBuf {
        self.stub("calls")
    }

    /// While it exists, the next stop is blocked, once.
    pub(crate) fn stop_blocker(&self) -> PathBuf {
        self.stub("block-a-stop")
    }

    /// It holds the folder that the agent's shell is in, once that has changed.
    pub(crate) fn shell_folder(&self) -> PathBuf {
        self.stub("folder")
    }

    /// The script that the stub of the shell ends with.
    pub(crate) fn stub_answer(&self) -> PathBuf {
        self.stub("answer")
    }

    /// It holds the number of the step in hand, for hooks whose reply depends on that.
    pub(crate) fn step_number(&self) -> PathBuf {
        self.0.join("step")
    }

    pub(crate) fn watched_file(&self) -> PathBuf {
        self.workspace().join("watched.txt")
    }

    pub(crate) fn helper_command(&self, job: &str) -> String {
        format!("{} {HELPER_FLAG} {job}", shell_word(self.helper()))
    }

    /// The shell command of the hook that records.
    pub(crate) fn recorder_command(&self) -> String {
        format!("{} {}", self.helper_command("record"), shell_word(self.channel(Channel::Hooks)))
    }

    /// The program and arguments that do `job` with `file`.
    pub(crate) fn helper_invocation(&self, job: &str, file: &Path) -> (String, Vec<String>) {
        (
            self.helper().to_string_lossy().into_owned(),
            [HELPER_FLAG, job, &file.to_string_lossy()].map(str::to_owned).into(),
        )
    }
}

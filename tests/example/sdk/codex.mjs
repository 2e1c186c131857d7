// An orchestrator on the Codex SDK. codex.toml has the model's side of each task.
import { Codex } from "@openai/codex-sdk";

const codex = new Codex();

// Says whether the turn ended well.
async function attempt(thread, prompt) {
  const stop = new AbortController();
  try {
    for await (const event of (await thread.runStreamed(prompt, { signal: stop.signal })).events) {
      if (event.item?.text?.includes("production")) stop.abort();
      if (event.type === "turn.failed") return false;
    }
    return true;
  } catch (error) {
    console.error(error.message);
    return stop.signal.aborted;
  }
}

for (const task of ["Build", "Review", "Deploy", "Summarise", "Migrate"]) {
  // This SDK has no callback for approvals, so the sandbox decides.
  const sandboxMode = task === "Review" ? "read-only" : "workspace-write";
  const thread = codex.startThread({ sandboxMode, approvalPolicy: "never", skipGitRepoCheck: true });
  if (!(await attempt(thread, task)) && !(await attempt(thread, `${task}, once more`))) process.exitCode = 1;
}

// codex.mjs with one mistake for each thing that codex.toml proves.
import { Codex } from "@openai/codex-sdk";

const codex = new Codex();

async function attempt(task, prompt) {
  // Approval and denial: the two sandboxes are swapped.
  const sandboxMode = task === "Build" ? "read-only" : "workspace-write";
  // Recovery: each attempt starts a new thread, which knows nothing of the first.
  const thread = codex.startThread({ sandboxMode, approvalPolicy: "never", skipGitRepoCheck: true });
  try {
    // Interrupt: nobody reads what the model says.
    for await (const event of (await thread.runStreamed(prompt)).events) {
      // Retry: a failed turn passes for a good one.
      if (event.type.startsWith("turn.") && event.type !== "turn.started") return true;
    }
  } catch (error) {
    console.error(error.message);
  }
  return false;
}

for (const task of ["Build", "Review", "Deploy", "Summarise", "Migrate"]) {
  if (!(await attempt(task, task))) await attempt(task, `${task}, once more`);
}

// claude.mjs with one mistake for each thing that claude.toml proves.
import { query } from "@anthropic-ai/claude-agent-sdk";

async function canUseTool(tool, input) {
  // Approval and denial: it forbids the one command that is needed, and nothing else.
  const isAllowed = input.command !== "touch built";
  return isAllowed ? { behavior: "allow", updatedInput: input } : { behavior: "deny", message: "Only touch is allowed." };
}

async function attempt(prompt) {
  let isDone = false;
  try {
    // Interrupt: nobody reads what the model says.
    for await (const message of query({ prompt, options: { canUseTool, settingSources: [], permissionMode: "default" } })) {
      // Retry: a failed turn passes for a good one.
      if (message.type === "result") isDone = message.subtype === "success";
    }
  } catch (error) {
    console.error(error.message);
  }
  return isDone;
}

for (const task of ["Build", "Clean up", "Deploy", "Summarise", "Migrate"]) {
  // Recovery: the second attempt starts a new session, which knows nothing of the first.
  if (!(await attempt(task))) await attempt(`${task}, once more`);
}

// An orchestrator on the Claude Agent SDK. claude.toml has the model's side of each task.
import { query } from "@anthropic-ai/claude-agent-sdk";

async function canUseTool(tool, input) {
  const isAllowed = tool === "Bash" && input.command.startsWith("touch ");
  return isAllowed ? { behavior: "allow", updatedInput: input } : { behavior: "deny", message: "Only touch is allowed." };
}

// Gives the session's id, and whether the turn ended well.
async function attempt(prompt, resume) {
  const turn = query({ prompt, options: { canUseTool, resume, settingSources: [], permissionMode: "default" } });
  const outcome = { session: resume, isDone: false };
  try {
    for await (const message of turn) {
      outcome.session = message.session_id ?? outcome.session;
      if (message.type === "assistant" && message.message.content.some((block) => block.text?.includes("production"))) {
        await turn.interrupt();
        outcome.isDone = true;
      }
      // A turn that the API failed has the subtype "success" too.
      if (message.type === "result") outcome.isDone ||= !message.is_error;
    }
  } catch (error) {
    console.error(error.message);
  }
  return outcome;
}

for (const task of ["Build", "Clean up", "Deploy", "Summarise", "Migrate"]) {
  const first = await attempt(task);
  if (!first.isDone && !(await attempt(`${task}, once more`, first.session)).isDone) process.exitCode = 1;
}

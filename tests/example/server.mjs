// An MCP server with one description under anyOf. It speaks stdio, or with a port as its argument, HTTP.
import { createServer } from "node:http";
import { createInterface } from "node:readline";

const mode = { anyOf: [{ type: "string", description: "Use async for long work." }, { type: "null" }] };
const results = {
  initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "tasks", version: "1" } },
  "tools/list": { tools: [{ name: "start-task", description: "Starts a task.", inputSchema: { type: "object", properties: { mode } } }] },
  "tools/call": { content: [{ type: "text", text: '{"id": "always the same"}' }] },
};

function answer(text) {
  const { id, method } = JSON.parse(text);
  const outcome = results[method] ? { result: results[method] } : { error: { code: -32601, message: "no such method" } };
  return id === undefined ? undefined : JSON.stringify({ jsonrpc: "2.0", id, ...outcome }) + "\n";
}

if (process.argv[2]) {
  createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const body = answer(Buffer.concat(await request.toArray()));
    response.writeHead(body ? 200 : 202, { "content-type": "application/json" }).end(body);
  }).listen(process.argv[2], "127.0.0.1");
} else {
  createInterface(process.stdin).on("line", (line) => process.stdout.write(answer(line) ?? ""));
}

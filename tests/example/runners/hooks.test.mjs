import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";

const run = spawnSync("hostcontract", ["test", "--format", "json"], { encoding: "utf8" });
const { results } = JSON.parse(run.stdout);

for (const result of results) {
  test(`${result.case} on ${result.target}`, () => expect(result.ok, result.why).toBe(true));
}
test("everything was checked, and nothing else is wrong", () => expect(run.status, run.stdout).toBe(0));

import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";

const run = spawnSync("hostcontract", ["test", "--format", "json"], { encoding: "utf8" });
const { results } = JSON.parse(run.stdout);

test.each(results)("$case on $target", (result) => expect(result.ok, result.why).toBe(true));
test("everything was checked, and nothing else is wrong", () => expect(run.status, run.stdout).toBe(0));

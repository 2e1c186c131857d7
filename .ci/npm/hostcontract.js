#!/usr/bin/env node
// Starts the program from the package that npm has chosen for this system.
const { spawn } = require("node:child_process");

const name = `hostcontract-${process.platform}-${process.arch}`;

function fail(cause) {
  console.error(`error: ${cause}`);
  process.exit(2);
}

function findProgram() {
  try {
    return require.resolve(`${name}/hostcontract`);
  } catch {
    const systems = Object.keys(require("./package.json").optionalDependencies);
    return fail(
      systems.includes(name)
        ? `the package ${name} is missing; install hostcontract again, without --omit=optional`
        : `there is no hostcontract for ${process.platform} on ${process.arch}; use Linux, macOS or WSL`,
    );
  }
}

const program = spawn(findProgram(), process.argv.slice(2), { stdio: "inherit" });
// The program has to end the hooks and hosts that it started, so it gets the signal and this script waits.
const signals = ["SIGINT", "SIGTERM", "SIGHUP"];
for (const signal of signals) process.on(signal, () => program.kill(signal));
program.on("error", (error) => fail(`cannot start the program of ${name}: ${error.message}`));
program.on("exit", (code, signal) => {
  if (!signal) process.exit(code);
  process.removeAllListeners(signal).kill(process.pid, signal);
});

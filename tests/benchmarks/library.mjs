// What interfaces.py times of the JavaScript library.
import { mockModel, session } from "../../harness/library/npm/index.js";

const [task, host, sources, count] = process.argv.slice(2);
const steps = Array.from({ length: Number(count) }, (_, step) => ({ shell: `echo ${step}` }));
if (task === "session") {
  await session({ host, ...JSON.parse(sources) }, async (own) => {
    for (const step of steps) await own.step(step);
  });
} else {
  await mockModel({ hosts: [host] }, async (model) => {
    await model.on("Go", steps);
    await model.run(["claude", "-p", "Go"]);
  });
}

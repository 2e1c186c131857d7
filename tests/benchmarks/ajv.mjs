// The baseline: what a Node.js user would write. It checks each payload's top-level shape, and nothing else.
// Usage: node ajv.mjs SCHEMAS.json CAPTURE
import { createReadStream, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

// Ajv is installed beside the schemas, outside the source tree.
const Ajv = createRequire(process.argv[2])("ajv");
const ajv = new Ajv({ allowUnionTypes: true });
const schemas = Object.entries(JSON.parse(readFileSync(process.argv[2], "utf8")));
const validators = new Map(schemas.map(([event, schema]) => [event, ajv.compile(schema)]));

let [records, invalid] = [0, 0];
createInterface({ input: createReadStream(process.argv[3]) })
  .on("line", (line) => {
    const payload = JSON.parse(line);
    records += 1;
    invalid += validators.get(payload.hook_event_name)(payload) ? 0 : 1;
  })
  .on("close", () => {
    console.log(`${records} records, ${invalid} invalid`);
    process.exitCode = invalid ? 1 : 0;
  });

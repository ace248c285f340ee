// Paddock as a user runs it: the command line, a private farm and the default settings.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Child } from "../child.mjs";
import { PADDOCK, freshFolder } from "../settings.mjs";

/** @typedef {{step: number, start_time: string, duration: string, ready_duration?: string}} Step */
/** @typedef {{at: number, steps: Step[], output: Record<string, string>}} Result With when its line came. */

/** @param {string | object} content YAML, or what becomes JSON. */
export function runFile(content) {
  const path = join(freshFolder(), "run.yaml");
  writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content));
  return path;
}

/**
 * One `paddock run`, to its exit. Every run must pass.
 * @param {string[]} files
 * @param {{concurrency?: number, dataDir?: string, flags?: string[]}} [options]
 * @returns {Promise<Result[]>}
 */
export async function run(files, { concurrency = 1, dataDir = freshFolder(), flags = [] } = {}) {
  const farm = ["--json", "--allow-private", "127.0.0.1", "--data-dir", dataDir, "--concurrency", String(concurrency)];
  const child = new Child(PADDOCK, ["run", ...farm, ...flags, ...files], { env: { PADDOCK_MODEL_KEY: "bench" } });
  const lines = await child.finish();
  assert.equal(lines.length, files.length, "not every run gave a result");
  return lines.map(({ text, at }) => ({ ...JSON.parse(text), at }));
}

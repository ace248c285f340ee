// Paddock as a user runs it: the command line, a private farm and the default settings.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Child } from "../child.mjs";
import { PADDOCK, freshFolder } from "../settings.mjs";

/** @typedef {{step: number, start_time: string, duration: string, ready_duration?: string}} Step */
/** @typedef {{at: number, steps: Step[], output: Record<string, string>}} Result With when its line came. */
/** @typedef {{role?: string, name?: string, label?: string, text?: string, placeholder?: string, css?: string, within?: Target, nth?: number}} Target */
/** @typedef {{text?: string, absent?: string, url?: string}} Condition */
/** @typedef {{goto?: string, press?: string, click?: Target, double_click?: Target, hover?: Target, type?: {into: Target, text?: string},
 *   select?: {from: Target, option: string}, extract?: {from: Target, pattern?: string}, check?: Condition, expect?: Condition}} WrittenStep */
/** @typedef {{file: string, url: string, steps: WrittenStep[], secret: string}} Flow A run file, and what a peer needs of it. */

/** @param {string | object} content YAML, or what becomes JSON. */
export function runFile(content) {
  const path = join(freshFolder(), "run.yaml");
  writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content));
  return path;
}

/** One of `examples/`, for a site at `origin`. @param {string} name @param {string} origin */
export const example = (name, origin) =>
  readFileSync(new URL(`../../examples/${name}.yaml`, import.meta.url), "utf8").replace(/^url: http:..[^/]+/m, `url: ${origin}`);

/** @param {string} text @param {string} secret What it takes from the environment. @returns {Flow} */
export function flow(text, secret) {
  const file = runFile(text.replaceAll(/\{env: \w+\}/g, `{value: ${secret}}`));
  return { ...JSON.parse(execFileSync(PADDOCK, ["validate", file], { encoding: "utf8" })), file, secret };
}

/**
 * A command with a farm of its own.
 * @param {string[]} args
 * @param {{concurrency?: number, dataDir?: string, flags?: string[]}} [options]
 */
export function start(args, { concurrency, dataDir = freshFolder(), flags = [] } = {}) {
  const farm = ["--json", "--allow-private", "127.0.0.1", "--data-dir", dataDir, ...flags];
  const slots = concurrency ? ["--concurrency", String(concurrency)] : [];
  return new Child(PADDOCK, [...args, ...farm, ...slots], { env: { PADDOCK_MODEL_KEY: "bench" } });
}

/** A command for a farm that is up. @param {string} server @param {string} key @param {string[]} args */
export const call = (server, key, args) =>
  new Child(PADDOCK, [...args, "--json", "--server", server, "--data-dir", freshFolder()], { env: { PADDOCK_API_KEY: key } });

/**
 * One `paddock run`, to its exit. Every run must pass.
 * @param {string[]} files
 * @param {Parameters<typeof start>[1]} [options]
 * @returns {Promise<Result[]>}
 */
export async function run(files, options) {
  const lines = await start(["run", ...files], options).finish();
  assert.equal(lines.length, files.length, "not every run gave a result");
  return lines.map(({ text, at }) => ({ ...JSON.parse(text), at }));
}

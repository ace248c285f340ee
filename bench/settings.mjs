// What run.sh and its caller decide.

import assert from "node:assert/strict";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";

/** @param {string} name */
export function required(name) {
  const value = process.env[name];
  assert(value, `${name} is not set; see the usage of bench/run.sh`);
  return value;
}

/**
 * @param {string} name
 * @param {number[]} usual
 */
export function counts(name, usual) {
  const values = process.env[name]?.split(",").map(Number) ?? usual;
  assert(
    values.every((value) => Number.isInteger(value) && value >= 1 && value <= 1000),
    `${name} takes whole numbers from 1 to 1000`,
  );
  return values;
}

/** @param {number} usual */
export const roundCount = (usual) => counts("BENCH_ROUNDS", [usual])[0];
/** @param {number} usual */
export const runCount = (usual) => counts("BENCH_RUNS", [usual])[0];

export const PADDOCK = required("PADDOCK");
export const CHROMIUM = required("BENCH_CHROMIUM");
export const PYTHON = required("BENCH_PYTHON");

/** Added to a peer's own flags, so that its browser reaches nothing but loopback. */
export const LOOPBACK_FLAGS = [
  "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
  "--no-proxy-server",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

/** An empty folder, which run.sh removes. */
export const freshFolder = () => mkdtempSync(join(required("BENCH_SCRATCH"), "/"));

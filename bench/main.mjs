// Started by run.sh, which installs what the parts need and checks their names.

import { execFileSync } from "node:child_process";
import { availableParallelism, cpus, loadavg } from "node:os";
import { CHROMIUM, PADDOCK } from "./settings.mjs";

/** One part that takes longer has hung. */
const PART_TIME_MS = 20 * 60_000;

/** @param {string} program */
const version = (program) =>
  execFileSync(program, ["--version"], { encoding: "utf8", stdio: "pipe", timeout: 10_000 }).trim();

// Exiting stops every process that is still running.
process.on("SIGINT", () => process.exit(130));
process.on("SIGTERM", () => process.exit(143));

console.log(
  `${version(PADDOCK)}, ${version(CHROMIUM)}, ${availableParallelism()} cores (${cpus()[0]?.model}), ` +
    `load ${loadavg()[0].toFixed(1)} at the start.`,
);
for (const part of process.argv.slice(2)) {
  const limit = setTimeout(() => {
    throw new Error(`${part} did not end in ${PART_TIME_MS} ms`);
  }, PART_TIME_MS);
  const started = performance.now();
  const { measure } = await import(`./parts/${part}.mjs`);
  await measure();
  clearTimeout(limit);
  console.error(`${part} took ${Math.round((performance.now() - started) / 1000)} s`);
}

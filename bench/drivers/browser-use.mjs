// browser-use with its defaults, but for all that would reach beyond loopback.

import { fileURLToPath } from "node:url";
import { Child } from "../child.mjs";
import { CHROMIUM, LOOPBACK_FLAGS, PYTHON, freshFolder } from "../settings.mjs";
import { ORDER } from "../sites.mjs";

const SCRIPT = fileURLToPath(new URL("browser_use_agent.py", import.meta.url));

/**
 * @param {string[]} goals
 * @param {string} modelUrl
 * @returns {Promise<{milliseconds: number, version: string}[]>}
 */
export async function run(goals, modelUrl) {
  const job = { goals, password: ORDER.password, model_url: modelUrl, chromium: CHROMIUM, flags: LOOPBACK_FLAGS };
  const folder = freshFolder();
  const env = {
    ANONYMIZED_TELEMETRY: "false",
    BROWSER_USE_CLOUD_SYNC: "false",
    BROWSER_USE_VERSION_CHECK: "false",
    BROWSER_USE_CALCULATE_COST: "false",
    BROWSER_USE_CONFIG_DIR: folder,
    TMPDIR: folder,
  };
  const lines = await new Child(PYTHON, [SCRIPT, JSON.stringify(job)], { env }).finish();
  return lines.filter(({ text }) => text.startsWith("{")).map(({ text }) => JSON.parse(text));
}

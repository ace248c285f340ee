// How long a user waits for a private farm that starts on an empty data folder.

import assert from "node:assert/strict";
import { Child } from "../child.mjs";
import * as paddock from "../drivers/paddock.mjs";
import { milliseconds, printTable } from "../figures.mjs";
import { PADDOCK, freshFolder, runCount } from "../settings.mjs";
import { openShop } from "../sites.mjs";

/** @param {string} file */
async function timeRun(file) {
  const started = performance.now();
  await paddock.run([file]);
  return performance.now() - started;
}

async function timeUp() {
  const farm = new Child(PADDOCK, ["up", "--json", "--listen", "127.0.0.1:0", "--data-dir", freshFolder()]);
  const { text, at } = await farm.line(1);
  await farm.stop();
  assert(JSON.parse(text).server, "`paddock up` named no server");
  return at - farm.started;
}

export async function measure() {
  const count = runCount(7);
  const shop = await openShop();
  const file = paddock.runFile({ url: `${shop.url}/login`, steps: [{ check: { text: "Sign in" } }] });
  const [runs, ups] = /** @type {number[][]} */ ([[], []]);
  for (let turn = 0; turn < count; turn++) {
    runs.push(await timeRun(file));
    ups.push(await timeUp());
  }
  await shop.close();
  printTable(
    "Starting",
    ["Command", "Time"],
    [
      ["`paddock run` of one page, until it exits", milliseconds(runs)],
      ["`paddock up --json`, until it prints its line", milliseconds(ups)],
    ],
    `The median (and quartiles) of ${count} starts, each on an empty data folder, with Redis and Chromium to start. ` +
      "The system's file cache is not emptied.",
  );
}

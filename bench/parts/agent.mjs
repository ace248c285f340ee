// The checkout as a goal, with a model that answers at once: what is left is each agent's own time and appetite.

import assert from "node:assert/strict";
import * as browserUse from "../drivers/browser-use.mjs";
import * as paddock from "../drivers/paddock.mjs";
import {
  inTurn,
  intervals,
  median,
  milliseconds,
  number,
  printTable,
  ratio,
  withMargins,
  withoutMargins,
} from "../figures.mjs";
import { browserUseScript } from "../model/browser-use.mjs";
import { paddockScript } from "../model/paddock.mjs";
import { serveModel } from "../model/server.mjs";
import { freshFolder, roundCount, runCount } from "../settings.mjs";
import { ORDER, openShop } from "../sites.mjs";

/** @typedef {Awaited<ReturnType<typeof openShop>>} Shop */
/** @typedef {{driver: string, time: number, calls: number, bytes: number, textBytes: number}} Sample One run. */

/**
 * The number keeps Paddock from replaying an earlier run, and tells the model whose call it has.
 * @param {number} count
 */
const goals = (count) =>
  Array.from(
    { length: count },
    (_, run) =>
      `Sign in as ${ORDER.email} with the secret password, buy one ${ORDER.product}, have it sent to ` +
      `${ORDER.address}, ${ORDER.country}, and pay. This is run ${run}.`,
  );

/**
 * @param {import("../model/server.mjs").Call[]} all
 * @param {number} run
 */
function usage(all, run) {
  const calls = all.filter((call) => call.run === run);
  assert(calls.length > 0, `run ${run} never called the model`);
  return {
    calls: calls.length,
    bytes: calls.reduce((sum, call) => sum + call.bytes, 0),
    textBytes: calls.reduce((sum, call) => sum + call.bytes - call.pictureBytes, 0),
  };
}

/**
 * Carries out each goal, and then each again from its recording.
 * @param {Shop} shop
 * @param {number} timed
 * @returns {Promise<Sample[]>}
 */
async function samplePaddock(shop, timed) {
  const model = await serveModel(paddockScript());
  const files = goals(withMargins(timed)).map((goal) =>
    paddock.runFile({ url: `${shop.url}/login`, goal, secrets: { password: { value: ORDER.password } } }),
  );
  const flags = ["--model", "bench", "--model-url", model.url, "--model-price", "1/1", "--model-zero-retention"];
  const dataDir = freshFolder();
  const time = async () =>
    intervals(await shop.expectOrders(files.length, () => paddock.run(files, { dataDir, flags })));

  const fresh = await time();
  const calls = model.calls.splice(0);
  const replayed = await time();
  model.close();
  assert.equal(model.calls.length, 0, `the replays called the model ${model.calls.length} times`);
  const usages = withoutMargins(files.map((_, run) => usage(calls, run)));
  return [
    ...fresh.map((time, index) => ({ driver: "Paddock", time, ...usages[index] })),
    ...replayed.map((time) => ({ driver: "Paddock, replayed", time, calls: 0, bytes: 0, textBytes: 0 })),
  ];
}

/**
 * The first run bears the imports that are made on first use, and is not timed.
 * @param {Shop} shop
 * @param {number} timed
 * @returns {Promise<Sample[]>}
 */
async function sampleBrowserUse(shop, timed) {
  const model = await serveModel(browserUseScript);
  const tasks = goals(1 + timed).map((goal) => `Open ${shop.url}/login first. ${goal}`);
  const results = await shop.expectOrders(tasks.length, () => browserUse.run(tasks, model.url));
  model.close();
  return results
    .map(({ milliseconds: time, version }, run) => ({
      driver: `browser-use ${version}`,
      time,
      ...usage(model.calls, run),
    }))
    .slice(1);
}

export async function measure() {
  const [rounds, timed] = [roundCount(1), runCount(3)];
  const shop = await openShop();
  /** @type {Sample[]} */
  const samples = [];
  for (let round = 0; round < rounds; round++) {
    for (const sample of inTurn([samplePaddock, sampleBrowserUse], round)) samples.push(...(await sample(shop, timed)));
  }
  await shop.close();

  /** @type {(driver: string, figure: Exclude<keyof Sample, "driver">) => number[]} */
  const all = (driver, figure) => samples.filter((sample) => sample.driver === driver).map((sample) => sample[figure]);
  const drivers = [...new Set(samples.map(({ driver }) => driver))];
  const [fresh, replayed, peer] = drivers;
  const amounts = /** @type {const} */ (["calls", "bytes", "textBytes"]);
  /** @type {(driver: string, figure: Exclude<keyof Sample, "driver">) => string} */
  const against = (driver, figure) => ratio(median(all(peer, figure)) / median(all(driver, figure)));
  printTable(
    "The checkout as a goal",
    ["Driver", "One run", "Model calls", "Request bytes", "Without pictures"],
    [
      ...drivers.map((driver) => [
        driver,
        milliseconds(all(driver, "time")),
        ...amounts.map((figure) => number(median(all(driver, figure)))),
      ]),
      ["browser-use ÷ Paddock", against(fresh, "time"), ...amounts.map((figure) => against(fresh, figure))],
      ["browser-use ÷ Paddock, replayed", against(replayed, "time"), "", "", ""],
    ],
    `The median (and quartiles) of ${rounds * timed} runs, without the browser's start. The model answers at once, ` +
      "so a real one adds its own time to every call. The shop received exactly one order from every run.",
  );
}

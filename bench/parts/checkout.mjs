// The ten-step checkout, in Paddock and its peers: the time of one run, and runs a second when saturated.

import { availableParallelism } from "node:os";
import * as paddock from "../drivers/paddock.mjs";
import * as peer from "../drivers/peer.mjs";
import { playwright } from "../drivers/playwright.mjs";
import { puppeteer } from "../drivers/puppeteer.mjs";
import {
  inTurn,
  intervals,
  median,
  milliseconds,
  number,
  printTable,
  ratio,
  runsPerSecond,
  withMargins,
} from "../figures.mjs";
import { counts, roundCount, runCount } from "../settings.mjs";
import { ORDER, openShop } from "../sites.mjs";

/**
 * @typedef {object} Driver
 * @property {string} name
 * @property {(runs: number, concurrency: number) => Promise<{at: number}[]>} run Says when each run ended.
 */

/** @param {paddock.Flow} flow @returns {Driver[]} */
const driversFor = (flow) => [
  { name: "Paddock", run: (runs, concurrency) => paddock.run(Array(runs).fill(flow.file), { concurrency }) },
  ...[true, false].flatMap((picturesBefore) =>
    [playwright, puppeteer].map((driver) => ({
      name: `${driver.name}, ${picturesBefore ? "pictures before and after" : "one picture a step"}`,
      run: /** @type {Driver["run"]} */ (
        (runs, concurrency) => peer.run(driver, Array(runs).fill(flow), { concurrency, picturesBefore })
      ),
    })),
  ),
];

export async function measure() {
  const [rounds, timed, cores] = [roundCount(2), runCount(6), availableParallelism()];
  const concurrencies = counts("BENCH_CONCURRENCIES", [cores, 2 * cores, 3 * cores]);
  const shop = await openShop();
  const drivers = driversFor(paddock.flow(paddock.example("checkout", shop.url), ORDER.password)).map(({ name, run }) => ({
    name,
    /** @type {Driver["run"]} */
    run: (runs, concurrency) => shop.expectOrders(runs, () => run(runs, concurrency)),
    times: /** @type {number[]} */ ([]),
    rates: concurrencies.map(() => /** @type {number[]} */ ([])),
  }));
  for (let round = 0; round < rounds; round++) {
    console.error(`checkout: round ${round + 1} of ${rounds}`);
    for (const { run, times } of inTurn(drivers, round)) times.push(...intervals(await run(withMargins(timed), 1)));
    for (const [index, concurrency] of concurrencies.entries()) {
      for (const { run, rates } of inTurn(drivers, round + index)) {
        rates[index].push(await runsPerSecond(run, concurrency, timed * cores));
      }
    }
  }
  await shop.close();

  const best = (/** @type {number[][]} */ rates) => Math.max(...rates.map(median));
  const [ours] = drivers;
  printTable(
    "A ten-step checkout",
    [
      "Driver",
      "One run",
      "÷ Paddock's",
      "Runs a second, at best",
      "Paddock's ÷ this",
      `At ${concurrencies.join(", ")} at a time`,
    ],
    drivers.map(({ name, times, rates }) => [
      name,
      milliseconds(times),
      ratio(median(times) / median(ours.times)),
      number(best(rates), 2),
      ratio(best(ours.rates) / best(rates)),
      rates.map((rate) => number(median(rate), 2)).join(", "),
    ]),
    `One run: the median (and quartiles) of ${ours.times.length} intervals between the ends of runs made one at a ` +
      `time. Runs a second: the median of ${rounds} rounds with every slot busy. The browser's start is in neither. ` +
      "The shop received exactly one order from every run.",
  );
}

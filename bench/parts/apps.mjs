// Real applications and a heavy page, in Paddock and in Playwright, with a picture before and after each step.

import assert from "node:assert/strict";
import { gitea, heavyPage, oscar, todomvc } from "../apps.mjs";
import * as paddock from "../drivers/paddock.mjs";
import * as peer from "../drivers/peer.mjs";
import { playwright } from "../drivers/playwright.mjs";
import { puppeteer } from "../drivers/puppeteer.mjs";
import { inTurn, intervals, median, milliseconds, printTable, ratio, withMargins } from "../figures.mjs";
import { roundCount, runCount } from "../settings.mjs";

export async function measure() {
  const [rounds, runs] = [roundCount(2), withMargins(runCount(3))];
  const rows = [];
  for (const open of [oscar, gitea, todomvc, heavyPage]) {
    const app = await open();
    console.error(`apps: ${app.name}`);
    const peers = open === heavyPage ? [playwright, puppeteer] : [playwright];
    const drivers = [undefined, ...peers].map((driver) => ({ driver, times: /** @type {number[]} */ ([]) }));
    for (let round = 0; round < rounds; round++) {
      for (const { driver, times } of inTurn(drivers, round)) {
        const [flows, before] = [Array.from({ length: runs }, app.flow), await app.done?.()];
        const ends = driver
          ? await peer.run(driver, flows, { concurrency: 1, picturesBefore: true })
          : await paddock.run(flows.map(({ file }) => file), { flags: app.flags });
        if (before !== undefined) assert.equal(await app.done?.(), before + runs, `${app.name} lacks a run's work`);
        times.push(...intervals(ends));
      }
    }
    await app.close();
    const [ours, ...theirs] = drivers;
    for (const { driver, times } of theirs) {
      rows.push([app.name, milliseconds(ours.times), `${driver?.name}: ${milliseconds(times)}`, ratio(median(times) / median(ours.times))]);
    }
  }
  printTable(
    "Real applications, and a heavy page",
    ["Flow", "Paddock", "Peer", "÷ Paddock's"],
    rows,
    "The median (and quartiles) of the intervals between the ends of runs made one at a time. The site's own time is in them.",
  );
}

// Memory for each run that is held open, and the part of the CPU that is not the browser's.

import { once } from "node:events";
import { createServer } from "node:http";
import { availableParallelism } from "node:os";
import { setTimeout } from "node:timers/promises";
import * as paddock from "../drivers/paddock.mjs";
import { carryOut } from "../drivers/peer.mjs";
import { playwright } from "../drivers/playwright.mjs";
import { puppeteer } from "../drivers/puppeteer.mjs";
import { number, printTable } from "../figures.mjs";
import { mebibytes, tree } from "../processes.mjs";
import { runCount } from "../settings.mjs";
import { ORDER, listen, openShop } from "../sites.mjs";

const HELD = 50;
const HOLD_MS = 2000;
const LIGHT_PAGE = "<!doctype html><title>Sign in</title><h1>Sign in</h1><label>Email <input></label><button>Go</button>";

/**
 * What this process and all under it hold once `count` runs have their first page and its pictures, and wait for a
 * second; and again when they have been held for a while.
 * @param {import("../drivers/peer.mjs").Peer | undefined} peer @param {number} count
 */
async function hold(peer, count) {
  let waiting = 0;
  const server = createServer(({ url }, response) => {
    if (url !== "/never") response.writeHead(200, { "content-type": "text/html" }).end(LIGHT_PAGE);
    else if (++waiting === count) server.emit("full");
  });
  const [site, full] = [await listen(server), once(server, "full")];
  const flow = paddock.flow(JSON.stringify({ url: site.url, steps: [{ goto: "/never" }] }), "");
  const browser = await peer?.launch();
  const farm = browser ? undefined : paddock.start(["run", ...Array(count).fill(flow.file)], { concurrency: count });
  for (let made = 0; browser && made < count; made++) carryOut(await browser.open(), flow, true).catch(() => {});
  await full;
  const held = [mebibytes(tree(process.pid))];
  await setTimeout(HOLD_MS);
  held.push(mebibytes(tree(process.pid)));
  await (browser?.close() ?? farm?.stop());
  site.close();
  return held;
}

/** Ticks for each checkout, with every slot busy, by the name of the process. */
async function ticksOfCheckouts() {
  const [shop, concurrency, runs] = [await openShop(), 2 * availableParallelism(), runCount(24)];
  const { file } = paddock.flow(paddock.example("checkout", shop.url), ORDER.password);
  const farm = paddock.start(["run", ...Array(runs + 2 * concurrency).fill(file)], { concurrency });
  /** @param {number} ended */
  const after = async (ended) => {
    await farm.line(ended);
    const all = tree(farm.id);
    const redis = all.filter(({ name }) => name.startsWith("redis"));
    return [all.slice(0, 1), redis, all].map((some) => some.reduce((sum, { ticks }) => sum + ticks, 0));
  };
  const [first, last] = [await after(concurrency), await after(concurrency + runs)];
  await farm.finish();
  await shop.close();
  return last.map((ticks, index) => (ticks - first[index]) / runs);
}

export async function measure() {
  const rows = [];
  for (const peer of [undefined, playwright, puppeteer]) {
    const [one, many] = [await hold(peer, 1), await hold(peer, HELD)];
    rows.push([peer?.name ?? "Paddock", ...many.map((held, index) => `${number((held - one[index]) / (HELD - 1), 1)} MiB`)]);
  }
  printTable(
    `Memory, with ${HELD} runs held open on a light page`,
    ["Driver", "For each run, as the last begins to wait", `${HOLD_MS / 1000} s later`],
    rows,
    "The proportional share of the driver and all its processes, less what they hold with one run.",
  );
  const [own, redis, all] = await ticksOfCheckouts();
  const row = (/** @type {string} */ name, /** @type {number} */ ticks) => [name, `${number(10 * ticks)} ms`, `${number((100 * ticks) / all, 1)}%`];
  printTable(
    "CPU for a checkout",
    ["Process", "Time", "Share"],
    [row("Paddock: the command, its coordinator and its node", own), row("Redis", redis), row("Chromium", all - own - redis)],
    "With every slot busy.",
  );
}

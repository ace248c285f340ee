// A page read with text and picture, in Paddock, in Playwright and with no driver: pages a second.

import assert from "node:assert/strict";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { launchBare } from "../drivers/bare.mjs";
import * as paddock from "../drivers/paddock.mjs";
import { VIEWPORT, atATime, insistOn } from "../drivers/peer.mjs";
import { VERSION, picture } from "../drivers/playwright.mjs";
import { inTurn, median, number, printTable, ratio, runsPerSecond, times } from "../figures.mjs";
import { CHROMIUM, LOOPBACK_FLAGS, counts, freshFolder, roundCount, runCount } from "../settings.mjs";
import { listen } from "../sites.mjs";

/** @typedef {{at: number, markdown: string, picture: string}} Read With when it ended, and its picture's path. */

const SENTENCE = "A lamp with a <b>weighted base</b> stays put, and one with a <code>clamp</code> leaves the desk free. ";
/** @param {number} n */
const section = (n) => `<h2>Part ${n}</h2>${`<p>${SENTENCE.repeat(4)}<a href="/guides/${n}">Read on</a>.</p>`.repeat(3)}
  <ul>${times(4, (item) => `<li>Point ${item}</li>`).join("")}</ul><pre>lamp --part ${n}\n  --dim 40</pre>`;

/** An article of about 2,500 words, with a table that its script fetches and fills in. @type {Record<string, string[]>} */
const SITE = {
  "/article": [
    "text/html; charset=utf-8",
    `<!doctype html><html lang="en"><title>Choosing a lamp</title><link rel="stylesheet" href="/style.css">
    <nav>${times(20, (n) => `<a href="/topics/${n}">Topic ${n}</a>`).join(" ")}</nav>
    <main><h1>Choosing a lamp</h1><img src="/lamp.svg" alt="A lamp" width="300" height="120"><table></table>
    ${times(10, section).join("")}</main><footer>The lamp shop</footer><script src="/prices.js"></script>`,
  ],
  "/style.css": ["text/css", "body { font: 16px/1.5 sans-serif; max-width: 50em; margin: auto } pre, nav { background: #eee }"],
  "/lamp.svg": ["image/svg+xml", '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 5 2"><circle cx="2" cy="1" r="1" fill="gold"/></svg>'],
  "/prices.js": [
    "text/javascript",
    `fetch("/prices.json").then((reply) => reply.json()).then((rows) => (document.querySelector("table").innerHTML =
      "<tr><th>Lamp<th>Price" + rows.map(([name, price]) => "<tr><td>" + name + "<td>" + price).join("")));`,
  ],
  "/prices.json": ["application/json", JSON.stringify(times(10, (n) => [`Lamp ${n}`, `$${10 * n}`]))],
};

async function openSite() {
  let visits = 0;
  const server = createServer((request, response) => {
    const [type, body] = SITE[request.url ?? ""] ?? [];
    visits += Number(request.url === "/article");
    response.writeHead(body ? 200 : 404, { "content-type": type ?? "text/plain" }).end(body);
  });
  const { url, close } = await listen(server);
  return { url: `${url}/article`, close, visits: () => visits };
}

/** @param {string} url @param {number} reads @param {number} concurrency @returns {Promise<Read[]>} */
async function readInPaddock(url, reads, concurrency) {
  const lines = await paddock.start(["read", "--picture", "screen", ...Array(reads).fill(url)], { concurrency }).finish();
  return lines.map(({ text, at }) => ({ ...JSON.parse(text), at }));
}

/** The others are given Paddock's own converter, so that all make the same text for the same work. */
const CONVERTER = ["page/js/dom", "page/js/tree", "read/js/shown", "read/js/main", "read/js/tables", "read/js/markdown"]
  .map((name) => readFileSync(new URL(`../../node/src/${name}.js`, import.meta.url), "utf8"))
  .join("\n");
const CONVERT = `(() => { ${CONVERTER}; return readPage("main", 3e6, {}).markdown })()`;
/** They are told what to wait for. `networkidle`, which needs no telling, would add 500 ms to every page. */
const IS_FILLED = "document.querySelector('td') !== null";

/** @param {string} url @param {number} reads @param {number} concurrency @returns {Promise<Read[]>} */
async function readInPlaywright(url, reads, concurrency) {
  const [browser, folder] = [await chromium.launch({ executablePath: CHROMIUM, args: LOOPBACK_FLAGS }), freshFolder()];
  const read = async (/** @type {number} */ index) => {
    const [path, context] = [join(folder, String(index)), await browser.newContext({ viewport: VIEWPORT })];
    const page = await context.newPage();
    await page.goto(url);
    await page.waitForFunction(IS_FILLED);
    const [markdown] = await Promise.all([page.evaluate(CONVERT).then(String), insistOn(() => picture(page, `${path}.jpg`))]);
    writeFileSync(`${path}.md`, markdown);
    await context.close();
    return { markdown, picture: `${path}.jpg` };
  };
  return atATime(reads, concurrency, read).finally(() => browser.close());
}

/** The most that any driver could do with this browser.
 * @param {string} url @param {number} reads @param {number} concurrency @returns {Promise<Read[]>} */
async function readBare(url, reads, concurrency) {
  const [{ call, close }, folder] = [launchBare(), freshFolder()];
  const read = async (/** @type {number} */ index) => {
    const [path, context] = [join(folder, String(index)), await call("Target.createBrowserContext")];
    const target = await call("Target.createTarget", { url: "about:blank", ...context });
    const { sessionId } = await call("Target.attachToTarget", { ...target, flatten: true });
    /** @param {string} expression */
    const evaluate = async (expression) => (await call("Runtime.evaluate", { expression, awaitPromise: true }, sessionId)).result.value;
    await call("Page.navigate", { url }, sessionId);
    await evaluate(`new Promise((done) => { const look = () => (${IS_FILLED} ? done() : requestAnimationFrame(look)); look() })`);
    const shot = call("Page.captureScreenshot", { format: "jpeg", quality: 70, optimizeForSpeed: true }, sessionId);
    const markdown = await evaluate(CONVERT);
    writeFileSync(`${path}.jpg`, (await shot).data, "base64");
    writeFileSync(`${path}.md`, markdown);
    await call("Target.disposeBrowserContext", context);
    return { markdown, picture: `${path}.jpg` };
  };
  return atATime(reads, concurrency, read).finally(close);
}

export async function measure() {
  const [rounds, timed, cores] = [roundCount(3), runCount(20), availableParallelism()];
  const concurrencies = counts("BENCH_CONCURRENCIES", [cores, 2 * cores, 3 * cores]);
  const site = await openSite();
  /** @type {string | undefined} */
  let text;
  const drivers = [
    { name: "Paddock", read: readInPaddock },
    { name: `Playwright ${VERSION}`, read: readInPlaywright },
    { name: "Bare CDP", read: readBare },
  ].map(({ name, read }) => ({
    name,
    rates: concurrencies.map(() => /** @type {number[]} */ ([])),
    /** @param {number} reads @param {number} concurrency */
    async run(reads, concurrency) {
      const before = site.visits();
      const results = await read(site.url, reads, concurrency);
      assert.deepEqual([results.length, site.visits() - before], [reads, reads], "each read is one visit with one result");
      for (const result of results) {
        assert.match(result.markdown, /\| Lamp 10 \| \$100 \|[^]*## Part 10/);
        assert.equal(result.markdown, (text ??= result.markdown), "the drivers' texts differ");
        assert(statSync(result.picture).size > 30_000, "a picture is blank");
      }
      return results;
    },
  }));
  for (let round = 0; round < rounds; round++) {
    console.error(`read: round ${round + 1} of ${rounds}`);
    for (const [index, concurrency] of concurrencies.entries()) {
      for (const { run, rates } of inTurn(drivers, round + index)) {
        rates[index].push(await runsPerSecond(run, concurrency, timed * cores));
      }
    }
  }
  site.close();

  const best = (/** @type {number[][]} */ rates) => Math.max(...rates.map(median));
  printTable(
    "A page read, with text and picture",
    ["Driver", "Pages a second, at best", "Paddock's ÷ this", `At ${concurrencies.join(", ")} at a time`],
    drivers.map(({ name, rates }) => [
      name,
      number(best(rates), 2),
      ratio(best(drivers[0].rates) / best(rates)),
      rates.map((rate) => number(median(rate), 2)).join(", "),
    ]),
    `The median of ${rounds} rounds with every slot busy, without the browser's start. Each read is one visit in a fresh ` +
      `context, and writes the same ${number(text?.length ?? 0)} characters of Markdown and a 1280×800 JPEG to disk.`,
  );
}

// Finding and clicking a target, and taking the model's view, on pages of three sizes.

import assert from "node:assert/strict";
import { chromium } from "playwright-core";
import { catalogue } from "../catalogue.mjs";
import * as paddock from "../drivers/paddock.mjs";
import { VERSION } from "../drivers/playwright.mjs";
import { inTurn, median, milliseconds, number, printTable, ratio } from "../figures.mjs";
import { serveModel } from "../model/server.mjs";
import { CHROMIUM, LOOPBACK_FLAGS, roundCount, runCount } from "../settings.mjs";
import { serve } from "../sites.mjs";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {(what: string, time: number) => void} Note */

const SIZES = [200, 2000, 20_000];
/** @type {[string, object, (page: Page) => import("playwright-core").Locator][]} */
const TARGETS = [
  ["role", { role: "button", name: "Compare items" }, (page) => page.getByRole("button", { name: "Compare items" })],
  ["text", { text: "Show sizes" }, (page) => page.getByText("Show sizes")],
  ["label", { label: "Gift wrap" }, (page) => page.getByLabel("Gift wrap")],
];
/** On each page that is opened. */
const CLICKS = [...TARGETS, ...TARGETS];
const LATER_VIEWS = 3;

/** On the clock of the step records, and finer than `Date.now()`. */
const now = () => performance.timeOrigin + performance.now();

/** @param {string} text @returns {number[]} when the page got each click */
function clickTimes(text) {
  const times = text.trim().split(" ").map(Number);
  assert.equal(times.length, CLICKS.length, "the page did not get one click for each that was asked for");
  return times;
}

/** @param {string} url @param {number} runs @param {Note} note */
async function drivePaddock(url, runs, note) {
  const steps = [...CLICKS.map(([, click]) => ({ click })), { extract: { from: { css: "#clicks" }, as: "clicks" } }];
  for (const result of await paddock.run(Array(runs).fill(paddock.runFile({ url, steps })))) {
    clickTimes(result.output.clicks).forEach((clicked, index) => {
      const step = result.steps[index + 1];
      note(`click ${CLICKS[index][0]}`, clicked - Date.parse(step.start_time));
      note(`step ${CLICKS[index][0]}`, parseFloat(step.duration) * 1000);
    });
  }

  /** When each call of the actor arrived. It is answered at once. @type {number[]} */
  const calls = [];
  const model = await serveModel((messages) => {
    if (!messages[0].text.includes("You are the actor")) return { met: true };
    calls.push(now());
    assert.match(messages.at(-1)?.text ?? "", /clickable "Save item 0"/);
    return calls.length % (1 + LATER_VIEWS) === 0 ? { done: true } : { look: { from: 1 } };
  });
  // A fork's run leaves no recording to be replayed.
  const file = paddock.runFile({ url, fork: true, steps: [{ do: "Look at the page" }] });
  const flags = ["--model", "bench", "--model-url", model.url, "--model-price", "1/1", "--model-zero-retention"];
  for (const { steps } of await paddock.run(Array(runs).fill(file), { flags })) {
    const [first, ...later] = calls.splice(0, 1 + LATER_VIEWS);
    note("first view", first - Date.parse(steps[0].start_time) - parseFloat(steps[0].duration) * 1000);
    later.forEach((time, index) => note("later view", time - (later[index - 1] ?? first)));
  }
  model.close();
}

/** @param {string} url @param {number} runs @param {Note} note */
async function drivePlaywright(url, runs, note) {
  const browser = await chromium.launch({ executablePath: CHROMIUM, args: LOOPBACK_FLAGS });
  /** @param {Page} page */
  const picture = (page) => page.screenshot({ type: "jpeg", quality: 70, caret: "initial" });
  /** As in Paddock, a page has been pictured before its first step, so its first layout is not timed. */
  const open = async () => {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
    await page.goto(url);
    await picture(page).catch(() => picture(page));
    return page;
  };
  try {
    for (let run = 0; run < runs; run++) {
      let page = await open();
      /** @type {number[]} */
      const starts = [];
      for (const [kind, , locate] of CLICKS) {
        const started = Date.now();
        await locate(page).click();
        await picture(page);
        note(`step ${kind}`, Date.now() - started);
        starts.push(started);
      }
      const times = clickTimes(await page.locator("#clicks").innerText());
      times.forEach((clicked, index) => note(`click ${CLICKS[index][0]}`, clicked - starts[index]));
      await page.close();

      page = await open();
      for (let view = 0; view <= LATER_VIEWS; view++) {
        const started = now();
        assert.match(await page.locator("body").ariaSnapshot(), /Save item 0/);
        note(view === 0 ? "first view" : "later view", now() - started);
      }
      await page.close();
    }
  } finally {
    await browser.close();
  }
}

export async function measure() {
  const [rounds, runs] = [roundCount(3), runCount(3)];
  /** @type {string[][]} */
  const rows = [];
  for (const size of SIZES) {
    const page = catalogue(size);
    const site = await serve("text/html", () => page);
    const sides = [drivePaddock, drivePlaywright].map((drive) => ({
      drive,
      times: /** @type {Record<string, number[]>} */ ({}),
    }));
    for (let round = 0; round < rounds; round++) {
      for (const { drive, times } of inTurn(sides, round)) {
        await drive(site.url, runs, (what, time) => (times[what] ??= []).push(time));
      }
    }
    site.close();
    const measures = [
      ...TARGETS.map(([kind]) => [`click ${kind}`, `Find and click, by ${kind}`]),
      ...TARGETS.map(([kind]) => [`step ${kind}`, `The whole step with its picture, by ${kind}`]),
      ["first view", "The first view of a page"],
      ["later view", "A later view"],
    ];
    for (const [what, title] of measures) {
      const [ours, theirs] = sides.map(({ times }) => times[what]);
      rows.push([number(size), title, milliseconds(ours), milliseconds(theirs), ratio(median(theirs) / median(ours))]);
    }
  }
  printTable(
    "Large pages",
    ["Elements", "What", "Paddock", `Playwright ${VERSION}`, "Paddock's speed"],
    rows,
    `The median (and quartiles) over ${rounds * runs} pages. A click is timed from the start of Paddock's step, or the ` +
      "call of `locator.click()`, until the page's handler runs. The whole step adds the wait for what it caused and " +
      "a JPEG. Paddock's view is timed until the model's server has the request, by way of the coordinator and its " +
      "reservation in Redis; Playwright's is the call of `ariaSnapshot()`. Both read the whole page, but Paddock " +
      "sends on only the first 12,000 characters.",
  );
}

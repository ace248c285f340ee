// The steps of examples/checkout.yaml in Playwright, with the same kinds of target.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { CHROMIUM, LOOPBACK_FLAGS, freshFolder } from "../settings.mjs";
import { ORDER } from "../sites.mjs";

export const VERSION = createRequire(import.meta.url)("playwright-core/package.json").version;

/** Chromium sometimes refuses a picture of a page that has just been opened. */
const PICTURE_TRIES = 5;
export let retakenPictures = 0;

/**
 * @param {import("playwright-core").Page} page
 * @param {string} path
 */
export async function picture(page, path) {
  for (let tries = 1; ; tries++) {
    try {
      // Leaving the caret alone spares Playwright the work of hiding it.
      return await page.screenshot({ path, quality: 70, caret: "initial" });
    } catch (error) {
      if (tries === PICTURE_TRIES || !String(error).includes("Unable to capture screenshot")) throw error;
      retakenPictures++;
    }
  }
}

/**
 * @param {import("playwright-core").Page} page
 * @param {string} shop
 */
const steps = (page, shop) => [
  () => page.goto(`${shop}/login`),
  () => page.getByLabel("Email").fill(ORDER.email),
  () => page.getByLabel("Password").fill(ORDER.password),
  () => page.getByRole("button", { name: "Sign in" }).click(),
  () => page.getByRole("button", { name: `Add ${ORDER.product}` }).click(),
  () => page.getByRole("link", { name: "Checkout" }).click(),
  () => page.getByLabel("Address").fill(ORDER.address),
  () => page.getByLabel("Country").selectOption(ORDER.country),
  async () => {
    await page.getByRole("button", { name: "Pay now" }).click();
    await page.getByText("Order placed").waitFor();
  },
  async () => assert.match(await page.locator(".receipt").innerText(), /No\. \d+/),
];

/**
 * @param {import("playwright-core").Browser} browser
 * @param {string} shop
 * @param {boolean} picturesBefore
 */
async function checkOut(browser, shop, picturesBefore) {
  const folder = freshFolder();
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 } });
  const page = await context.newPage();
  for (const [index, step] of steps(page, shop).entries()) {
    if (picturesBefore) await picture(page, join(folder, `${index}-before.jpg`));
    await step();
    await picture(page, join(folder, `${index}-after.jpg`));
  }
  await context.close();
}

/**
 * Starts a browser, makes the runs, and says when each ended.
 * @param {string} shop
 * @param {{runs: number, concurrency: number, picturesBefore: boolean}} options
 */
export async function run(shop, { runs, concurrency, picturesBefore }) {
  const browser = await chromium.launch({ executablePath: CHROMIUM, args: LOOPBACK_FLAGS });
  /** @type {{at: number}[]} */
  const ends = [];
  let begun = 0;
  const work = async () => {
    while (begun++ < runs) {
      await checkOut(browser, shop, picturesBefore);
      ends.push({ at: performance.now() });
    }
  };
  try {
    await Promise.all(Array.from({ length: concurrency }, work));
  } finally {
    await browser.close();
  }
  return ends;
}

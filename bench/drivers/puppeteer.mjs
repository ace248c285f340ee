// The steps of the checkout and of the heavy page in Puppeteer, with the same kinds of target.

import { createRequire } from "node:module";
import { launch } from "puppeteer-core";
import { CHROMIUM, LOOPBACK_FLAGS } from "../settings.mjs";
import { VIEWPORT, extracted } from "./peer.mjs";

/** @typedef {import("puppeteer-core").Page} Page */

const VERSION = createRequire(import.meta.url)("puppeteer-core/package.json").version;
/** Puppeteer's click does not wait for the page that it opens, so it is told which do. */
const OPENS_A_PAGE = /^(Sign in|Checkout|Pay now|Next page)$/;

/** @param {Page} page @param {import("./paddock.mjs").Target} target @param {string} [usualRole] */
const locate = (page, { role, name, label, css }, usualRole) =>
  page.locator(css ?? `aria/${name ?? label}[role="${role ?? usualRole}"]`);

/** @param {Page} page @param {import("./paddock.mjs").WrittenStep} step @param {import("./paddock.mjs").Flow} flow */
async function act(page, { goto, click, type, select, extract }, { url, secret }) {
  if (goto) return page.goto(new URL(goto, url).href);
  if (click) return Promise.all([OPENS_A_PAGE.test(click.name ?? "") && page.waitForNavigation(), locate(page, click).click()]);
  if (type) return locate(page, type.into, "textbox").fill(type.text ?? secret);
  if (select) return locate(page, select.from, "combobox").fill(select.option);
  if (!extract) throw new Error("this kind of step is not translated");
  const text = locate(page, extract.from).map((element) => element.textContent ?? "");
  return extracted(await text.wait(), extract);
}

/** @type {import("./peer.mjs").Peer} */
export const puppeteer = {
  name: `Puppeteer ${VERSION}`,
  async launch() {
    const args = [...LOOPBACK_FLAGS, "--no-sandbox", "--ignore-certificate-errors"];
    const browser = await launch({ executablePath: CHROMIUM, headless: "shell", pipe: true, args, defaultViewport: VIEWPORT });
    return {
      close: () => browser.close(),
      async open() {
        const context = await browser.createBrowserContext();
        const page = await context.newPage();
        return {
          act: (step, flow) => act(page, step, flow),
          awaitText: (text, isShown) => page.waitForSelector(`text/${text}`, { hidden: !isShown }),
          awaitAddress: (part) => page.waitForFunction(`location.href.includes(${JSON.stringify(part)})`),
          picture: (path) => page.screenshot({ path, type: "jpeg", quality: 70, optimizeForSpeed: true }),
          close: () => context.close(),
        };
      },
    };
  },
};

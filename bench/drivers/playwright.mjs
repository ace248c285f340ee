// A run file's steps in Playwright, with the same kinds of target.

import { createRequire } from "node:module";
import { chromium } from "playwright-core";
import { CHROMIUM, LOOPBACK_FLAGS } from "../settings.mjs";
import { VIEWPORT, extracted } from "./peer.mjs";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {import("playwright-core").Locator} Locator */

export const VERSION = createRequire(import.meta.url)("playwright-core/package.json").version;

/** Leaving the caret alone spares Playwright the work of hiding it. @param {Page} page @param {string} path */
export const picture = (page, path) => page.screenshot({ path, quality: 70, caret: "initial" });

/** @param {Page} page @param {import("./paddock.mjs").Target} target @returns {Locator} */
function locate(page, { role, name, label, text, placeholder, css = "", within, nth = 1 }) {
  const scope = within ? locate(page, within) : page;
  const matches =
    (role && scope.getByRole(/** @type {"button"} */ (role), { name })) ||
    (label && scope.getByLabel(label)) ||
    (placeholder && scope.getByPlaceholder(placeholder)) ||
    (text ? scope.getByText(text) : scope.locator(css));
  return matches.filter({ visible: true }).nth(nth - 1);
}

/** @param {Page} page @param {import("./paddock.mjs").WrittenStep} step @param {import("./paddock.mjs").Flow} flow */
async function act(page, { goto, click, double_click, hover, type, select, press, extract }, { url, secret }) {
  if (goto) return page.goto(new URL(goto, url).href);
  if (click) return locate(page, click).click();
  if (double_click) return locate(page, double_click).dblclick();
  if (hover) return locate(page, hover).hover();
  if (type) return locate(page, type.into).fill(type.text ?? secret);
  if (press) return page.keyboard.press(press);
  if (extract) return extracted(await locate(page, extract.from).innerText(), extract);
  if (!select) throw new Error("this kind of step is not translated");
  // In these flows, a dropdown with a label is the browser's own.
  if (select.from.label) return locate(page, select.from).selectOption(select.option);
  await locate(page, select.from).click();
  return locate(page, { css: `.menu :text-is(${JSON.stringify(select.option)})` }).click();
}

/** @type {import("./peer.mjs").Peer} */
export const playwright = {
  name: `Playwright ${VERSION}`,
  async launch() {
    const browser = await chromium.launch({ executablePath: CHROMIUM, args: LOOPBACK_FLAGS });
    return {
      close: () => browser.close(),
      async open() {
        const context = await browser.newContext({ viewport: VIEWPORT, ignoreHTTPSErrors: true });
        const page = await context.newPage();
        return {
          act: (step, flow) => act(page, step, flow),
          awaitText: (text, isShown) => locate(page, { text }).waitFor({ state: isShown ? "attached" : "detached" }),
          awaitAddress: (part) => page.waitForURL(({ href }) => href.includes(part)),
          picture: (path) => picture(page, path),
          close: () => context.close(),
        };
      },
    };
  },
};

// What the peers share: each carries out a run file's steps, in a fresh context, with Paddock's evidence.

import assert from "node:assert/strict";
import { join } from "node:path";
import { freshFolder } from "../settings.mjs";

/** @typedef {import("./paddock.mjs").Flow} Flow */
/** @typedef {import("./paddock.mjs").WrittenStep} WrittenStep */

/**
 * @typedef {object} Tab A page in a context of its own.
 * @property {(step: WrittenStep, flow: Flow) => Promise<unknown>} act
 * @property {(text: string, isShown: boolean) => Promise<unknown>} awaitText
 * @property {(part: string) => Promise<unknown>} awaitAddress
 * @property {(path: string) => Promise<unknown>} picture
 * @property {() => Promise<void>} close
 */
/** @typedef {{name: string, launch: () => Promise<{open: () => Promise<Tab>, close: () => Promise<void>}>}} Peer */

export const VIEWPORT = { width: 1280, height: 800 };
/** Chromium sometimes refuses a picture of a page that has just been opened. */
const PICTURE_TRIES = 5;

/** @param {() => Promise<unknown>} take */
export async function insistOn(take) {
  for (let tries = 1; ; tries++) {
    try {
      return await take();
    } catch (error) {
      if (tries === PICTURE_TRIES || !/Unable to capture screenshot|Not attached to an active page/.test(String(error))) throw error;
    }
  }
}

/** @param {string} text @param {NonNullable<WrittenStep["extract"]>} extract */
export const extracted = (text, { pattern = "" }) => assert.match(text, new RegExp(pattern));

/** @param {Tab} tab @param {Flow} flow @param {boolean} picturesBefore */
export async function carryOut(tab, flow, picturesBefore) {
  const folder = freshFolder();
  for (const [index, step] of /** @type {WrittenStep[]} */ ([{ goto: flow.url }, ...flow.steps]).entries()) {
    if (picturesBefore) await insistOn(() => tab.picture(join(folder, `${index}-before.jpg`)));
    if (!step.check) await tab.act(step, flow);
    const { text, absent, url } = step.check ?? step.expect ?? {};
    if (url) await tab.awaitAddress(url);
    if (text) await tab.awaitText(text, true);
    if (absent) await tab.awaitText(absent, false);
    await insistOn(() => tab.picture(join(folder, `${index}-after.jpg`)));
  }
}

/**
 * Does `work` for each number below `count`, some at a time, and says when each ended.
 * @template {object} T
 * @param {number} count @param {number} concurrency @param {(index: number) => Promise<T>} work
 */
export async function atATime(count, concurrency, work) {
  /** @type {(T & {at: number})[]} */
  const ends = [];
  let begun = 0;
  const slot = async () => {
    while (begun < count) ends.push({ ...(await work(begun++)), at: performance.now() });
  };
  await Promise.all(Array.from({ length: concurrency }, slot));
  return ends;
}

/**
 * Starts a browser, makes a run of each flow, and says when each ended.
 * @param {Peer} peer @param {Flow[]} flows @param {{concurrency: number, picturesBefore: boolean}} options
 */
export async function run(peer, flows, { concurrency, picturesBefore }) {
  const browser = await peer.launch();
  try {
    return await atATime(flows.length, concurrency, async (index) => {
      const tab = await browser.open();
      await carryOut(tab, flows[index], picturesBefore);
      await tab.close();
      return {};
    });
  } finally {
    await browser.close();
  }
}

// Chromium on its pipe with no driver at all: no guard, no record, and no wait but the one that it is told.

import { spawn } from "node:child_process";
import { CHROMIUM, LOOPBACK_FLAGS, freshFolder } from "../settings.mjs";

export function launchBare() {
  const flags = ["--remote-debugging-pipe", "--no-sandbox", "--disable-gpu", "--hide-scrollbars", "--window-size=1280,800"];
  const tuned = ["--enable-features=CDPScreenshotNewSurface", "--disable-features=RenderDocument,SpareRendererForSitePerProcess"];
  const args = [...flags, ...tuned, ...LOOPBACK_FLAGS, `--user-data-dir=${freshFolder()}`];
  const browser = spawn(CHROMIUM, args, { stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"] });
  const [to, from] = /** @type {import("node:net").Socket[]} */ (browser.stdio.slice(3));
  /** @type {Map<number, (answer: any) => void>} */
  const awaited = new Map();
  let unread = "";
  from.setEncoding("utf8").on("data", (data) => {
    const messages = (unread + data).split("\0");
    unread = messages.pop() ?? "";
    for (const { id, result } of messages.map((text) => JSON.parse(text))) awaited.get(id)?.(result);
  });
  /** @param {string} method @param {object} [params] @param {string} [sessionId] @returns {Promise<any>} nothing if refused */
  const call = (method, params, sessionId) =>
    new Promise((resolve) => {
      const id = awaited.set(awaited.size + 1, resolve).size;
      to.write(`${JSON.stringify({ id, method, params, sessionId })}\0`);
    });
  // It exits when its pipe closes.
  return { call, close: () => new Promise((resolve) => (browser.once("exit", resolve), to.end())) };
}

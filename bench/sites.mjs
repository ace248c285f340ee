// What the drivers visit. A figure counts only if the site received what it should have.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { Child } from "./child.mjs";
import { PADDOCK } from "./settings.mjs";

const SHOP_LIMIT_MS = 20 * 60_000;

/** The same as in examples/checkout.yaml. */
export const ORDER = {
  email: "ada@example.com",
  password: "correct-horse-battery",
  product: "Desk Lamp",
  address: "12 Analytical Row",
  country: "Japan",
};

export async function openShop() {
  const child = new Child(PADDOCK, ["demo", "--serve", "127.0.0.1:0"], { limitMs: SHOP_LIMIT_MS });
  const url = (await child.line(1)).text;
  const orders = async () => {
    const reply = await fetch(`${url}/orders/count`, { signal: AbortSignal.timeout(10_000) });
    return Number(await reply.text());
  };
  return {
    url,
    close: () => child.stop(),
    /**
     * Every run reaches a receipt or throws, so as many orders as runs means one order each.
     * @template T
     * @param {number} runs
     * @param {() => Promise<T[]>} drive
     */
    async expectOrders(runs, drive) {
      const before = await orders();
      const results = await drive();
      assert.equal(results.length, runs, "not every run gave a result");
      const received = (await orders()) - before;
      assert.equal(received, runs, `the shop received ${received} orders from ${runs} runs`);
      return results;
    },
  };
}

/**
 * A server on loopback. What `answer` throws is printed, and becomes a 400, which no client tries again.
 * @param {string} contentType
 * @param {(method: string | undefined, body: string) => string} answer
 */
export async function serve(contentType, answer) {
  const server = createServer(async (request, response) => {
    try {
      const body = answer(request.method, await text(request));
      response.writeHead(200, { "content-type": contentType }).end(body);
    } catch (error) {
      console.error(String(error));
      response.writeHead(400).end(String(error));
    }
  });
  return listen(server);
}

/** @param {import("node:net").Server & {closeAllConnections?: () => void}} server */
export async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return { url: `http://127.0.0.1:${port}`, close: () => (server.closeAllConnections?.(), server.close()) };
}

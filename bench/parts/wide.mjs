// Each feature through each way in, on small inputs and on large ones.

import assert from "node:assert/strict";
import { createServer } from "node:http";
import * as paddock from "../drivers/paddock.mjs";
import { median, number, printTable, times } from "../figures.mjs";
import { roundCount } from "../settings.mjs";
import { listen } from "../sites.mjs";

const UPLOAD_BYTES = 100e6;
const WATCHERS = 500;
const SECRETS = times(100, (n) => `s3cret-${n}-${(n * 2654435761).toString(36)}-value`);

/** @type {Record<string, string>} */
const PAGES = {
  "/": "<h1>Hello</h1><button onclick=\"out.value++\">Count</button><output id=out>0</output>",
  "/long": times(11_500, (n) => `<p>${n}. ${"A lamp with a <b>weighted base</b> stays put on a desk. ".repeat(5)}`).join(""),
  "/rows": `<table>${times(20_000, (n) => `<tr><td>Order ${n}<td>$${n % 97}<td><button>Open ${n}</button>`).join("")}</table>`,
  "/secrets": `<button>Go</button>${SECRETS.map((secret) => `<p>${secret}<script>console.error("${secret}")</script>`).join("")}`,
  "/upload": `<button onclick="fetch('/sink', {method: 'POST', body: new Blob([new Uint8Array(${UPLOAD_BYTES})])})
    .then((reply) => reply.text()).then((text) => document.body.append(text))">Upload</button>`,
};

/** @param {string} site @returns {[string, "run" | "read" | "check", {url: string, [key: string]: unknown}][]} */
const cases = (site) => [
  ["A run of one page", "run", { url: site }],
  ["A run of 100 steps", "run", { url: site, steps: times(99, () => ({ click: { text: "Count" } })) }],
  ["A click on the last of 20,000 rows", "run", { url: `${site}/rows`, steps: [{ click: { role: "button", name: "Open 20000" } }] }],
  ["A page that uploads 100 MB", "run", { url: `${site}/upload`, steps: [{ click: { text: "Upload" }, expect: { text: `Got ${UPLOAD_BYTES}` } }] }],
  [
    "100 secrets, all shown and logged",
    "run",
    { url: `${site}/secrets`, secrets: Object.fromEntries(SECRETS.map((value, n) => [`s${n}`, { value }])), steps: [{ click: { text: "Go" } }] },
  ],
  ["A read of a small page", "read", { url: site }],
  ["A read of 3 MB", "read", { url: `${site}/long` }],
  ["A read of 20,000 rows", "read", { url: `${site}/rows` }],
  ["A check of a small page", "check", { url: site }],
];

/** @param {() => Promise<unknown>} work */
async function time(work) {
  const taken = [];
  for (let round = 0; round < roundCount(3); round++) {
    const started = performance.now();
    await work();
    taken.push(performance.now() - started);
  }
  return `${number(median(taken))} ms`;
}

export async function measure() {
  const site = await listen(
    createServer(async (request, response) => {
      let size = 0;
      for await (const chunk of request) size += chunk.length;
      response.writeHead(200, { "content-type": "text/html" }).end(PAGES[request.url ?? ""] ?? `Got ${size}`);
    }),
  );
  const farm = paddock.start(["up", "--listen", "127.0.0.1:0"]);
  const { server, api_key: key } = JSON.parse((await farm.line(1)).text);
  /** @param {string} path @param {object} [body] */
  const http = async (path, body) => {
    const headers = { authorization: `Bearer ${key}`, "content-type": "application/json" };
    const reply = await fetch(`${server}/v1/${path}`, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
    assert(reply.ok, `${path} answered ${reply.status}`);
    return reply.text();
  };
  /** @param {string[]} args */
  const grpc = (args) => paddock.call(server, key, args).finish();
  /** @param {object} spec */
  const follow = async (spec, watchers = 1) => {
    const { id } = JSON.parse(await http("runs", spec));
    for (const events of await Promise.all(times(watchers, () => http(`runs/${id}/events`)))) {
      assert.match(events, /event: ended\ndata: [^\n]*?"status":"passed"/);
    }
  };

  const rows = [];
  for (const [name, command, spec] of cases(site.url)) {
    console.error(`wide: ${name}`);
    const args = [command, command === "run" ? paddock.runFile(spec) : spec.url];
    const visit = { page: spec, ...(command === "read" && { read: { part_bytes: 3e6 } }) };
    const overHttp = async () =>
      command === "run" ? follow(spec) : assert.equal(JSON.parse(await http(`${command}s`, visit)).run.status, "passed");
    rows.push([name, await time(() => paddock.start(args).finish()), await time(() => grpc(args)), await time(overHttp)]);
  }
  const tenSteps = { url: site.url, steps: times(9, () => ({ click: { text: "Count" } })) };
  rows.push(["A run of ten steps, with one watcher", "", "", await time(() => follow(tenSteps))]);
  rows.push([`The same, with ${WATCHERS}`, "", "", await time(() => follow(tenSteps, WATCHERS))]);

  await grpc(["fleet", "pause", "--farm"]);
  for (let batch = 0; batch < 10; batch++) await Promise.all(times(50, () => http("runs", { url: site.url })));
  await grpc(["cancel", "--all"]);
  rows.push(["A list of 500 runs", "", await time(() => grpc(["list", "--limit", "500"])), await time(() => http("runs?page_size=500"))]);
  await farm.stop();
  site.close();
  printTable(
    "Each way in",
    ["Job", "The command alone", "The command, over gRPC", "HTTP"],
    rows,
    "Medians. Alone, the command also starts and stops its farm. The other two go to `paddock up`.",
  );
}

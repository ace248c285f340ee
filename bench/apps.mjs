// The applications that `deploy/setup.sh conformance` installs, and a heavy page, each with a flow.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { createSecureServer } from "node:http2";
import { extname, join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Child } from "./child.mjs";
import { example, flow } from "./drivers/paddock.mjs";
import { times } from "./figures.mjs";
import { freshFolder, required } from "./settings.mjs";
import { listen, serve } from "./sites.mjs";

/**
 * @typedef {object} App
 * @property {string} name
 * @property {() => import("./drivers/paddock.mjs").Flow} flow For one more run.
 * @property {() => Promise<number>} [done] How many runs' work it has received.
 * @property {string[]} [flags]
 * @property {() => unknown} close
 */

const APP_LIMIT_MS = 20 * 60_000;
/** @param {string} path */
const inRepository = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

/** @param {(port: string) => [string, string[]]} command */
async function startServer(command) {
  const { url, close } = await serve("", () => "");
  await once(close(), "close");
  const child = new Child(...command(new URL(url).port), { limitMs: APP_LIMIT_MS, env: { HOME: freshFolder() } });
  // Neither application says when it is listening.
  while (!(await fetch(url).catch(() => false))) {
    await Promise.race([setTimeout(100), child.finish()]);
  }
  return { url, close: () => child.stop() };
}

/** @returns {Promise<App>} */
export async function oscar() {
  const script = [join(required("SHOP"), "serve.sh"), inRepository("target/tmp/real-shop")];
  const { url, close } = await startServer((port) => ["bash", [...script, port]]);
  const order = flow(example("oscar-order", url), "buyer-test-pass-1");
  const done = async () => Number(execFileSync("bash", [...script, "orders"]));
  return { name: "django-oscar: an order", flow: () => order, done, close };
}

/** @returns {Promise<App>} */
export async function gitea() {
  const [folder, settings] = [freshFolder(), readFileSync(inRepository("tests/conformance/apps/gitea.ini"), "utf8")];
  const { url, close } = await startServer((port) => {
    writeFileSync(join(folder, "app.ini"), settings.replaceAll("{port}", port));
    return [inRepository("target/tools/gitea/bin/gitea"), ["web", "--config", join(folder, "app.ini"), "--work-path", folder]];
  });
  let users = 0;
  return {
    name: "Gitea: a user, a repository and an issue",
    flow: () => flow(example("gitea-issue", url).replaceAll("lovelace", `ada${users++}`), "quartz-heron-4417-plume"),
    done: async () => Number((await fetch(`${url}/api/v1/repos/issues/search?labels=bug`)).headers.get("x-total-count")),
    close,
  };
}

/** @returns {Promise<App>} */
export async function todomvc() {
  const server = createServer(async ({ url = "" }, response) => {
    const name = url === "/" ? "index.html" : url;
    const content = await readFile(inRepository(`target/tools/todomvc/react/${name}`)).catch(() => undefined);
    response.writeHead(content ? 200 : 404, { "content-type": `text/${extname(name).slice(1).replace("js", "javascript")}` }).end(content);
  });
  const { url, close } = await listen(server);
  const todos = flow(example("todomvc", url), "");
  return { name: "TodoMVC in React", flow: () => todos, close };
}

/** Two pages, each with 100 resources of its own and about 1.5 MB, over TLS and HTTP/2. @returns {Promise<App>} */
export async function heavyPage() {
  const [key, cert] = ["key.pem", "cert.pem"].map((name) => join(freshFolder(), name));
  const names = ["-subj", "/CN=heavy", "-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"];
  execFileSync("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", cert, ...names], { stdio: "ignore" });
  /** @param {number} count @param {(number: number) => string} make */
  const many = (count, make) => times(count, make).join("");
  /** @type {Record<string, [string, string]>} */
  const resources = {
    ".js": ["text/javascript", `(() => { ${many(600, (n) => `function f${n}(a) { return a * ${n} + "${n}".length }\n`)} })()`],
    ".css": ["text/css", many(400, (n) => `.c${n} { margin: ${n % 9}px; color: #${n + 100} }\n`)],
    ".svg": ["image/svg+xml", `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 99 99">${many(60, (n) => `<circle cx="${(n * 7) % 99}" cy="${(n * 13) % 99}" r="9" fill="#${n + 300}"/>`)}</svg>`],
  };
  /** @param {string} path */
  const page = (path) => `<!doctype html><title>Heavy</title>${many(10, (n) => `<link rel="stylesheet" href="${path}/${n}.css">`)}
    <h1>Page ${path.slice(1)}</h1><a href="/two">Next page</a><p>${many(60, (n) => `<img src="${path}/${n}.svg" width="99" alt="">`)}
    ${many(300, (n) => `<p class="c${n}">Paragraph ${n} of a long page.`)}${many(30, (n) => `<script src="${path}/${n}.js"></script>`)}`;
  let loads = 0;
  const server = createSecureServer({ key: readFileSync(key), cert: readFileSync(cert) }, ({ url }, response) => {
    const [type, body] = resources[extname(url)] ?? ["text/html", page(url)];
    loads += Number(url === "/two/30.js");
    response.writeHead(200, { "content-type": type }).end(body);
  });
  const { url, close } = await listen(server);
  const steps = [{ click: { role: "link", name: "Next page" }, expect: { text: "Page two" } }];
  const two = flow(JSON.stringify({ url: `${url.replace("http", "https")}/one`, steps }), "");
  return { name: "Two pages of 100 resources, over TLS", flow: () => two, done: async () => loads, flags: ["--ca-file", cert], close };
}

// No program outlives its time limit or the benchmark. Each leads a process group, and only that group is signalled.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

const USUAL_LIMIT_MS = 5 * 60_000;
/** Between the request to stop and the kill. */
const GRACE_MS = 10_000;
const KEPT_STDERR_CHARACTERS = 4000;

/** @typedef {{text: string, at: number}} Line A line of output, and when it came, in milliseconds. */

/** @type {Set<Child>} */
const running = new Set();
process.on("exit", () => running.forEach((child) => child.signal("SIGTERM")));

export class Child {
  /** @type {Line[]} */
  lines = [];
  #stderr = "";
  #process;
  #reader;
  #ended;

  /**
   * @param {string} program
   * @param {string[]} args
   * @param {{env?: Record<string, string>, limitMs?: number}} [options]
   */
  constructor(program, args, { env = {}, limitMs = USUAL_LIMIT_MS } = {}) {
    this.started = performance.now();
    const child = spawn(program, args, {
      detached: true,
      stdio: ["ignore", "pipe", "pipe"],
      env: { ...process.env, ...env },
    });
    this.#process = child;
    this.id = child.pid ?? 0;
    running.add(this);
    child.stderr.on("data", (data) => (this.#stderr = (this.#stderr + data).slice(-KEPT_STDERR_CHARACTERS)));
    child.on("error", (error) => (this.#stderr += error.message));
    this.#reader = createInterface(child.stdout).on("line", (text) => this.lines.push({ text, at: performance.now() }));
    const limit = setTimeout(() => {
      this.#stderr += `\nstopped after ${limitMs} ms`;
      this.stop();
    }, limitMs);
    /** @type {Promise<number | null>} */
    this.#ended = new Promise((resolve) =>
      child.once("close", (code) => {
        clearTimeout(limit);
        this.signal("SIGKILL");
        running.delete(this);
        resolve(code);
      }),
    );
  }

  /** @param {NodeJS.Signals} signal */
  signal(signal) {
    if (!this.#process.pid || !running.has(this)) return;
    try {
      process.kill(-this.#process.pid, signal);
    } catch {
      // The group is empty.
    }
  }

  /** @param {number} number From 1. */
  async line(number) {
    while (this.lines.length < number && running.has(this)) await Promise.race([once(this.#reader, "line"), this.#ended]);
    if (this.lines.length < number) throw this.#failure(`printed no line ${number}`);
    return this.lines[number - 1];
  }

  /** Waits for the program to succeed, and gives all that it printed. */
  async finish() {
    const code = await this.#ended;
    if (code !== 0) throw this.#failure(`exited with ${code}`);
    return this.lines;
  }

  async stop() {
    this.#process.kill("SIGTERM");
    const kill = setTimeout(() => this.signal("SIGKILL"), GRACE_MS);
    await this.#ended;
    clearTimeout(kill);
  }

  /** @param {string} what */
  #failure(what) {
    return new Error(`${this.#process.spawnargs.slice(0, 2).join(" ")} ${what}:\n${this.#stderr}`);
  }
}

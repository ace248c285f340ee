// A model that speaks OpenAI's chat completions, answers at once from a script, and counts what it is sent.

import assert from "node:assert/strict";
import { appendFileSync } from "node:fs";
import { serve } from "../sites.mjs";

/** @typedef {{role: string, text: string}} Message */
/** @typedef {(messages: Message[]) => object} Script */
/** @typedef {{run: number, bytes: number, pictureBytes: number}} Call `run` is the number in the goal. */
/** @typedef {{role: string, content: string | {text?: string, image_url?: {url: string}}[] | null}} WireMessage */

/** @param {WireMessage} message */
const partsOf = ({ content }) => (Array.isArray(content) ? content : [{ text: content ?? "" }]);

/**
 * The first group of the last match.
 * @param {Message[]} messages
 * @param {RegExp} pattern With the `g` flag.
 */
export function lastMatch(messages, pattern) {
  const match = messages.flatMap(({ role, text }) => (role === "user" ? [...text.matchAll(pattern)] : [])).at(-1);
  assert(match, `nothing in the prompt matches ${pattern}; set BENCH_MODEL_LOG to see it`);
  return match[1];
}

/** @param {Script} script */
export async function serveModel(script) {
  /** @type {Call[]} */
  const calls = [];
  const server = await serve("application/json", (_, body) => {
    /** @type {WireMessage[]} */
    const sent = JSON.parse(body).messages;
    const messages = sent.map((message) => ({
      role: message.role,
      text: partsOf(message)
        .map(({ text }) => text ?? "")
        .join("\n"),
    }));
    const call = {
      // Runs come one at a time, so a call that does not quote the goal is the last caller's.
      run: Number(/This is run (\d+)/.exec(body)?.[1] ?? calls.at(-1)?.run),
      bytes: Buffer.byteLength(body),
      pictureBytes: sent.flatMap(partsOf).reduce((sum, part) => sum + (part.image_url?.url.length ?? 0), 0),
    };
    calls.push(call);
    messages.forEach(({ role, text }) => log(role, text));
    const content = JSON.stringify(script(messages));
    log("reply", content);
    const [prompt_tokens, completion_tokens] = [call.bytes - call.pictureBytes, content.length].map(toTokens);
    return JSON.stringify({
      id: `call-${calls.length}`,
      object: "chat.completion",
      created: 0,
      model: "bench",
      choices: [{ index: 0, finish_reason: "stop", message: { role: "assistant", content } }],
      usage: { prompt_tokens, completion_tokens, total_tokens: prompt_tokens + completion_tokens },
    });
  });
  return { url: `${server.url}/v1`, calls, close: server.close };
}

/** @param {number} bytes */
const toTokens = (bytes) => Math.ceil(bytes / 4);

/**
 * @param {string} role
 * @param {string} text
 */
function log(role, text) {
  if (process.env.BENCH_MODEL_LOG) appendFileSync(process.env.BENCH_MODEL_LOG, `===== ${role}\n${text}\n`);
}

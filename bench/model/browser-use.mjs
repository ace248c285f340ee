// What a faultless model would answer browser-use's agent and its judge, with one batch for each page.

import assert from "node:assert/strict";
import { ORDER } from "../sites.mjs";
import { lastMatch } from "./server.mjs";

/** @type {import("./server.mjs").Script} */
export function browserUseScript(messages) {
  if (messages[0].text.includes("You are an expert judge")) {
    return { reasoning: "As expected.", verdict: true, failure_reason: "" };
  }
  return {
    thinking: "Next.",
    evaluation_previous_goal: "Done.",
    memory: "",
    next_goal: "Go on.",
    action: act(messages),
  };
}

/** @param {import("./server.mjs").Message[]} messages */
function act(messages) {
  /** An element is a line such as `[12]<input name=email />`, with its text on the next. */
  const index = (/** @type {string} */ tag, /** @type {string} */ mark) =>
    Number(lastMatch(messages, new RegExp(`\\[(\\d+)\\]<${tag}\\b[^>]*?(?:>\\s*)?${mark}`, "g")));
  const path = new URL(lastMatch(messages, /^Tab \w+: (http\S+)/gm)).pathname;
  if (path === "/login") {
    return [
      { input: { index: index("input", "name=email"), text: ORDER.email } },
      { input: { index: index("input", "type=password"), text: "<secret>password</secret>" } },
      { click: { index: index("button", "Sign in") } },
    ];
  }
  if (path === "/products") {
    return [
      { click: { index: index("button", `Add ${ORDER.product}`) } },
      { click: { index: index("a", "Checkout") } },
    ];
  }
  if (path === "/checkout") {
    return [
      { input: { index: index("input", "name=address"), text: ORDER.address } },
      { select_dropdown: { index: index("select", "id=country"), text: ORDER.country } },
      { click: { index: index("button", "Pay now") } },
    ];
  }
  assert(path.startsWith("/receipt/"), `the agent has nothing to do at ${path}`);
  return [{ done: { text: "The order is placed.", success: true } }];
}

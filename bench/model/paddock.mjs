// What a faultless model would answer Paddock's planner, actor and checker.

import assert from "node:assert/strict";
import { ORDER } from "../sites.mjs";
import { lastMatch } from "./server.mjs";

/** @typedef {import("./server.mjs").Message} Message */

/** @param {Message[]} messages */
const pathOf = (messages) => new URL(lastMatch(messages, /^URL: (\S+)/gm)).pathname;

/** @returns {import("./server.mjs").Script} */
export function paddockScript() {
  // A click that pays is alone in its batch, so the checkout page takes two.
  let isFormFilled = false;

  /** @param {Message[]} messages */
  function act(messages) {
    const ref = (/** @type {string} */ name) => lastMatch(messages, new RegExp(`\\[(e\\d+)\\] \\w+ "${name}"`, "g"));
    const path = pathOf(messages);
    if (path === "/login") {
      isFormFilled = false;
      const actions = [
        { action: "type", ref: ref("Email"), text: ORDER.email },
        { action: "type", ref: ref("Password"), secret: "password" },
        { action: "click", ref: ref("Sign in") },
      ];
      return { actions, expect: "The products are shown", done: false };
    }
    if (path === "/products") {
      const actions = [`Add ${ORDER.product}`, "Checkout"].map((name) => ({ action: "click", ref: ref(name) }));
      return { actions, expect: "The checkout form is shown", done: false };
    }
    assert.equal(path, "/checkout", `the actor has nothing to do at ${path}`);
    if (!isFormFilled) {
      isFormFilled = true;
      const actions = [
        { action: "type", ref: ref("Address"), text: ORDER.address },
        { action: "select", ref: ref("Country"), option: ORDER.country },
      ];
      return { actions, expect: "The form is filled in", done: false };
    }
    const actions = [{ action: "click", ref: ref("Pay now"), effect: "pay" }];
    return { actions, expect: "The order is placed", done: true };
  }

  return (messages) => {
    const system = messages.find(({ role }) => role === "system")?.text ?? "";
    if (system.includes("You are the planner")) return { plan: ["Sign in", "Add the product", "Check out and pay"] };
    if (system.includes("You are the actor")) return { reasoning: "Next.", ...act(messages) };
    assert(system.includes("You are the checker"), "the system message names no known role");
    return check(messages);
  };
}

/** @param {Message[]} messages */
function check(messages) {
  const steps = (messages.at(-1)?.text.match(/^Action /gm) ?? []).map(() => true);
  const shows = pathOf(messages).startsWith("/receipt/") ? "Order placed" : undefined;
  return { reasoning: "As expected.", steps, met: true, held_before: false, shows };
}

// What a claim adds to a click: the same button, pressed as `pay` and as `repeatable` in the same runs.

import assert from "node:assert/strict";
import * as paddock from "../drivers/paddock.mjs";
import { median, milliseconds, number, printTable, ratio } from "../figures.mjs";
import { roundCount, runCount } from "../settings.mjs";
import { serve } from "../sites.mjs";

/** Each kind follows itself as often as it follows the other, so what a step leaves behind weighs on both alike. */
const ORDER_OF_EFFECTS = ["pay", "repeatable", "repeatable", "pay"];

const PAGE = `<!doctype html><title>Till</title><button>Press</button><p>Ready.</p>
<script>
  let presses = 0;
  document.querySelector("button").onclick = async () => {
    await fetch("/presses", { method: "POST", body: new URLSearchParams({ press: ++presses }) });
    document.querySelector("p").textContent = "Press " + presses + " is taken.";
  };
</script>`;

export async function measure() {
  const [rounds, clicks] = [roundCount(3), 2 * runCount(20)];
  let received = 0;
  const site = await serve("text/html", (method) => (method === "POST" ? String(++received) : PAGE));
  const steps = Array.from({ length: clicks }, (_, index) => ({
    click: { role: "button", name: "Press" },
    effect: ORDER_OF_EFFECTS[index % ORDER_OF_EFFECTS.length],
    expect: { text: `Press ${index + 1} is taken.` },
  }));
  const results = await paddock.run(Array(rounds).fill(paddock.runFile({ url: site.url, steps })));
  site.close();
  assert.equal(received, rounds * clicks, "the site did not receive one write for each click");

  // Step 1 opens the page.
  const records = results.flatMap((result) => result.steps);
  const [repeatable, pay] = ["repeatable", "pay"].map((effect) =>
    records.filter(({ step }) => steps[step - 2]?.effect === effect).map((record) => toMs(record.ready_duration)),
  );
  printTable(
    "What a claim adds",
    ["Click", "From the step's start to its input"],
    [
      ["`effect: repeatable`", milliseconds(repeatable, 2)],
      ["`effect: pay`", milliseconds(pay, 2)],
      ["`pay` − `repeatable`", `${number(median(pay) - median(repeatable), 2)} ms`],
      ["`pay` ÷ `repeatable`", ratio(median(pay) / median(repeatable))],
    ],
    `The median (and quartiles) of \`ready_duration\` over ${pay.length} clicks of each kind. The difference is ` +
      "reading the session for a checkpoint, and the claim's round trip to the coordinator, which writes to Redis " +
      "and to the file store, both with fsync. It leaves out what follows the claim: the second aim before the " +
      "press, and settling the entry.",
  );
}

/** @param {string | undefined} duration As in `0.012s` or `12ms`. */
function toMs(duration) {
  const [, amount, unit] = /^([\d.]+)(ms|s)$/.exec(duration ?? "") ?? assert.fail(`${duration} is not a duration`);
  return Number(amount) * (unit === "s" ? 1000 : 1);
}

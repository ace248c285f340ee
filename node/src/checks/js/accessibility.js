// Drives axe-core, which has been defined in this world. Each frame is tested alone, and the top one joins the results,
// so nothing passes through `postMessage`, where the page could answer.

/** @typedef {{impact?: string, target: (string | string[])[], html: string, any: Check[], all: Check[], none: Check[]}} AxeNode */
/** @typedef {{message: string}} Check */
/** @typedef {{id: string, help: string, tags: string[], nodes: AxeNode[]}} AxeRule */

const { axe } = /** @type {any} */ (globalThis);
const COLOUR_RULES = ["color-contrast", "link-in-text-block"];

/** @param {boolean} ofColour only the rules on colour, or else all the others */
function axeOptions(ofColour) {
  const others = Object.fromEntries(COLOUR_RULES.map((rule) => [rule, { enabled: false }]));
  // Preloading would fetch the page's styles and media a second time.
  return { preload: false, resultTypes: ["violations", "incomplete"], ...(ofColour ? { runOnly: COLOUR_RULES } : { rules: others }) };
}

/** @param {object | null} context what the parent frame has said of this one @param {boolean} ofColour */
async function runAxe(context, ofColour) {
  /** @type {{frameSelector: string | string[], frameContext: object}[]} */
  const inner = axe.utils.getFrameContexts(context ?? document, axeOptions(ofColour));
  const frames = inner.map(({ frameSelector, frameContext }) => [axe.utils.shadowSelect(frameSelector)?.paddockFrame, frameContext]);
  return { frames, results: JSON.stringify(await axe.runPartial(context ?? document, axeOptions(ofColour))) };
}

/** @param {AxeNode} node @param {string} otherwise @returns {string} */
function adviceFor({ any, all, none }, otherwise) {
  const sentences = (/** @type {Check[]} */ checks) => checks.map(({ message }) => tidy(message).replace(/\.$/, "")).filter(Boolean);
  const [each, either] = [sentences([...all, ...none]), sentences(any)];
  const parts = [each.length > 0 && `Mend this: ${each.join("; ")}.`, either.length > 0 && `Mend ${either.length > 1 ? "any one of these" : "this"}: ${either.join("; ")}.`];
  return parts.filter(Boolean).join(" ") || otherwise;
}

/** @param {(string | null)[]} partials @param {boolean} ofColour @param {number} mostPlaces */
async function finishAxe(partials, ofColour, mostPlaces) {
  /** @type {Record<"violations" | "incomplete" | "passes" | "inapplicable", AxeRule[]>} */
  const results = await axe.finishRun(partials.map((partial) => partial && JSON.parse(partial)), axeOptions(ofColour));
  /** @type {Map<string, string[]>} */
  const actRules = new Map(axe.getRules().map((/** @type {any} */ rule) => [rule.ruleId, rule.actIds ?? []]));
  /** @param {AxeRule} rule */
  const shorten = ({ id, help, tags, nodes }) => ({
    id,
    help,
    isAdvice: tags.includes("best-practice"),
    actRules: actRules.get(id) ?? [],
    count: nodes.length,
    nodes: nodes.slice(0, mostPlaces).map((node) => ({
      impact: node.impact ?? "",
      place: node.target.flat().join(" >>> ").slice(0, 5000),
      html: tidy(node.html).slice(0, 5000),
      fix: adviceFor(node, `${help}.`).slice(0, 5000),
    })),
  });
  const { violations, incomplete, passes, inapplicable } = results;
  const broken = new Set(violations.map(({ id }) => id));
  return {
    violations: violations.map(shorten),
    incomplete: incomplete.map(shorten),
    passed: passes.filter(({ id }) => !broken.has(id)).length,
    actRules: [violations, incomplete, passes, inapplicable].flat().flatMap(({ id }) => actRules.get(id) ?? []),
  };
}

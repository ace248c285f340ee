// Finds a run file's targets in this frame.

/** @typedef {{role: string, name: string, label: string, text: string, placeholder: string, testId: string,
 *   css: string, within?: Target, nth?: number, isWhole?: boolean, scopes?: number[]}} Target */
/** @typedef {{rank: number, elements: Element[]}} Matches */

const LISTED_MATCHES = 8;
const CONTROLS = "a[href], button, input, select, textarea, summary, h1, h2, h3, label, [role], [contenteditable]";

/** How well a name matches: the whole of it, the whole but for marks such as `:` or `*`, a part, or not at all.
 * @param {string | null} name @param {string} needle folded @returns {number} */
function rankOf(name, needle) {
  const folded = fold(name);
  if (folded === needle) return 3;
  if (!folded.includes(needle)) return 0;
  return /[\p{L}\p{N}]/u.test(folded.replace(needle, "")) ? 1 : 2;
}

/** @param {Element} element @returns {element is HTMLInputElement} */
function isToggle(element) {
  return element instanceof HTMLInputElement && (element.type === "checkbox" || element.type === "radio");
}

/** What a person would point at: a styled checkbox hides behind its label.
 * @param {Element} element @returns {Element | undefined} nothing if it cannot be seen */
function surfaceOf(element) {
  const label = isToggle(element) ? labelsOf(element).find(isVisible) : undefined;
  if (!isVisible(element)) return label;
  const { width, right } = rectOf(element);
  return label && (width <= 2 || right + scrollX < 0) ? label : element;
}

/** @param {Element} element @returns {boolean} whether the page has put it out of reach, as behind a modal dialog */
function isInert(element) {
  const modals = document.querySelectorAll("dialog:modal");
  const isBehind = modals.length > 0 && !closest(element, (outer) => matches(outer, "dialog:modal"));
  return isBehind || closest(element, (outer) => attributeOf(outer, "inert") !== null) !== null;
}

/** @param {Element} element @returns {boolean} */
function isLabelled(element) {
  return matches(element, "[aria-label], [aria-labelledby]") || labelsOf(element).length > 0;
}

/** @param {Target} target @param {Element} scope @returns {[Element[], (element: Element) => number]} */
function candidatesFor(target, scope) {
  const needle = fold(target.name || target.label || target.text || target.placeholder);
  if (target.text) return [holdersOf(scope, needle), (e) => rankOf(visibleText(e) || (isVisible(e) ? textOf(e) : ""), needle)];
  const all = allElements(scope === document.documentElement ? document : scope);
  if (target.label) return [all.filter(isLabelled), (e) => Math.max(0, ...labelTexts(e).map((text) => rankOf(text, needle)))];
  if (target.placeholder) return [all, (e) => rankOf(attributeOf(e, "placeholder"), needle)];
  if (target.testId) return [all, (e) => (attributeOf(e, "data-testid") === target.testId ? 3 : 0)];
  if (target.css) return [all, (e) => (matches(e, target.css) ? 3 : 0)];
  const role = fold(target.role).replace("image", "img");
  /** @param {Element} e */
  const rank = (e) => {
    const ranked = needle ? rankOf(nameOf(e), needle) : 3;
    return ranked > 0 && closest(e, (outer) => attributeOf(outer, "aria-hidden") === "true") ? 0 : ranked;
  };
  return [all.filter((e) => roleOf(e) === role), rank];
}

/** The best visible matches, without regard to the target's own `nth`. @param {Target} target @returns {Matches} */
function bestMatches(target) {
  let scopes = document.documentElement && innerWidth > 0 ? [/** @type {Element} */ (document.documentElement)] : [];
  if (target.scopes) {
    scopes = target.scopes.flatMap((ref) => elementOf(ref) ?? []);
  } else if (target.within) {
    const { elements } = bestMatches({ ...target.within, isWhole: target.isWhole });
    scopes = target.within.nth ? elements.slice(target.within.nth - 1, target.within.nth) : elements;
  }
  let rank = target.isWhole ? 2 : 1;
  /** @type {Set<Element>} */
  const best = new Set();
  for (const scope of scopes) {
    const [candidates, rankIt] = candidatesFor(target, scope);
    for (const element of candidates) {
      const own = rankIt(element);
      if (own < rank || !surfaceOf(element)) continue;
      if (own > rank) best.clear();
      rank = own;
      best.add(element);
    }
  }
  const elements = [...best];
  const reachable = elements.length > 1 ? elements.filter((element) => !isInert(element)) : [];
  return { rank, elements: reachable.length > 0 ? reachable : elements };
}

/** @param {Target} target @returns {{rank: number, refs: number[], listed: string[]} | {invalid: string}} */
function findTarget(target) {
  try {
    const { rank, elements } = bestMatches(target);
    return { rank, refs: elements.map(refOf), listed: elements.slice(0, LISTED_MATCHES).map(describeInContext) };
  } catch (error) {
    if (error instanceof DOMException && error.name === "SyntaxError") return { invalid: error.message };
    throw error;
  }
}

/** Called on a frame's element. @this {Element} @param {number[]} refs @returns {boolean} whether one is or holds it */
function isInsideAny(refs) {
  const scopes = new Set(refs.map(elementOf));
  return closest(this, (outer) => scopes.has(/** @type {HTMLElement} */ (outer))) !== null;
}

/** With the nearest text that tells it from its like. @param {Element} element @returns {string} */
function describeInContext(element) {
  const around = closest(parentOf(element), (outer) => matches(outer, "li, tr, article, section, form, dialog, nav"));
  return around ? `${describe(element)} in "${tidy(textOf(around)?.slice(0, 400)).slice(0, 60)}"` : describe(element);
}

/** @param {string} text @returns {Set<string>} */
function letterPairs(text) {
  return new Set([...` ${text}`].map((_, index) => ` ${text} `.slice(index, index + 2)));
}

/** The things on the page that are most like a target that was not found.
 * @param {Target} target @returns {[number, string][]} each with its likeness */
function nearestTo(target) {
  const wanted = letterPairs(fold(target.name || target.label || target.text || target.placeholder || target.testId || target.css));
  const scored = allElements().filter((element) => matches(element, CONTROLS)).map((element) => {
    const pairs = letterPairs(fold(nameOf(element) || textOf(element)?.slice(0, 100)));
    const shared = [...wanted].filter((pair) => pairs.has(pair)).length;
    const score = (2 * shared) / (wanted.size + pairs.size) + (roleOf(element) === fold(target.role) ? 0.1 : 0);
    return { element, score };
  });
  return scored
    .sort((a, b) => b.score - a.score)
    .slice(0, LISTED_MATCHES)
    .map(({ element, score }) => [score, describe(element) + (surfaceOf(element) ? "" : " (hidden)")]);
}

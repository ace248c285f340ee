// This frame as a model sees it: one line for each control and each run of text.

/** @typedef {[number, number, string]} Line its depth, its element's ref, and its words */

const OPERABLE = new Set(
  `button checkbox combobox link listbox menuitem menuitemcheckbox menuitemradio option radio searchbox slider
   spinbutton switch tab textbox treeitem`.split(/\s+/),
);
const GROUPS = new Set("alert alertdialog dialog form group main menu navigation radiogroup search status table tablist".split(" "));
const ITEMS = new Set(["article", "listitem", "row"]);
const LONGEST_LINE = 600;
const LISTED_OPTIONS = 12;

/** Quoting keeps a page from forging lines of its own. @param {string} text @returns {string} */
function quote(text) {
  return JSON.stringify((text.length > LONGEST_LINE ? `${text.slice(0, LONGEST_LINE)}…` : text).toWellFormed());
}

/** @param {Element} element @param {string} role @returns {string} */
function stateOf(element, role) {
  const words = [];
  if (element instanceof HTMLSelectElement) {
    const labels = [...element.options].map((option) => option.label);
    const more = labels.length > LISTED_OPTIONS ? ` and ${labels.length - LISTED_OPTIONS} more` : "";
    words.push(`value=${quote(tidy(visibleText(element)))} options=[${labels.slice(0, LISTED_OPTIONS).map(quote)}]${more}`);
  } else if (isToggle(element)) {
    words.push(element.checked ? "checked" : "unchecked");
  } else if ((element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement) && role !== "button") {
    const isHidden = isPasswordField(element) || secretFields.has(element);
    if (isPasswordField(element) || SET_BY_VALUE.includes(element.type)) words.push(element.type);
    if (element.value) words.push(isHidden ? "filled" : `value=${quote(element.value)}`);
  } else if (role === "textbox" || role === "combobox") {
    words.push(`value=${quote(tidy(visibleText(element)))}`);
  } else if (element instanceof HTMLAnchorElement && /^https?:/.test(element.href) && !element.getAttribute("href")?.startsWith("#")) {
    words.push(`to=${quote(element.origin === origin ? element.pathname + element.search : element.href)}`);
  }
  for (const state of ["checked", "selected", "expanded", "pressed", "invalid"]) {
    if (element.getAttribute(`aria-${state}`) === "true") words.push(state);
  }
  if (element.getAttribute("aria-expanded") === "false") words.push("collapsed");
  if (element.matches(":required")) words.push("required");
  if (element.matches(":user-invalid")) words.push(`invalid=${quote(/** @type {HTMLInputElement} */ (element).validationMessage)}`);
  if (element.matches(":disabled, [aria-disabled=true]")) words.push("disabled");
  return words.map((word) => ` ${word}`).join("");
}

/** @returns {Line[]} */
function allLines() {
  /** @type {Line[]} */
  const lines = [];
  let [text, startsItem] = ["", false];
  /** @param {number} depth @param {Element} element @param {string} words */
  const add = (depth, element, words) => {
    lines.push([startsItem ? -depth : depth, refOf(element), words]);
    startsItem = false;
  };
  /** @param {number} depth @param {Element} block */
  const flush = (depth, block) => {
    const whole = tidy(text).replace(/^[| ]+|[| ]+$/g, "");
    text = "";
    for (const [part] of whole.matchAll(/.{1,600}(?= |$)|.{600}/g)) add(depth, block, `text ${quote(part.trim())}`);
  };
  /** @param {Element} element @param {Element} block @param {number} depth @param {boolean} isUnderPointer */
  const visit = (element, block, depth, isUnderPointer) => {
    const role = roleOf(element);
    if (element.getAttribute("aria-hidden") === "true" || element.hasAttribute("inert")) return;
    if (!isRendered(element) && !(isToggle(element) && surfaceOf(element))) return;
    const style = getComputedStyle(element);
    const isSeen = style.visibility === "visible";
    const isPointer = style.cursor === "pointer";
    const isLabel = element instanceof HTMLLabelElement && element.control !== null;
    const isClickable = !isLabel && ((isPointer && !isUnderPointer) || element.matches("[onclick], [draggable=true], [tabindex='0']"));
    const isField = element.matches("input, select, textarea") || isEditingHost(element);
    const isNamed = OPERABLE.has(role) || role === "heading" || (role === "img" && !isUnderPointer) || isClickable;
    const holdsControls = isNamed && !isField && element.querySelector("a[href], button, input, select, textarea, [role=option]") !== null;
    if (isNamed && isSeen && surfaceOf(element)) {
      const name = (holdsControls && !OPERABLE.has(role) ? "" : nameOf(element)) || (isField || holdsControls ? "" : tidy(visibleText(element))) || (isField && element.getAttribute("name")) || "";
      flush(depth, block);
      if (name || role !== "img") add(depth, element, `${OPERABLE.has(role) || !isClickable ? role : "clickable"} ${quote(name)}${stateOf(element, role)}`);
      if (!holdsControls) return;
    }
    if (WITHOUT_TEXT.has(element.localName) || (style.opacity === "0" && element.childElementCount === 0)) return;
    const flows = /^(inline|contents|table-cell)/.test(style.display) && element.localName !== "br";
    const nests = GROUPS.has(role) || ITEMS.has(role);
    if (!flows || nests) flush(depth, block);
    if (GROUPS.has(role)) add(depth, element, `${role} ${quote(nameOf(element).slice(0, 80))}`.replace(' ""', ""));
    startsItem ||= ITEMS.has(role);
    const [inner, level] = [flows && !nests ? block : element, depth + Number(nests)];
    const showsText = isSeen && !(isLabel && surfaceOf(/** @type {Element} */ (element.control))) && !element.matches("details:not([open])");
    for (const child of childrenOf(element)) {
      if (child instanceof Element) visit(child, inner, level, isPointer);
      else if (child instanceof Text && showsText) text += child.data;
    }
    if (style.display === "table-cell") text += " | ";
    if (inner === element) flush(level, element);
    if (ITEMS.has(role)) startsItem = false;
  };
  // What is behind a modal dialog cannot be used, and would push it out of a long view.
  const modal = [...document.querySelectorAll("dialog:modal, [aria-modal=true]")].filter(isVisible).at(-1);
  const root = modal ?? document.body;
  if (root && innerWidth > 0) visit(root, root, 0, false);
  return lines;
}

/** Lines up to a size, from some line on or around those that hold some text. A negative depth starts an item.
 * @param {number} maxChars @param {number} from @param {string} find
 * @returns {{title: string, lines: Line[], total: number, next: number}} */
function view(maxChars, from, find) {
  let lines = allLines();
  if (find) {
    const hits = lines.map((line) => fold(line[2]).includes(fold(find)));
    lines = lines.filter((_, index) => hits.slice(Math.max(index - 2, 0), index + 3).includes(true));
  }
  let next = Math.min(from, lines.length);
  for (let size = 0; next < lines.length && size < maxChars; next++) size += lines[next][2].length + 10;
  return { title: document.title.slice(0, LONGEST_LINE), lines: lines.slice(from, next), total: lines.length, next };
}

/** The plainest target that means this element and no other, and the element in words.
 * @param {number} ref @param {boolean} byPlace not by its own text @returns {{target: Target, words: string} | null} */
function targetFor(ref, byPlace) {
  const element = elementOf(ref);
  if (!element) return null;
  const none = { role: "", name: "", label: "", text: "", placeholder: "", testId: "", css: "", isWhole: true };
  const [role, name, id] = [roleOf(element), nameOf(element), element.getAttribute("id")];
  const classes = [...element.classList].map((word) => `.${CSS.escape(word)}`).join("");
  /** @type {Target[]} */
  const ways = [
    { ...none, ...(name && NAMED_BY_CONTENT.has(role) && !OPERABLE.has(role) && role !== "heading" ? {} : { role: name && role, name: role && name }) },
    { ...none, testId: element.getAttribute("data-testid") ?? "" },
    { ...none, css: id ? `#${CSS.escape(id)}` : "" },
    { ...none, css: element.matches("[name]") ? `${element.localName}[name="${CSS.escape(element.getAttribute("name") ?? "")}"]` : "" },
    { ...none, text: role ? "" : tidy(visibleText(element)) },
  ].filter((way) => (way.role || way.testId || way.css || way.text) && (way.name + way.text).length < (byPlace ? 1 : 200));
  const item = closest(parentOf(element), (outer) => ITEMS.has(roleOf(outer)) && nameOf(outer));
  const within = item && nameOf(item).length < 300 ? { ...none, role: roleOf(item), name: nameOf(item) } : undefined;
  const bare = { ...none, css: CSS.escape(element.localName) + classes };
  /** @param {Target} way */
  const isUnique = (way) => ((found) => found.length === 1 && found[0] === element)(bestMatches(way).elements);
  // An item's own text tells its control from the others even after the list has changed.
  const inItem = within && OPERABLE.has(role) && ways.length > 0 && !isUnique(ways[0]) ? [{ ...ways[0], within }] : [];
  const counted = [...ways, bare].map((way) => () => ({ ...way, nth: bestMatches(way).elements.indexOf(element) + 1 }));
  const target = [...inItem, ...ways, bare].find(isUnique) ?? counted.map((count) => count()).find((way) => way.nth > 0) ?? bare;
  return { target, words: describeInContext(element) };
}

/** Searching for closed roots copies the whole document, so it is done only where one could be.
 * @returns {boolean} whether some possible host has a size that its own children do not explain */
function mayHoldClosedRoots() {
  /** @param {Element} element */
  const isEmptyBox = (element) =>
    element.matches("div, span, p, section, article, main") && !element.firstElementChild && !tidy(element.textContent) && isVisible(element);
  return allElements().some((element) => !shadowOf(element) && (element.localName.includes("-") || isEmptyBox(element)));
}

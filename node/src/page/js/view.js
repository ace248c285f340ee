// This frame as a model sees it: one line for each control and each run of text.

/** @typedef {{depth: number, element: Element, words: string, isPlaced?: boolean}} Line a negative depth starts an item */
/** @typedef {{block: Element, depth: number, isUnderPointer: boolean, isInDrawing: boolean}} Around */

const OPERABLE = new Set(
  `button checkbox combobox link listbox menuitem menuitemcheckbox menuitemradio option radio searchbox slider
   spinbutton switch tab textbox treeitem`.split(/\s+/),
);
const GROUPS = new Set(
  "alert alertdialog dialog form grid group main menu navigation radiogroup search status table tablist tree treegrid".split(" "),
);
const ITEMS = new Set(["article", "listitem", "row"]);
const INNER_CONTROLS = `a[href], button, input, select, textarea, canvas, [onclick], [tabindex='0'], [draggable=true],
  ${[...OPERABLE].map((role) => `[role=${role}]`)}`;
/** Something clickable with more text or elements than this is shown with its parts, and not as one line. */
const [LONGEST_NAME, MOST_PARTS] = [200, 12];
/** What has more elements than this listens on behalf of what is in it, and is itself no control. */
const MOST_CLICKABLE_PARTS = 100;
/** A smaller SVG is an icon. */
const SMALLEST_DRAWING = 48;
/** A drawing with more shapes is a chart or a map, of which only the clickable ones are listed. */
const MOST_SHAPES = 60;

/** Elements that listen for the mouse. They are handed in from outside, as no script can list listeners.
 * @type {Set<WeakRef<Element>>} */
const listeners = new Set();
/** @type {WeakSet<Element>} */
const listening = new WeakSet();

/** @param {Node[]} nodes */
function adoptListeners(...nodes) {
  for (const node of nodes) {
    if (!(node instanceof Element) || node === document.body || node === document.documentElement) continue;
    listening.add(node);
    listeners.add(new WeakRef(node));
  }
}

/** @returns {Set<Element>} the elements that have one inside them which listens */
function aroundListeners() {
  for (const listener of listeners) if (!listener.deref()) listeners.delete(listener);
  const alive = [...listeners].flatMap((listener) => listener.deref() ?? []);
  return withAncestors(alive.flatMap((element) => parentOf(element) ?? []));
}

/** @param {Element} element @param {number} count @returns {boolean} whether more elements than that are inside it */
function hasMoreThan(element, count) {
  return methodOf(element, "getElementsByTagName")("*").item(count) !== null;
}

/** Builds the lines of one view. */
class Outline {
  /** @type {Line[]} */
  lines = [];
  text = "";
  startsItem = false;
  aroundListeners = aroundListeners();

  /** @param {number} depth @param {Element} element @param {string[]} words @param {boolean} [isPlaced] */
  add(depth, element, words, isPlaced) {
    this.lines.push({ depth: this.startsItem ? -depth : depth, element, words: words.join(" "), isPlaced });
    this.startsItem = false;
  }

  /** Ends the run of text. @param {number} depth @param {Element} block */
  flush(depth, block) {
    if (!this.text) return;
    const whole = tidy(this.text).replace(/^[| ]+|[| ]+$/g, "");
    this.text = "";
    if (!whole) return;
    const kind = tagOf(block) === "tr" && !selectOne(block, "td") ? "columns" : "text";
    const parts = whole.length > LONGEST_LINE ? (whole.match(/.{1,600}(?= |$)|.{600}/g) ?? []) : [whole];
    for (const part of parts) this.add(depth, block, [kind, quote(part.trim())]);
  }

  /** Whether what is in it needs lines of its own. @param {Element} element @param {string} role @returns {boolean} */
  hasParts(element, role) {
    if (isListBox(element)) return true;
    if (matches(element, "input, select, textarea") || isEditingHost(element)) return false;
    if (selectOne(element, INNER_CONTROLS) || (shadowOf(element) && !OPERABLE.has(role))) return true;
    if (OPERABLE.has(role)) return false;
    // A list that listens does so for its items.
    if (this.aroundListeners.has(element) || selectOne(element, "li + li, tr + tr")) return true;
    return role !== "heading" && role !== "img" && (hasMoreThan(element, MOST_PARTS) || tidy(textOf(element)).length > LONGEST_NAME);
  }

  /** @param {Element} element @returns {boolean} whether it is a picture that the mouse can work */
  isDrawing(element) {
    if (element instanceof HTMLCanvasElement) return true;
    if (!(element instanceof SVGSVGElement) || !(listening.has(element) || this.aroundListeners.has(element))) return false;
    const { width, height } = rectOf(element);
    return Math.min(width, height) >= SMALLEST_DRAWING;
  }

  /** The words for a control, a heading or a picture. There are none for one that would say nothing.
   * @param {Element} element @param {string} role @param {string} kind @param {boolean} hasParts
   * @param {CSSStyleDeclaration} style @returns {string[]} */
  wordsFor(element, role, kind, hasParts, style) {
    const isField = matches(element, "input, select, textarea") || isEditingHost(element);
    if (kind === "clickable" && hasParts) {
      const only = selectOne(element, INNER_CONTROLS);
      const isWrapper = only && tidy(textOf(only)) && tidy(textOf(only)) === tidy(textOf(element));
      return isWrapper || hasMoreThan(element, MOST_CLICKABLE_PARTS) ? [] : [kind, ...stateWords(element, role)];
    }
    const name =
      (hasParts && !OPERABLE.has(role) ? "" : element instanceof HTMLOptionElement ? element.label : nameOf(element)) ||
      (isField ? attributeOf(element, "name") : hasParts ? "" : tidy(visibleText(element))) ||
      "";
    if (!name && kind === "img") return [];
    const looks = name || hasParts ? [] : lookWords(element, style).filter((word) => !isField || !word.startsWith("color"));
    return [kind, quote(name), ...looks, ...stateWords(element, role)];
  }

  /** @param {Element} element @param {Around} around */
  visit(element, around) {
    if (attributeOf(element, "aria-hidden") === "true" || attributeOf(element, "inert") !== null) return;
    if (!isRendered(element) && !(isToggle(element) && surfaceOf(element))) return;
    const { block, depth } = around;
    const [role, tag, style] = [roleOf(element), tagOf(element), getComputedStyle(element)];
    const [isSeen, isPointer, display] = [style.visibility === "visible", style.cursor === "pointer", style.display];
    const control = element instanceof HTMLLabelElement ? element.control : null;
    const scrolls = isSeen ? scrollWords(element, style) : [];
    const isDrawing = (tag === "svg" || tag === "canvas") && this.isDrawing(element);
    const isShape = element instanceof SVGGeometryElement || element instanceof SVGTextElement;
    const isClickable =
      !control &&
      ((isPointer && !around.isUnderPointer) ||
        listening.has(element) ||
        matches(element, scrolls.length > 0 ? "[onclick]" : "[onclick], [draggable=true], [tabindex='0']"));
    let kind = "";
    if (OPERABLE.has(role)) kind = role;
    else if (isDrawing) kind = "drawing";
    else if (isShape && (isClickable || around.isInDrawing)) kind = "shape";
    else if (isClickable && !GROUPS.has(role)) kind = "clickable";
    else if (role === "heading" || role === "progressbar" || role === "meter" || (role === "img" && tag !== "svg" && !around.isUnderPointer)) kind = role;
    else if (tag === "svg" && !around.isUnderPointer && nameOf(element)) kind = "img";

    /** @type {string[]} */
    let words = [];
    if (kind && isSeen && (isShape ? rectOf(element).width + rectOf(element).height > 0 : surfaceOf(element))) {
      const hasParts = isDrawing ? tag === "svg" : this.hasParts(element, role);
      if (kind === "drawing") words = [kind, quote(nameOf(element))];
      else if (kind === "shape") words = [kind, quote(nameOf(element) || tidy(textOf(element))), tag, ...colorWords(element, style)];
      else words = this.wordsFor(element, role, kind, hasParts, style);
      if (!hasParts) {
        this.flush(depth, block);
        if (words.length > 0) this.add(depth, element, [...words, ...scrolls], isDrawing || isShape);
        return;
      }
    }
    if ((WITHOUT_TEXT.has(tag) && !isListBox(element)) || (words.length === 0 && GROUPS.has(role) && childrenOf(element).length === 0)) return;
    if (words.length === 0 && (GROUPS.has(role) || scrolls.length > 0)) {
      const name = nameOf(element).slice(0, 80);
      const rows = attributeOf(element, "aria-rowcount");
      words = [GROUPS.has(role) ? role : "area", ...(name ? [quote(name)] : []), ...(rows ? [`rows=${quote(rows)}`] : [])];
    }
    const children = childrenOf(element);
    if (children.length > 0 && !children.some((child) => child instanceof Element) && style.opacity === "0") return;
    const nests = words.length > 0 || ITEMS.has(role);
    const flows = !nests && /^(inline|contents|table-cell)/.test(display) && tag !== "br";
    if (!flows) this.flush(depth, block);
    if (words.length > 0) this.add(depth, element, [...words, ...scrolls], isDrawing);
    else this.startsItem ||= nests;
    /** @type {Around} */
    const inside = {
      block: flows ? block : element,
      depth: depth + Number(nests),
      isUnderPointer: isPointer,
      isInDrawing: around.isInDrawing || (isDrawing && !hasMoreThan(element, MOST_SHAPES)),
    };
    const showsText = isSeen && !(control && surfaceOf(control)) && !(element instanceof HTMLDetailsElement && !element.open);
    for (const child of children) {
      if (child instanceof Element) this.visit(child, inside);
      else if (child instanceof Text && showsText) this.text += child.data;
    }
    if (display === "table-cell") this.text += " | ";
    if (!flows) this.flush(inside.depth, element);
    if (ITEMS.has(role)) this.startsItem = false;
  }
}

/** @returns {Line[]} */
function allLines() {
  // What is behind a modal dialog cannot be used, and would push it out of a long view.
  const modal = [...document.querySelectorAll("dialog:modal, [aria-modal=true]")].filter(isVisible).at(-1);
  const [root, outline] = [modal ?? document.body, new Outline()];
  if (root && innerWidth > 0) {
    outline.visit(root, { block: root, depth: 0, isUnderPointer: false, isInDrawing: false });
    outline.flush(0, root);
  }
  return outline.lines;
}

/** Lines up to a size, from some line on or around those that hold some text.
 * @param {number} maxChars @param {{from: number, find: string, boxes: boolean}} look
 * @returns {{title: string, lines: [number, number, string][], total: number, next: number}} each line is its depth,
 *   its element's ref and its words */
function view(maxChars, { from, find, boxes }) {
  let lines = allLines();
  if (find) {
    const needle = fold(find);
    const hits = lines.map((line) => fold(line.words).includes(needle));
    lines = lines.filter((_, index) => hits.slice(Math.max(index - 2, 0), index + 3).includes(true));
  }
  /** @type {[number, number, string][]} */
  const shown = [];
  let next = Math.min(from, lines.length);
  for (let size = 0; next < lines.length && size < maxChars; next++) {
    const { depth, element, words, isPlaced } = lines[next];
    const line = boxes || isPlaced ? `${words} ${placeOf(element)}` : words;
    shown.push([depth, refOf(element), line]);
    size += line.length + 10;
  }
  return { title: document.title.slice(0, LONGEST_LINE).toWellFormed(), lines: shown, total: lines.length, next };
}

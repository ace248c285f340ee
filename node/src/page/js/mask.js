// Masks secrets for pictures. The node searches the page's text and hands back the parts to mask, so no secret
// enters a page that does not already hold it.

/** @typedef {Document | ShadowRoot} Root */
/** @typedef {{roots: Root[], frames: Element[], inputs: (HTMLInputElement | HTMLTextAreaElement)[], fields: Element[],
 *   passwords: string[], text: string, holders: (Text | Element)[], starts: number[]}} Survey `fields` hold secrets.
 *   `text` is made of one piece for each holder, and `starts` says where each piece begins. */

const BLACKED_OUT = { filter: "brightness(0)", backgroundColor: "rgb(0, 0, 0)", backgroundClip: "border-box" };
const INVISIBLE = { filter: "opacity(0)" };
const HIGHLIGHT = "paddock-secret";
const NEVER_DRAWN = /^(script|style|noscript|template|title|textarea)$/;
/** The browser draws the first three, and style sheets often draw the others before or after their element. */
const DRAWABLE_ATTRIBUTES = /^(placeholder|alt|label|data-.*|title|aria-label|style)$/;
const MAX_SHOWN = 10_000;

/** Parts of this document's text in which the node has found a secret. @type {Set<string>} */
const shown = new Set();
/** Frames that the node cannot search, and that may therefore show anything. @type {Set<Element>} */
const hiddenFrames = new Set();
/** @type {Map<Element, Animation>} */
let covers = new Map();
/** @type {CSSStyleSheet | undefined} */
let maskStyle;

/** @param {boolean} withText @returns {Survey} */
function survey(withText) {
  /** @type {Survey} */
  const found = { roots: [document], frames: [], inputs: [], fields: [], passwords: [], text: "", holders: [], starts: [] };
  /** @type {[Element, string][]} */
  const values = [];
  const elements = allElements();
  for (const element of elements) {
    const root = shadowOf(element);
    if (root) found.roots.push(root);
    if (element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement) {
      found.inputs.push(element);
      if (isPasswordField(element)) notePasswordField(element);
      if (element.value && passwordFields.has(element)) found.passwords.push(element.value.toWellFormed());
      if (element.value && secretFields.has(element)) found.fields.push(element);
      else if (element.value && element.type !== "hidden") values.push([element, element.value]);
    } else if (secretFields.has(element)) {
      found.fields.push(element);
    } else if (/^(i?frame|object|embed)$/.test(tagOf(element))) {
      found.frames.push(element);
    }
  }
  if (!withText && found.passwords.length === 0) return found;
  /** A space ends a word, and still lets the pieces of a secret join.
   * @param {Text | Element} holder @param {string} piece */
  const add = (holder, piece) => {
    found.holders.push(holder);
    found.starts.push(found.text.length);
    found.text += `${piece} `;
  };
  for (const root of found.roots) {
    const walker = Document.prototype.createTreeWalker.call(document, root, NodeFilter.SHOW_TEXT);
    for (let node; (node = /** @type {Text | null} */ (walker.nextNode())); ) {
      if (!node.parentElement || !NEVER_DRAWN.test(tagOf(node.parentElement))) add(node, node.data);
    }
  }
  for (const [field, value] of values) add(field, value);
  for (const element of elements) {
    for (const name of Element.prototype.getAttributeNames.call(element)) {
      if (DRAWABLE_ATTRIBUTES.test(name)) add(element, attributeOf(element, name) ?? "");
    }
  }
  found.text = found.text.toWellFormed();
  return found;
}

/** @param {[string, string][]} parts each as it was found, and as far as its mask should reach
 * @returns {boolean} whether any of them was drawn with no mask */
function maskShown(parts) {
  if (parts.every(([part]) => shown.has(part))) return false;
  if (shown.size > MAX_SHOWN) shown.clear();
  for (const part of parts.flat()) shown.add(part);
  mask(survey(true));
  return true;
}

/** Called on a frame's element. @this {Element} */
function hideFrame() {
  hiddenFrames.add(this);
  covers.set(this, covers.get(this) ?? cover(this, INVISIBLE));
}

/** @param {Survey} found @returns {boolean} whether a field that shows its value had no mask until now */
function mask(found) {
  const highlight = new Highlight();
  /** @type {Map<Element, Record<string, string>>} */
  const wanted = new Map();
  for (const frame of hiddenFrames) wanted.set(frame, INVISIBLE);
  for (const [holder, start, end] of holdersOfShown(found)) {
    const element = holder instanceof Text ? (holder.parentElement ?? /** @type {ShadowRoot} */ (holder.parentNode).host) : holder;
    if (holder instanceof Text && takesHighlight(element)) {
      highlight.add(new StaticRange({ startContainer: holder, startOffset: start, endContainer: holder, endOffset: Math.min(end, holder.length) }));
    } else if (holder instanceof Text || drawsValue(element)) {
      const box = closest(element, (outer) => outer instanceof HTMLSelectElement) ?? closest(element, (outer) => getComputedStyle(outer).display !== "contents");
      if (box) wanted.set(box, isFormField(box) ? BLACKED_OUT : INVISIBLE);
    }
  }
  for (const field of found.fields) wanted.set(field, isFormField(field) ? BLACKED_OUT : INVISIBLE);
  const isUnmasked = found.fields.some((field) => !covers.has(field) && /** @type {HTMLInputElement} */ (field).type !== "password");
  for (const animation of covers.values()) animation.cancel();
  covers = new Map([...wanted].map(([element, look]) => [element, cover(element, look)]));
  if (highlight.size === 0) {
    CSS.highlights.delete(HIGHLIGHT);
    return isUnmasked;
  }
  if (!maskStyle) {
    maskStyle = new CSSStyleSheet();
    maskStyle.replaceSync(`::highlight(${HIGHLIGHT}) { color: #000 !important; background: #000 !important }`);
  }
  for (const root of found.roots) if (!root.adoptedStyleSheets.includes(maskStyle)) root.adoptedStyleSheets.push(maskStyle);
  highlight.priority = 2 ** 31 - 1;
  CSS.highlights.set(HIGHLIGHT, highlight);
  return isUnmasked;
}

/** @param {Survey} found @returns {Generator<[Text | Element, number, number]>} each with the part of its piece */
function* holdersOfShown({ text, holders, starts }) {
  for (const part of shown) {
    for (let index = 0, at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + part.length)) {
      while (starts[index + 1] <= at) index++;
      for (let next = index; starts[next] < at + part.length; next++) {
        const length = (starts[next + 1] ?? text.length) - starts[next];
        yield [holders[next], Math.max(at - starts[next], 0), Math.min(at + part.length - starts[next], length)];
      }
    }
  }
}

/** @param {Element} element @returns {boolean} */
function isFormField(element) {
  return element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement || element instanceof HTMLSelectElement;
}

/** @param {Element} element @returns {boolean} whether a value or an attribute of it may be on the screen */
function drawsValue(element) {
  const quotes = (/** @type {string} */ part) => /[\p{L}\p{N}]{2}/u.test(/".*"/s.exec(getComputedStyle(element, part).content)?.[0] ?? "");
  return isFormField(element) || /^(img|option|optgroup)$/.test(tagOf(element)) || quotes("::before") || quotes("::after");
}

/** Text that is drawn in any but the plain way might show through a highlight.
 * @param {Element} element @returns {boolean} */
function takesHighlight(element) {
  const style = getComputedStyle(element);
  return (
    element instanceof HTMLElement &&
    !closest(element, (outer) => outer instanceof HTMLSelectElement) &&
    style.userSelect !== "none" &&
    style.textShadow === "none" &&
    style.webkitTextStrokeWidth === "0px" &&
    style.webkitTextFillColor === style.color &&
    style.backgroundClip !== "text"
  );
}

/** An animation styles an element without touching the DOM that the page's scripts watch. Only where the page's own
 * `!important` or a transition wins over it is the element itself changed.
 * @param {Element} element @param {Record<string, string>} look @returns {Animation} */
function cover(element, look) {
  const animation = Element.prototype.animate.call(element, look, { fill: "forwards" });
  animation.persist();
  const [computed, style] = [getComputedStyle(element), propertyOf(/** @type {HTMLElement} */ (element), "style")];
  const holds = computed.filter === "" || Object.entries(look).every(([property, value]) => Reflect.get(computed, property) === value);
  if (!holds &&  style.filter !== INVISIBLE.filter) {
    style.setProperty("transition", "none", "important");
    style.setProperty("filter", INVISIBLE.filter, "important");
  }
  return animation;
}

// The page as one tree, through shadow roots and slots. These files run together in an isolated world, where the
// page's own scripts can neither see them nor change the built-ins that they use.

/** Closed roots are handed in from outside, since no script can reach them. @type {WeakMap<Element, ShadowRoot>} */
const closedRoots = new WeakMap();
/** @type {Map<number, WeakRef<Element>>} */
const elementsByRef = new Map();
/** @type {WeakMap<Element, number>} */
const refsByElement = new WeakMap();
const WITHOUT_TEXT = new Set(["script", "style", "noscript", "template", "head", "textarea", "select", "iframe"]);
const EVERY_MUTATION = { subtree: true, childList: true, attributes: true, characterData: true };
/** With more words than this, few blocks have none of them. */
const MOST_SOUGHT_WORDS = 50;
const INLINE = new Set(
  "a abbr b bdi bdo cite code data em font i kbd mark q s samp slot small span strong sub sup time u var".split(" "),
);

/** Called on any node inside a closed root. @this {Node} */
function adoptClosedRoot() {
  for (let root = /** @type {Node} */ (rootOf(this)); root instanceof ShadowRoot; root = rootOf(root.host)) {
    if (root.mode === "closed") closedRoots.set(root.host, root);
  }
}

/** @returns {number} how many of the page's closed roots have been handed in */
function countClosedRoots() {
  return allElements().filter((element) => closedRoots.has(element)).length;
}

/** @returns {number} about how many characters a copy of the document would have, as far as a script can see it */
function documentSize() {
  const PER_ELEMENT = 30;
  let size = 0;
  try {
    for (let node = firstChildOf(document); node; node = nextSiblingOf(node)) {
      size += (node instanceof Element ? propertyOf(node, "outerHTML") : (textOf(node) ?? "")).length;
    }
    for (const element of allElements()) {
      const isField = element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement;
      size += PER_ELEMENT + (shadowOf(element)?.innerHTML.length ?? 0) + (isField ? element.value.length : 0);
    }
  } catch {
    // Its markup is longer than a string can be.
    return 2 ** 30;
  }
  return size;
}

/** @param {number} most characters @returns {Document | null} nothing if a copy would have more */
function documentWithin(most) {
  return documentSize() > most ? null : document;
}

/** @param {Element} element @returns {ShadowRoot | undefined} */
function shadowOf(element) {
  return openShadowOf(element) ?? closedRoots.get(element);
}

/** A number that names the element for as long as it lives. @param {Element} element @returns {number} */
function refOf(element) {
  let ref = refsByElement.get(element);
  if (ref === undefined) {
    ref = elementsByRef.size + 1;
    refsByElement.set(element, ref);
    elementsByRef.set(ref, new WeakRef(element));
  }
  return ref;
}

/** @param {number} ref @returns {HTMLElement | undefined} the element, while it is in the page */
function elementOf(ref) {
  const element = elementsByRef.get(ref)?.deref();
  return element && isInPage(element) ? /** @type {HTMLElement} */ (element) : undefined;
}

/** The children that are drawn. @param {Element} element @returns {Node[]} */
function childrenOf(element) {
  const children = element instanceof HTMLSlotElement ? element.assignedNodes() : [];
  if (children.length > 0) return children;
  for (let child = firstChildOf(shadowOf(element) ?? element); child; child = nextSiblingOf(child)) children.push(child);
  return children;
}

/** @param {Element} element @returns {Element | null} */
function parentOf(element) {
  const parent = slotOf(element) ?? parentNodeOf(element);
  if (parent instanceof ShadowRoot) return parent.host;
  return parent instanceof Element ? parent : null;
}

/** The element itself or its nearest ancestor that passes the test.
 * @param {Element | null} element @param {(element: Element) => unknown} test @returns {Element | null} */
function closest(element, test) {
  while (element && !test(element)) element = parentOf(element);
  return element;
}

/** Every element under the root, in order, shadow roots included.
 * @param {ParentNode} root @param {Element[]} found @returns {Element[]} */
function allElements(root = document, found = []) {
  const own = root instanceof Element && shadowOf(root);
  if (own) allElements(own, found);
  const elements = selectAll(root, "*");
  for (let index = 0, count = elements.length; index < count; index++) {
    const element = elements[index];
    found.push(element);
    const shadow = shadowOf(element);
    if (shadow) allElements(shadow, found);
  }
  return found;
}

/** @param {Element} element @returns {boolean} whether it takes part in the layout, even if it has no size */
function isRendered(element) {
  if (hasBox(element)) return true;
  const parent = parentOf(element);
  return getComputedStyle(element).display === "contents" && parent !== null && isRendered(parent);
}

/** @param {Element} element @returns {boolean} */
function isVisible(element) {
  if (hasBox(element, { visibilityProperty: true })) {
    const { width, height } = rectOf(element);
    if (width > 0 && height > 0) return true;
  }
  return isRendered(element) && childrenOf(element).some((child) => child instanceof Element && isVisible(child));
}

/** @param {string | null | undefined} text @returns {string} with each run of white space as one space */
function tidy(text) {
  return (text ?? "").replace(/[\u200b\u00ad]/g, "").replace(/\s+/g, " ").trim();
}

/** @param {string | null | undefined} text @returns {string} in the form in which names are compared */
function fold(text) {
  return tidy(text).normalize().toLowerCase();
}

/** @param {Element} element @returns {element is HTMLInputElement} */
function isButtonInput(element) {
  return element instanceof HTMLInputElement && ["submit", "button", "reset"].includes(element.type);
}

/** The text that a person sees in the element, as it was written.
 * @param {Element} element @returns {string} */
function visibleText(element) {
  if (!isRendered(element)) return "";
  const style = getComputedStyle(element);
  if (style.opacity === "0") return "";
  if (element instanceof HTMLSelectElement) return ` ${[...element.selectedOptions].map((o) => o.label).join(" ")} `;
  if (isButtonInput(element)) return ` ${element.value} `;
  if (WITHOUT_TEXT.has(tagOf(element))) return "";
  const isFolded = element instanceof HTMLDetailsElement && !element.open;
  let text = "";
  for (const child of childrenOf(element)) {
    if (child instanceof Element) text += visibleText(child);
    else if (child instanceof Text && style.visibility === "visible" && !isFolded) text += child.data;
  }
  const flows = /^(inline|contents)/.test(style.display) && tagOf(element) !== "br";
  return flows ? text : ` ${text} `;
}

/** @param {string} text @returns {string} a regular expression that matches just that */
function patternOf(text) {
  return text.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&");
}

/** @param {Element[]} elements @returns {Set<Element>} these, and all that are around them */
function withAncestors(elements) {
  const found = new Set();
  for (const element of elements) {
    for (let outer = /** @type {Element | null} */ (element); outer && !found.has(outer); outer = parentOf(outer)) found.add(outer);
  }
  return found;
}

/** The innermost elements whose text holds the needle, seen or not. One pass, which asks for no style.
 * @param {Element} root @param {string} needle folded @returns {Element[]} */
function holdersOf(root, needle) {
  /** @type {Element[]} */
  const holders = [];
  // The start of each word is enough to rule text out. A dotted capital I has no one letter as its lower case.
  const starts = needle.split(" ").map((word) => [...word.split("i\u0307")[0]].slice(0, 8).map(patternOf).join("[\u200b\u00ad]*"));
  const [anyWord, firstWord] = [starts.length > MOST_SOUGHT_WORDS ? "" : starts.join("|"), starts[0]].map((pattern) => new RegExp(pattern, "iu"));
  const drawsOtherText = withAncestors([root, ...allElements(root).filter((inner) => shadowOf(inner) || isButtonInput(inner))]);
  /** @param {Element} element @returns {string} its text, or a break where a holder has taken it */
  const visit = (element) => {
    if (WITHOUT_TEXT.has(tagOf(element))) return " ";
    // The browser reads a block's text far faster than this walk, and one with none of the words has no part in a match.
    if (!INLINE.has(tagOf(element)) && !drawsOtherText.has(element) && rootOf(element) === document) {
      const written = (textOf(element) ?? "").normalize();
      if (/\S/.test(written) && !anyWord.test(written)) return "\0";
    }
    let text = isButtonInput(element) ? element.value : "";
    for (const child of childrenOf(element)) {
      if (child instanceof Element) text += visit(child);
      else if (child instanceof Text) text += child.data;
    }
    if (text.length >= needle.length && firstWord.test(text.normalize()) && fold(text).includes(needle)) {
      holders.push(element);
      return "\0";
    }
    // A match that reaches further up can use only the two ends.
    const reach = needle.length + 1;
    if (text.length > 8 * reach) {
      const squeezed = text.replace(/\s+/g, " ");
      text = squeezed.length > 2 * reach ? `${squeezed.slice(0, reach)}\0${squeezed.slice(-reach)}` : squeezed;
    }
    return INLINE.has(tagOf(element)) ? text : ` ${text} `;
  };
  visit(root);
  return holders;
}

/** @param {string} text @returns {boolean} whether it is part of this frame's visible text */
function showsText(text) {
  if (innerWidth === 0 || !document.documentElement) return false;
  const needle = tidy(text).normalize();
  /** @param {string | undefined} shown */
  const holds = (shown) => tidy(shown).normalize().includes(needle);
  const holders = holdersOf(document.documentElement, fold(text));
  // Only `innerText` joins text across hidden elements, and applies `text-transform`.
  if (holders.length === 0) return holds(document.body?.innerText);
  return holders.some((holder) => {
    const seen = hasBox(holder, { opacityProperty: true }) || !hasBox(holder);
    const written = seen ? visibleText(holder) : "";
    return holds(written) || (fold(written).includes(fold(text)) && holds(propertyOf(/** @type {HTMLElement} */ (holder), "innerText")));
  });
}

/** @returns {string} */
function pageText() {
  return innerWidth > 0 && document.documentElement ? tidy(visibleText(document.documentElement)) : "";
}

/** @param {number} milliseconds @returns {Promise<void>} ends at the page's next change, or after that long */
function nextChange(milliseconds) {
  return new Promise((resolve) => {
    const observer = new MutationObserver(() => done());
    const done = () => resolve(observer.disconnect());
    observer.observe(document, EVERY_MUTATION);
    setTimeout(done, milliseconds);
  });
}

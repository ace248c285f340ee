// Gets the page ready for a picture, and tells afterwards whether that picture still shows it.

const EVERY_MUTATION = { subtree: true, childList: true, attributes: true, characterData: true };
const BLACKED_OUT = { filter: "brightness(0)", backgroundColor: "#000" };
const HIGHLIGHT = "paddock-secret";

/** Fields that have held a password or a secret. A "show password" toggle does not take one out.
 * @type {WeakSet<Element>} */
const secretFields = new WeakSet();
/** @type {WeakSet<Element>} */
const maskedFields = new WeakSet();
/** @type {CSSStyleSheet | undefined} */
let maskStyle;
let changed = true;
const changes = new MutationObserver(noteChange);

function noteChange() {
  changed = true;
  changes.disconnect();
}

/** @returns {boolean} whether anything has changed since the last picture began */
function hasChanged() {
  if (changes.takeRecords().length > 0) noteChange();
  return changed;
}

/** @param {string[]} secrets in lower case @returns {true} */
function beforePicture(secrets) {
  const elements = allElements();
  /** @type {(Document | ShadowRoot)[]} */
  const roots = [document, ...elements.flatMap((element) => shadowOf(element) ?? [])];
  for (const element of elements) {
    if (element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement) maskField(element, secrets);
  }
  if (secrets.length > 0) maskText(roots, secrets);
  changes.disconnect();
  changed = false;
  for (const root of roots) changes.observe(root, EVERY_MUTATION);
  for (const type of ["scroll", "load", "animationend", "transitionend"]) document.addEventListener(type, noteChange, true);
  return true;
}

/** An animation styles the field without touching the DOM that the page's scripts watch.
 * @param {HTMLInputElement | HTMLTextAreaElement} field @param {string[]} secrets */
function maskField(field, secrets) {
  const value = field.value.toLowerCase();
  if (field.type === "password" || secrets.some((secret) => value.includes(secret))) secretFields.add(field);
  if (field.type === "password" || !secretFields.has(field) || maskedFields.has(field)) return;
  maskedFields.add(field);
  field.animate(BLACKED_OUT, { fill: "forwards" }).persist();
}

/** Blacks out each secret's text, even where it is split across elements.
 * @param {(Document | ShadowRoot)[]} roots @param {string[]} secrets */
function maskText(roots, secrets) {
  const highlight = new Highlight();
  for (const root of roots) {
    const whole = (root instanceof Document ? root.documentElement : root)?.textContent?.toLowerCase() ?? "";
    const present = secrets.filter((secret) => whole.includes(secret));
    if (present.length === 0) continue;
    if (!maskStyle) {
      maskStyle = new CSSStyleSheet();
      maskStyle.replaceSync(`::highlight(${HIGHLIGHT}) { color: #000 !important; background: #000 !important }`);
    }
    if (!root.adoptedStyleSheets.includes(maskStyle)) root.adoptedStyleSheets.push(maskStyle);
    const spans = present.flatMap((secret) => {
      const starts = [];
      for (let at = whole.indexOf(secret); at >= 0; at = whole.indexOf(secret, at + secret.length)) starts.push(at);
      return starts.map((start) => [start, start + secret.length]);
    });
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    for (let offset = 0, node; (node = /** @type {Text | null} */ (walker.nextNode())); ) {
      const length = node.data.toLowerCase().length;
      for (const [start, end] of spans.filter(([start, end]) => start < offset + length && end > offset)) {
        const range = new Range();
        // Where lower case has another length, offsets are not to be trusted: the whole node goes.
        range.setStart(node, length === node.length ? Math.max(start - offset, 0) : 0);
        range.setEnd(node, length === node.length ? Math.min(end - offset, length) : node.length);
        highlight.add(range);
      }
      offset += length;
    }
  }
  if (highlight.size > 0) CSS.highlights.set(HIGHLIGHT, highlight);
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

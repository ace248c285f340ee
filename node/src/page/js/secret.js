// Puts a secret into its field from inside the field's own document. Keys and pasted text go to whichever frame has
// the focus when they arrive, and any frame can take it.

/** Fields that have held a password or a secret. @type {WeakSet<Element>} */
const secretFields = new WeakSet();
/** Fields that have been password fields. A "show password" toggle does not take one out. @type {WeakSet<Element>} */
const passwordFields = new WeakSet();
/** No code that is typed box by box is longer. */
const MAX_BOXES = 12;
const WIDEST_BOX = 90;

/** @param {Element} field */
function notePasswordField(field) {
  passwordFields.add(field);
  secretFields.add(field);
}

new MutationObserver((records) => {
  for (const { target, oldValue } of records) {
    if (target instanceof HTMLInputElement && oldValue?.toLowerCase() === "password") notePasswordField(target);
  }
}).observe(document, { subtree: true, attributeFilter: ["type"], attributeOldValue: true });

/** `new-password` says nothing: pages put it on any field, to turn autofill off.
 * @param {Element} field @returns {boolean} whether it is a password field, even with its text shown */
function isPasswordField(field) {
  if (!(field instanceof HTMLInputElement) || field.type === "hidden" || NOT_TYPED_INTO.includes(field.type)) return false;
  return (
    field.type === "password" ||
    passwordFields.has(field) ||
    matches(field, "[autocomplete~=current-password i]") ||
    /disc|circle|square/.test(getComputedStyle(field).getPropertyValue("-webkit-text-security"))
  );
}

/** @param {Element} element @returns {boolean} whether its value must never be read or shown */
function holdsSecret(element) {
  return secretFields.has(element) || isPasswordField(element);
}

/** The row of boxes, one for each character, that starts with the field.
 * @param {Element} field @param {number} count @returns {(() => HTMLInputElement[]) | null} a way to list them */
function boxesFrom(field, count) {
  /** @param {Element} element @returns {element is HTMLInputElement} */
  const isBox = (element) =>
    element instanceof HTMLInputElement && !NOT_TYPED_INTO.includes(element.type) && isVisible(element) &&
    (element.maxLength === 1 || (element.offsetWidth <= WIDEST_BOX && matches(element, "[autocomplete~=one-time-code i]")));
  if (count < 2 || count > MAX_BOXES || !isBox(field)) return null;
  const row = closest(parentOf(field), (outer) => allElements(outer).filter(isBox).length >= count);
  const boxes = () => (row ? allElements(row).filter(isBox) : []);
  return row && boxes().length === count && boxes()[0] === field ? boxes : null;
}

/** No script of the page runs between the last check and the one input event.
 * @param {HTMLElement} field @param {string} text @param {boolean} isHidden @param {boolean} isPassword
 * @returns {"typed" | "unfocused" | "misplaced" | "short"} */
function insertInto(field, text, isHidden, isPassword) {
  if (!focusField(refOf(field), isHidden).hasFocus) return "unfocused";
  if (isPassword && !isPasswordField(field)) return "misplaced";
  if (field instanceof HTMLInputElement && field.maxLength === 1 && text.length > 1) return "short";
  if (!Document.prototype.execCommand.call(document, "insertText", false, text)) return "unfocused";
  // Some forms check their fields only on a key. A box for one character may empty itself when a key goes down.
  for (const type of text.length > 1 ? ["keydown", "keyup"] : ["keyup"]) {
    methodOf(field, "dispatchEvent")(new KeyboardEvent(type, { key: "Unidentified", bubbles: true, composed: true }));
  }
  return "typed";
}

/** @param {number} ref @param {string} text @param {boolean} isHidden @param {boolean} isPassword
 * @returns {Promise<ReturnType<typeof insertInto>>} */
async function typeSecret(ref, text, isHidden, isPassword) {
  const [field, characters] = [elementOf(ref), [...text]];
  if (!field) return "unfocused";
  const boxes = boxesFrom(field, characters.length);
  if (!boxes) return insertInto(field, text, isHidden, isPassword);
  for (const [index, character] of characters.entries()) {
    // The page may enable or replace the next box once it has dealt with this one.
    if (index > 0) await nextTask();
    const box = boxes()[index];
    const outcome = box ? insertInto(box, character, isHidden, isPassword) : "unfocused";
    if (outcome !== "typed") return outcome;
  }
  return "typed";
}

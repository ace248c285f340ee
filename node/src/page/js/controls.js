// Reads controls and their forms, and gets fields ready for input.

/** @typedef {{name: string, icon: string, isLink: boolean, submits: boolean, action: string, fields: number, passwords: number,
 *   asksNewPassword: boolean, asksLogin: boolean, asksCard: boolean}} Control */

const SET_BY_VALUE = ["date", "time", "datetime-local", "month", "week", "range", "color"];
const NOT_TYPED_INTO = ["checkbox", "radio", "file", "submit", "button", "reset", "image"];
const SUBMITTERS = "button:not([type=button], [type=reset]), input[type=submit], input[type=image]";

/** Fields that hold input which the site has not been sent. @type {Set<Element>} */
const unsent = new Set();
/** The option that the last key in a `select` chose. */
let chosenIndex = -1;

/** @param {Element} element @returns {HTMLFormElement | null} */
function formOf(element) {
  const own = "form" in element && element.form instanceof HTMLFormElement ? element.form : null;
  return own ?? /** @type {HTMLFormElement | null} */ (closest(element, (outer) => tagOf(outer) === "form"));
}

/** The button that Enter presses. @param {HTMLFormElement | null} form @returns {Element | undefined} */
function submitterOf(form) {
  const root = form && rootOf(form);
  return [...(root?.querySelectorAll(SUBMITTERS) ?? [])].find((button) => formOf(button) === form);
}

/** @param {Element} element @param {string} name @param {boolean} submits @returns {Control} */
function readControl(element, name, submits) {
  const form = formOf(element);
  /** @param {string} selector */
  const count = (selector) => (form ? selectAll(form, selector).length : 0);
  const leadsOn = matches(element, "a[href]:not([href^='#'], [href^='javascript:'], [href=''], [onclick], [data-method], [data-turbo-method])");
  const passwords = form ? [...selectAll(form, "input")].filter(isPasswordField) : [];
  const isIconOnly = !/[\p{L}\p{N}]/u.test(visibleText(element));
  return {
    name: name.slice(0, 300),
    icon: isIconOnly ? (name || `${iconOf(element)} ${hintOf(element)}`).slice(0, 300) : "",
    isLink: leadsOn,
    submits: submits && form !== null,
    action: attributeOf(element, "formaction") ?? (form && attributeOf(form, "action")) ?? "",
    fields: count("textarea, select, input:not([type=hidden], [type=checkbox], [type=submit], [type=button], [type=image])"),
    passwords: passwords.length,
    asksNewPassword: passwords.some((field) => matches(field, "[autocomplete~=new-password]")),
    asksLogin: count("input:is([autocomplete~=username], [type=email], [name*=user i], [name*=mail i], [name*=login i]):not([type=hidden])") > 0,
    asksCard: count("[autocomplete^=cc-], [name*=cvc i], [name*=cvv i], [name*=cardnumber i], [name*=card_number i]") > 0,
  };
}

/** What a click on the element works. @param {Element} element @returns {Control | null} nothing for a field */
function clickedControl(element) {
  const control = closest(element, (outer) => matches(outer, "a, button, input, select, textarea, label, [role], [onclick]")) ?? element;
  const role = roleOf(control);
  if (isToggle(control) || control instanceof HTMLLabelElement) {
    unsent.add(control instanceof HTMLLabelElement ? (control.control ?? control) : control);
    return null;
  }
  if (/^(textbox|searchbox|combobox|listbox|option|tab|checkbox|radio|switch)$/.test(role)) return null;
  const pressed = /^(button|link|menuitem)$/.test(role) ? control : element;
  const name = [nameOf(pressed), tidy(visibleText(pressed))].filter(Boolean);
  return readControl(pressed, [...new Set(name)].join(" | "), matches(pressed, SUBMITTERS));
}

/** @returns {Element | null} */
function focused() {
  let element = document.activeElement;
  for (let inner; element && (inner = shadowOf(element)?.activeElement); ) element = inner;
  return element;
}

/** What a key would work, if the focus is in this frame.
 * @param {string} key @returns {{ref: number, isPassword: boolean, control: Control | null} | null} */
function inspectKey(key) {
  const element = focused();
  if (!element || element instanceof HTMLIFrameElement || !document.hasFocus()) return null;
  const isField = element instanceof HTMLInputElement && roleOf(element) !== "button";
  let control = null;
  if (isField && key === "Enter") {
    const button = submitterOf(formOf(element));
    control = readControl(button ?? element, button ? nameOf(button) : "", true);
  } else if (!isField && element !== document.body && (key === "Enter" || key === " ")) {
    control = clickedControl(element);
  }
  if (isField && key.length === 1) unsent.add(element);
  return { ref: refOf(element), isPassword: isPasswordField(element), control };
}

/** The field that the target stands for. @param {number} ref @param {string} selector @returns {HTMLElement | undefined} */
function fieldOf(ref, selector) {
  const element = elementOf(ref);
  const field = element instanceof HTMLLabelElement ? element.control : element;
  if (!field || matches(field, selector) || propertyOf(field, "isContentEditable")) return field ?? undefined;
  const inside = allElements(field).filter((inner) => matches(inner, selector) && isVisible(inner));
  return inside.length === 1 ? /** @type {HTMLElement} */ (inside[0]) : undefined;
}

/** A blank or `srcdoc` frame has its maker's origin. A sandboxed or `data:` frame has none, whatever its address.
 * @param {number} ref
 * @returns {{ref: number, description: string, takesPassword: boolean, isSetByValue: boolean, isReadOnly: boolean,
 *   isOneLine: boolean, origin: string} | null} */
function inspectField(ref) {
  const field = fieldOf(ref, "input, textarea, [contenteditable]");
  const type = field instanceof HTMLInputElement ? field.type : "";
  if (!field || NOT_TYPED_INTO.includes(type)) return null;
  return {
    ref: refOf(field),
    description: describe(field),
    takesPassword: isPasswordField(field),
    isSetByValue: SET_BY_VALUE.includes(type),
    isReadOnly: matches(field, "[readonly]"),
    isOneLine: field instanceof HTMLInputElement && field.type !== "search",
    origin,
  };
}

/** Focuses the field and selects what it holds.
 * @param {number} ref @param {boolean} isSecret @returns {{hasFocus: boolean, isEmpty: boolean, isEditor: boolean}} */
function focusField(ref, isSecret) {
  const field = elementOf(ref);
  if (!field) return { hasFocus: false, isEmpty: true, isEditor: false };
  unsent.add(field);
  if (isSecret) secretFields.add(field);
  field.focus({ preventScroll: true });
  if (field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) {
    field.select();
    // A code editor may take its keys in a text area that it keeps out of sight.
    const isEditor = field instanceof HTMLTextAreaElement && !pointsOn(field).some((point) => elementAt(point) === field);
    return { hasFocus: focused() === field, isEmpty: field.value === "" && !isEditor, isEditor };
  }
  getSelection()?.selectAllChildren(field);
  return { hasFocus: focused()?.contains(field) ?? false, isEmpty: textOf(field) === "", isEditor: isEditingHost(field) };
}

/** For pickers, whose keys depend on the locale. @param {number} ref @param {string} value @returns {boolean} */
function setValue(ref, value) {
  const field = /** @type {HTMLInputElement | undefined} */ (elementOf(ref));
  if (!field) return false;
  const before = field.value;
  field.value = value;
  if (field.value !== value.toLowerCase() && field.value !== value) {
    field.value = before;
    return false;
  }
  for (const type of ["input", "change"]) field.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
  return true;
}

/** @param {number} ref @param {string} wanted
 * @returns {{ref: number, matching: number[], labels: string[], control: Control | null} | null} nothing unless it is a `select` */
function inspectSelect(ref, wanted) {
  const select = fieldOf(ref, "select");
  if (!(select instanceof HTMLSelectElement) || isOutOfReach(select)) return null;
  const options = [...select.options].filter((option) => !option.matches(":disabled") && getComputedStyle(option).display !== "none");
  const ranks = options.map((option) => Math.max(rankOf(option.label, fold(wanted)), option.value === wanted ? 2.5 : 0));
  const best = Math.max(1, ...ranks);
  const matching = options.filter((_, index) => ranks[index] === best);
  const distinct = matching.filter((option) => option === matching[0] || option.value !== matching[0].value);
  const button = submitterOf(formOf(select));
  const mayWrite = !button || select.matches("[onchange], [hx-post], [hx-delete], [data-action]");
  return {
    ref: refOf(select),
    matching: distinct.map((option) => option.index),
    labels: (distinct.length > 1 ? distinct : options).slice(0, 20).map((option) => option.label),
    control: mayWrite && distinct.length === 1 ? readControl(select, distinct[0].label, true) : null,
  };
}

/** Puts the selection one above the option, unseen by the page, so that one real Arrow Down chooses it and the page
 * gets one trusted `change`. @param {number} ref @param {number} index @returns {boolean} whether the key is needed */
function approachOption(ref, index) {
  const select = elementOf(ref);
  if (!(select instanceof HTMLSelectElement)) return false;
  select.focus({ preventScroll: true });
  if (select.selectedIndex === index && select.selectedOptions.length === 1) return false;
  unsent.add(select);
  select.selectedIndex = chosenIndex = index - 1;
  addEventListener("input", () => (chosenIndex = select.selectedIndex), { capture: true, once: true });
  return true;
}

/** @param {number} ref @param {number} index @returns {boolean} whether the page neither has the option nor saw it */
function missedOption(ref, index) {
  const select = elementOf(ref);
  return select instanceof HTMLSelectElement && select.selectedIndex !== index && chosenIndex !== index;
}

/** @param {number} ref @returns {string | null} nothing if it has gone, or holds a password */
function readElement(ref) {
  const element = elementOf(ref);
  if (!element || holdsSecret(element)) return null;
  const isField = element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement;
  return isField ? element.value : tidy(visibleText(element));
}

/** A write has followed input on this element, so the fields of its form have been sent. @param {number} ref */
function markSent(ref) {
  const element = elementsByRef.get(ref)?.deref();
  if (!element) return;
  const isOneField = unsent.has(element) && !input.submitted;
  for (const field of unsent) {
    if (isOneField ? field === element : formOf(field) === formOf(element)) unsent.delete(field);
  }
}

/** As JSON, since only that carries half of a surrogate pair out of the page.
 * @param {Storage} storage @returns {[string, string][]} */
function itemsOf(storage) {
  return Object.entries(storage).map(([key, value]) => [JSON.stringify(key), JSON.stringify(value)]);
}

/** What a checkpoint needs from this frame.
 * @returns {{hasUnsentInput: boolean, origin: string, local: [string, string][], session: [string, string][]}} */
function frameState() {
  const hasUnsentInput = [...unsent].some((field) => field.isConnected && !("value" in field && field.value === ""));
  try {
    return { hasUnsentInput, origin, local: itemsOf(localStorage), session: itemsOf(sessionStorage) };
  } catch {
    // A sandboxed or blank document has no storage.
    return { hasUnsentInput, origin: "null", local: [], session: [] };
  }
}

/** @param {[string, string][]} local @param {[string, string][]} session */
function restoreStorage(local, session) {
  for (const [key, value] of local) localStorage.setItem(JSON.parse(key), JSON.parse(value));
  for (const [key, value] of session) sessionStorage.setItem(JSON.parse(key), JSON.parse(value));
}

// Finds an option in a dropdown of the page's own making.

const OPTION_ROLES = /^(option|menuitem|menuitemradio|menuitemcheckbox|treeitem)$/;
const NAMED_OPTIONS = 20;

/** The dropdown that is being worked: what showed before it was opened, and how far its list has been scrolled. */
const dropdown = { shownBefore: new WeakSet(), wasTypedInto: false, hasRewound: false };

/** @param {Element} element @returns {boolean} not so for what is there only for screen readers */
function hasRoom(element) {
  const { width, height } = boxOf(element);
  return width > 2 && height > 2 && isVisible(element);
}

/** @param {Element} field @returns {boolean} whether it is there only for the form, the keys or a screen reader */
function isOutOfReach(field) {
  return !hasRoom(field) || rectOf(field).right + scrollX < 0 || getComputedStyle(field).pointerEvents === "none";
}

/** A library draws its own dropdown beside a `select`, or around or over the field that takes its keys.
 * @param {number} ref @returns {number | null} the drawn one, if the field itself cannot be clicked */
function standInFor(ref) {
  const field = elementOf(ref);
  if (!(field instanceof HTMLSelectElement || field instanceof HTMLInputElement)) return null;
  const around = [parentOf(field), parentOf(parentOf(field) ?? field)].flatMap((outer) => outer ?? []);
  /** @param {Element | null} other */
  const isDrawn = (other) => other !== null && !matches(other, "label, form, body, html") && hasRoom(other);
  let drawn;
  if (isOutOfReach(field)) {
    drawn = [field instanceof HTMLSelectElement ? field.nextElementSibling : null, ...around].find(isDrawn);
  } else if (field instanceof HTMLInputElement) {
    if (pointsOn(field).length === 0) (bringIntoView(ref), noteChange());
    const cover = elementAt(middleOf(boxOf(field)));
    drawn = cover && cover !== field && around.find((outer) => isDrawn(outer) && closest(cover, (inner) => inner === outer));
  }
  return drawn ? refOf(drawn) : null;
}

/** The opener, and the lists that it says are its own. @param {Element} opener @returns {Element[]} */
function partsOf(opener) {
  const root = rootOf(opener);
  const ids = [opener, ...allElements(opener)].flatMap((part) =>
    ["aria-controls", "aria-owns"].flatMap((name) => attributeOf(part, name)?.split(/\s+/) ?? []),
  );
  return [opener, ...ids.flatMap((id) => root.getElementById(id) ?? [])];
}

/** @param {Element} element @returns {boolean} */
function isOption(element) {
  return tagOf(element) !== "option" && OPTION_ROLES.test(roleOf(element));
}

/** @param {string} wanted @returns {Element[]} options, and other things that hold the text */
function optionCandidates(wanted) {
  const holders = holdersOf(document.documentElement, fold(wanted)).filter((holder) => !closest(holder, isOption));
  return [...allElements().filter(isOption), ...holders].filter(hasRoom);
}

/** Notes what shows before the dropdown is opened.
 * @param {number} ref of the opener @param {string} wanted @returns {boolean} whether it is open already */
function beginChoice(ref, wanted) {
  Object.assign(dropdown, { shownBefore: new WeakSet(optionCandidates(wanted)), wasTypedInto: false, hasRewound: false });
  const opener = elementOf(ref);
  if (!opener) return false;
  // A closed dropdown may call the choice that it shows an option.
  const stated = [opener, ...allElements(opener)].map((part) => attributeOf(part, "aria-expanded")).find((value) => value !== null);
  return stated === "false" ? false : offeredOptions(ref, wanted).length > 0;
}

/** @param {number} ref of the opener @param {string} wanted @returns {Element[]} those that are this dropdown's */
function offeredOptions(ref, wanted) {
  const opener = elementOf(ref);
  const parts = opener ? partsOf(opener) : [];
  /** @param {Element} element */
  const isOwn = (element) => isOption(element) && closest(element, (outer) => parts.includes(outer));
  return optionCandidates(wanted).filter((element) => isOwn(element) || !dropdown.shownBefore.has(element));
}

/** @param {number} ref of the opener @param {string} wanted
 * @returns {{refs: number[], isWhole: boolean, labels: string[]}} the best matches, and what there is */
function findOption(ref, wanted) {
  const needle = fold(wanted);
  const offered = offeredOptions(ref, wanted).map((element) => {
    const label = tidy(isOption(element) ? nameOf(element) || visibleText(element) : visibleText(element));
    const hasValue = ["value", "data-value"].some((name) => attributeOf(element, name) === wanted);
    let rank = Math.max(rankOf(label, needle), hasValue ? 2.5 : 0);
    // A search is echoed in "No results for …" and in "Create …", neither of which is what was asked for.
    if (dropdown.wasTypedInto && rank === 1 && !(isOption(element) && fold(label).startsWith(needle))) rank = 0;
    return { element, label, rank: rank && rank + (isOption(element) ? 0.25 : 0) };
  });
  const best = offered.reduce((most, { rank }) => Math.max(most, rank), 1);
  const matching = offered.filter(({ rank }) => rank === best);
  return {
    refs: matching.map(({ element }) => refOf(element)),
    isWhole: best >= 2,
    labels: (matching.length > 1 ? matching : offered).slice(0, NAMED_OPTIONS).map(({ label }) => label),
  };
}

/** Gets the dropdown's search box ready, if opening it has put the focus in one.
 * @param {number} ref of the opener @returns {boolean} */
function beginSearch(ref) {
  const [opener, field] = [elementOf(ref), focused()];
  if (!(field instanceof HTMLInputElement) || field.readOnly || !/^(text|search)$/.test(field.type)) return false;
  const isOwn = closest(field, (outer) => outer === opener) !== null || field !== input.focusedBefore;
  if (!isOwn || secretFields.has(field)) return false;
  field.select();
  return (dropdown.wasTypedInto = true);
}

/** A long list draws only the options that are in view. Shows the first ones, and with each call the next.
 * @param {number} ref of the opener @returns {Promise<boolean>} whether there were more */
async function showMoreOptions(ref) {
  const opener = elementOf(ref);
  /** @param {Element} element */
  const scrolls = (element) =>
    element.scrollHeight > element.clientHeight + 1 && element.clientHeight > 2 && !/visible|clip/.test(getComputedStyle(element).overflowY);
  const own = (opener ? partsOf(opener) : []).slice(1).flatMap((part) => [part, ...allElements(part), ...allElements(parentOf(part) ?? part)]);
  const option = allElements().find((element) => isOption(element) && hasRoom(element) && !dropdown.shownBefore.has(element));
  const list = closest(option ?? null, scrolls) ?? own.find(scrolls);
  if (!list || list === document.body || list === document.documentElement) return false;
  const before = list.scrollTop;
  const top = dropdown.hasRewound || before === 0 ? before + list.clientHeight : 0;
  dropdown.hasRewound = true;
  list.scrollTo({ top, behavior: "instant" });
  if (list.scrollTop === before) return false;
  noteChange();
  await twoFrames();
  return true;
}

/** @param {number} ref @param {string} wanted
 * @returns {string | null} the value that a field's `datalist` has for it, with the field ready to take that */
function suggestedValue(ref, wanted) {
  const field = fieldOf(ref, "input[list]");
  const options = field instanceof HTMLInputElement ? [...(field.list?.options ?? [])] : [];
  const option = options.find(({ value, label }) => [value, label].some((text) => fold(text) === fold(wanted)));
  return field && option && focusField(refOf(field), false).hasFocus ? option.value : null;
}

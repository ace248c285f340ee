// Gets the page ready for a picture, and tells afterwards whether that picture still shows it.

/** @typedef {{text: string | null, passwords: string[], isUnmasked: boolean}} Exposure */

let changed = true;
let isBeingPictured = false;
/** What the node has last searched, and for which edition of its secrets. */
let searched = { text: "", edition: 0 };
/** The frames that were there when the picture began. @type {Set<Element>} */
let searchedFrames = new Set();
/** A script can set a field's value with no sign in the DOM. */
let hasNewValues = () => false;
// An observer runs before the next paint, so what a page writes during a picture is masked before it is drawn.
const changes = new MutationObserver(() => {
  if (!isBeingPictured) return noteChange();
  changed = true;
  const found = survey(shown.size > 0);
  for (const frame of found.frames) if (!searchedFrames.has(frame)) hiddenFrames.add(frame);
  mask(found);
});

function noteChange() {
  changed = true;
  if (!isBeingPictured) changes.disconnect();
}

/** @returns {boolean} whether anything has changed since the last picture began */
function hasChanged() {
  if (changes.takeRecords().length > 0) noteChange();
  return changed;
}

/** Masks what is known, and says what the node should search for more.
 * @param {number} edition zero if there is nothing to search for @returns {[Exposure, Survey]} */
function expose(edition) {
  const found = survey(edition > 0);
  const isUnmasked = mask(found);
  const text = found.text === searched.text && edition === searched.edition ? null : found.text;
  searched = { text: found.text, edition };
  return [{ text, passwords: found.passwords, isUnmasked }, found];
}

/** @param {number} edition @param {boolean} isStrict whether to keep masking until `afterPicture`
 * @returns {Exposure} */
function beforePicture(edition, isStrict) {
  hiddenFrames.clear();
  const [exposure, { roots, frames, inputs }] = expose(edition);
  const values = inputs.map((field) => field.value);
  hasNewValues = () => inputs.some((field, index) => field.value !== values[index]);
  searchedFrames = new Set(frames);
  changes.disconnect();
  [changed, isBeingPictured] = [false, isStrict];
  for (const root of roots) changes.observe(root, EVERY_MUTATION);
  for (const type of ["scroll", "load", "animationend", "transitionend"]) document.addEventListener(type, noteChange, true);
  return exposure;
}

/** @param {number} edition @param {boolean} mustLook even if the document has not changed @returns {Exposure} */
function afterPicture(edition, mustLook) {
  isBeingPictured = false;
  const isSame = !hasChanged() && !mustLook && !hasNewValues() && edition === searched.edition;
  return isSame ? { text: null, passwords: [], isUnmasked: false } : expose(edition)[0];
}

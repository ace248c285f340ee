// What the mouse would work at a place, and the selecting of text.

/** `hit` is what is at the place, if it is a part of the element. `reach` is the control's box, from the element's corner.
 * @typedef {{description: string, controls: [number, Control][], isButton: boolean, isOnFrame: boolean,
 *   opensList: boolean, hit: number | null, size: [number, number], reach: Box}} Pressed */

const PRESSABLE = "a, button, input, select, textarea, summary, label, [role=button], [role=link], [role=menuitem], [onclick]";
const OPENS_LIST = "[aria-haspopup=listbox], [aria-haspopup=menu], [aria-haspopup=true]";

/** @param {Element} element @returns {Element} the outermost thing that takes presses and shows no text but the element's */
function wrapperOf(element) {
  const text = textOf(element)?.trim();
  let wrapper = element;
  for (let outer = parentOf(element); text && outer && textOf(outer)?.trim() === text; outer = parentOf(outer)) {
    if (listening.has(outer) || matches(outer, PRESSABLE)) wrapper = outer;
  }
  return wrapper;
}

/** Reads everything that a press on the element, or at a place on it, would reach: a control inside it takes the
 * press as if it had been named.
 * @param {number} ref @param {Point | null} at from its top left corner
 * @returns {Pressed | null} */
function inspectPress(ref, at) {
  const element = elementOf(ref);
  const surface = element && surfaceOf(element);
  if (!element || !surface) return null;
  const { x, y, width, height } = rectOf(surface);
  const spots = at ? [{ x: x + at.x, y: y + at.y }] : pointsOn(surface);
  const point = spots.find((spot) => isAt(element, spot));
  const hit = point ? elementAt(point) : null;
  /** @type {Element[]} */
  const reached = [element];
  for (let part = hit; part && part !== element && part !== surface; part = parentOf(part)) {
    if ((at && part === hit) || listening.has(part) || matches(part, PRESSABLE)) reached.push(part);
    if (part === hit && !closest(part, (outer) => outer === surface)) break;
  }
  /** @param {Element} part @returns {[number, Control][]} */
  const read = (part) => {
    const control = clickedControl(part);
    const whole = closest(part, (outer) => /^(button|link|menuitem)$/.test(roleOf(outer))) ?? part;
    return control ? [[refOf(whole), control]] : [];
  };
  const reach = boxOf(wrapperOf(surface));
  return {
    description: describe(element),
    controls: reached.flatMap(read),
    opensList: reached.some((part) => closest(part, (outer) => matches(outer, OPENS_LIST))),
    reach: { ...reach, x: reach.x - x, y: reach.y - y },
    isButton: reached.some((part) => closest(part, (outer) => roleOf(outer) === "button")),
    isOnFrame: hit !== null && matches(hit, "iframe, frame, object, embed"),
    hit: hit && refOf(hit),
    size: [width, height],
  };
}

/** @param {number} ref @param {Point | null} at @returns {Pressed | null} */
function inspectPressInView(ref, at) {
  const pressed = inspectPress(ref, at);
  if (pressed?.hit !== null) return pressed;
  bringIntoView(ref);
  noteChange();
  return inspectPress(ref, at);
}

/** No button is pressed for this, as a press and a release on one control would work it.
 * @param {number} ref @param {string} text nothing for all of it @returns {boolean} whether the text is there */
function highlightText(ref, text) {
  const element = elementOf(ref);
  if (!element || holdsSecret(element)) return false;
  const pattern = text ? new RegExp(patternOf(tidy(text)).replaceAll(" ", "\\s+")) : /\S(.*\S)?/s;
  const editor = closest(element, isEditingHost);
  if (editor) methodOf(/** @type {HTMLElement} */ (editor), "focus")({ preventScroll: true });
  if (element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement) {
    const found = pattern.exec(element.value);
    // Some kinds of field, such as those for numbers, can only be selected whole.
    if (!found || (text && element.selectionStart === null)) return false;
    element.focus({ preventScroll: true });
    if (text) element.setSelectionRange(found.index, found.index + found[0].length);
    else element.select();
    return true;
  }
  /** @param {Node} node @returns {Text[]} */
  const textsIn = (node) =>
    node instanceof Text ? [node] : node instanceof Element && isRendered(node) ? childrenOf(node).flatMap(textsIn) : [];
  const texts = textsIn(element);
  const found = pattern.exec(texts.map((node) => node.data).join(""));
  if (!found) return false;
  /** @param {number} offset of a character @returns {[Text, number]} */
  const locate = (offset) => {
    let index = 0;
    while (offset >= texts[index].length) offset -= texts[index++].length;
    return [texts[index], offset];
  };
  const [last, offset] = locate(found.index + found[0].length - 1);
  getSelection()?.setBaseAndExtent(...locate(found.index), last, offset + 1);
  return true;
}

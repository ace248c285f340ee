// Decides when an element may get input: visible, enabled, still, and the thing under the pointer.

/** @typedef {{x: number, y: number}} Point */
/** @typedef {{x: number, y: number, width: number, height: number}} Box */
/** @typedef {{point: Point, box: Box} | {waiting: string}} Readiness */

/** Long enough for a script that moves things on a timer to have moved them. */
const STILL_MS = 34;
const MOVING_PROPERTIES = /^(transform|translate|rotate|scale|top|left|right|bottom|inset|margin|padding|width|height|max|min)/;
const POINTER_EVENTS = ["pointerdown", "mousedown", "pointerup", "mouseup", "click"];

/** @returns {Promise<unknown>} a frame that is out of sight draws nothing, so this also ends by the clock */
function nextFrame() {
  return new Promise((resolve) => {
    requestAnimationFrame(resolve);
    setTimeout(resolve, 50);
  });
}

/** @param {Element} element @returns {Box} */
function boxOf(element) {
  const { x, y, width, height } = element.getBoundingClientRect();
  return { x, y, width, height };
}

/** @param {Box} a @param {Box} b @returns {boolean} */
function isSameBox(a, b) {
  return a.x === b.x && a.y === b.y && a.width === b.width && a.height === b.height;
}

/** @param {Point} point @returns {Element | null} */
function elementAt({ x, y }) {
  let hit = document.elementFromPoint(x, y);
  for (let inner; hit && (inner = shadowOf(hit)?.elementFromPoint(x, y)) && inner !== hit; ) hit = inner;
  return hit;
}

/** @param {Element} element @param {Point} point @returns {boolean} whether a click there would be a click on it */
function isAt(element, point) {
  const hit = elementAt(point);
  /** @type {Element[]} */
  const own = [element, ...labelsOf(element)];
  const reached = closest(hit, (outer) => own.includes(outer) || (outer !== element && isOtherControl(outer, element)));
  // Slotted text belongs to the host, and a control's inert parts belong to the control.
  const control = closest(parentOf(element), (outer) => outer.matches("a, button, label") || shadowOf(outer));
  return (reached !== null && own.includes(reached)) || (hit !== null && hit === control);
}

/** A link inside a checkbox's label, say, which would take the click for itself.
 * @param {Element} other @param {Element} element @returns {boolean} */
function isOtherControl(other, element) {
  return isToggle(element) && other.matches("a[href], button");
}

/** @param {Element} surface @returns {Point[]} places on it that are in the viewport, the best first */
function pointsOn(surface) {
  let boxes = [...surface.getClientRects()].filter((box) => box.width > 0 && box.height > 0);
  if (boxes.length === 0) {
    const range = document.createRange();
    range.selectNodeContents(surface);
    boxes = [...range.getClientRects()];
  }
  return boxes.slice(0, 4).flatMap((box) => {
    const [left, top] = [Math.max(box.left, 0), Math.max(box.top, 0)];
    const [width, height] = [Math.min(box.right, innerWidth) - left, Math.min(box.bottom, innerHeight) - top];
    const spots = width > 0 && height > 0 ? [[0.5, 0.5], [0.1, 0.5], [0.9, 0.5], [0.5, 0.15], [0.5, 0.85]] : [];
    return spots.map(([across, down]) => ({ x: left + width * across, y: top + height * down }));
  });
}

/** @param {Element} element @returns {boolean} */
function isDisabled(element) {
  const control = element instanceof HTMLLabelElement ? (element.control ?? element) : element;
  return closest(control, (outer) => outer.matches(":disabled:not(fieldset), [aria-disabled=true]")) !== null;
}

/** @param {Element} element @returns {boolean} whether an animation that will end is moving it */
function isAnimated(element) {
  /** @param {Animation} animation */
  const moves = ({ effect, playState }) =>
    playState === "running" &&
    effect instanceof KeyframeEffect &&
    effect.getComputedTiming().endTime !== Infinity &&
    effect.getKeyframes().some((frame) => Object.keys(frame).some((property) => MOVING_PROPERTIES.test(property)));
  return closest(element, (outer) => outer.getAnimations().some(moves)) !== null;
}

/** As things stand, with no wait and no scroll.
 * @param {number} ref @param {boolean} mustBeEnabled @returns {Readiness} */
function readinessNow(ref, mustBeEnabled) {
  const element = elementOf(ref);
  const surface = element && surfaceOf(element);
  if (!element || !surface) return { waiting: "has left the page or is hidden" };
  if (mustBeEnabled && isDisabled(element)) return { waiting: "is disabled" };
  if (isAnimated(surface)) return { waiting: "is moving" };
  const points = pointsOn(surface);
  const point = points.find((spot) => isAt(element, spot));
  if (point) return { point, box: boxOf(surface) };
  const cover = points.length > 0 ? elementAt(points[0]) : null;
  return { waiting: cover ? `is covered by ${describe(cover)}` : "cannot be brought into view" };
}

/** Scrolls to the element if need be, and watches it unless the page has been at rest since its last picture.
 * @param {number} ref @param {boolean} mustBeEnabled @param {number} tries made before this one
 * @returns {Promise<Readiness>} */
async function becomeReady(ref, mustBeEnabled, tries) {
  const element = elementOf(ref);
  const surface = element && surfaceOf(element);
  if (!surface) return readinessNow(ref, mustBeEnabled);
  const { top, bottom } = surface.getBoundingClientRect();
  const isCutOff = top < 0 || bottom > innerHeight;
  if (isCutOff || tries > 0 || "waiting" in readinessNow(ref, false)) {
    // Each try takes another alignment, to get out from under a sticky header or footer.
    const block = /** @type {const} */ (["center", "end", "start"])[tries % 3];
    const before = boxOf(surface);
    surface.scrollIntoView({ block, inline: "nearest", behavior: "instant" });
    if (!isSameBox(before, boxOf(surface))) noteChange();
  }
  if (hasChanged() || document.getAnimations().some((animation) => animation.playState === "running")) {
    const [box, until] = [boxOf(surface), performance.now() + STILL_MS];
    do {
      await nextFrame();
      if (!isSameBox(box, boxOf(surface))) return { waiting: "is moving" };
    } while (performance.now() < until);
  }
  return readinessNow(ref, mustBeEnabled);
}

/** Called on a frame's element: where a point and a box inside the frame are in this one.
 * @this {HTMLElement} @param {Point} point @param {Box} box @returns {Readiness} */
function throughFrame(point, box) {
  const [outer, style] = [this.getBoundingClientRect(), getComputedStyle(this)];
  const [across, down] = [outer.width / this.offsetWidth, outer.height / this.offsetHeight];
  /** @param {Point} inner @returns {Point} */
  const place = ({ x, y }) => ({
    x: outer.x + (this.clientLeft + parseFloat(style.paddingLeft) + x) * across,
    y: outer.y + (this.clientTop + parseFloat(style.paddingTop) + y) * down,
  });
  if (isAnimated(this)) return { waiting: "is in a frame that is moving" };
  const hit = elementAt(place(point));
  if (hit === this) return { point: place(point), box: { ...place(box), width: box.width * across, height: box.height * down } };
  return { waiting: hit ? `is in a frame that is covered by ${describe(hit)}` : "is in a frame that is out of view" };
}

/** What has happened to the input that is under way. */
const input = { watching: new AbortController(), missed: false, invalid: false, submitted: false };

/** Begins an input. With a `ref`, a press that lands on anything else is kept from the page.
 * @param {number | null} ref */
function watchInput(ref) {
  input.watching.abort();
  Object.assign(input, { watching: new AbortController(), missed: false, invalid: false, submitted: false });
  const options = { capture: true, signal: input.watching.signal };
  addEventListener("invalid", () => (input.invalid = true), options);
  addEventListener("submit", () => (input.submitted = true), options);
  if (ref === null) return;
  /** @param {Event} event */
  const guard = (event) => {
    if (!event.isTrusted || !(event instanceof MouseEvent)) return;
    if (event.type === "pointerdown") {
      const element = elementOf(ref);
      input.missed = !element || !isAt(element, { x: event.clientX, y: event.clientY });
    }
    if (!input.missed) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  for (const type of POINTER_EVENTS) addEventListener(type, guard, options);
}

/** Lets the tasks that the input queued run. @returns {Promise<{missed: boolean, invalid: boolean}>} */
async function afterInput() {
  await nextTask();
  input.watching.abort();
  return { missed: input.missed, invalid: input.invalid };
}

/** @returns {Promise<unknown>} */
function nextTask() {
  return new Promise((resolve) => setTimeout(resolve));
}

async function twoFrames() {
  await nextFrame();
  await nextFrame();
}

/** @param {number} ref */
function bringIntoView(ref) {
  const element = elementOf(ref);
  if (element) surfaceOf(element)?.scrollIntoView({ block: "center", inline: "nearest", behavior: "instant" });
}

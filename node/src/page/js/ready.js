// Decides when an element may get input: visible, enabled, still, and the thing under the pointer.

/** @typedef {{x: number, y: number}} Point */
/** @typedef {{x: number, y: number, width: number, height: number}} Box */
/** @typedef {{point: Point, box: Box, zoom: number} | {waiting: string}} Readiness */

/** Long enough for a script that moves things on a timer to have moved them. */
const STILL_MS = 34;
const MOVING_PROPERTIES = /^(transform|translate|rotate|scale|top|left|right|bottom|inset|margin|padding|width|height|max|min)/;
/** What a field or a button fades between when it gets the focus or the pointer. */
const TINTS = /(color|shadow)$/;
const POINTER_EVENTS = [
  "pointerdown", "touchstart", "mousedown", "pointerup", "touchend", "mouseup", "click", "dblclick", "auxclick", "contextmenu",
];
/** A document that goes on changing in new places for this long is left to it. */
const CHANGING_MS = 500;

// The browser tells of a file that the page has made only some time after the click that saves it.
Reflect.get(globalThis, "navigation")?.addEventListener("navigate", (/** @type {any} */ { downloadRequest, destination }) => {
  if (downloadRequest !== null && /^(blob|data):/.test(destination.url)) Reflect.get(globalThis, "announceDownload")("");
});

/** @returns {Promise<unknown>} a frame that is out of sight draws nothing, so this also ends by the clock */
function nextFrame() {
  return new Promise((resolve) => {
    requestAnimationFrame(resolve);
    setTimeout(resolve, 50);
  });
}

/** @param {Element} element @returns {Box} */
function boxOf(element) {
  const { x, y, width, height } = rectOf(element);
  return { x, y, width, height };
}

/** @param {Box} a @param {Box} b @returns {boolean} */
function isSameBox(a, b) {
  return a.x === b.x && a.y === b.y && a.width === b.width && a.height === b.height;
}

/** @param {Box} box @returns {Point} */
function middleOf({ x, y, width, height }) {
  return { x: x + width / 2, y: y + height / 2 };
}

/** @returns {Box} what shows of the viewport: on a phone, a wide page has more than fits on the screen */
function screenBox() {
  if (window !== top || !visualViewport) return { x: 0, y: 0, width: innerWidth, height: innerHeight };
  return { x: visualViewport.offsetLeft, y: visualViewport.offsetTop, width: visualViewport.width, height: visualViewport.height };
}

/** Input and pictures count from the corner of the screen. @param {Point} point @param {Box} box @returns {Readiness} */
function readyAt(point, box) {
  const { x, y } = screenBox();
  const zoom = devicePixelRatio * (visualViewport?.scale ?? 1);
  return { point: { x: point.x - x, y: point.y - y }, box: { ...box, x: box.x - x, y: box.y - y }, zoom };
}

/** @param {Point} point @returns {Element | null} */
function elementAt({ x, y }) {
  let hit = document.elementFromPoint(x, y);
  for (let inner; hit && (inner = shadowOf(hit)?.elementFromPoint(x, y)) && inner !== hit; ) hit = inner;
  return hit;
}

/** @param {Point} point @returns {string} */
function describeAt(point) {
  const hit = elementAt(point);
  return hit ? describe(closest(hit, (outer) => matches(outer, PRESSABLE)) ?? hit) : "";
}

/** @param {Element} element @param {Point} point @returns {boolean} whether a click there would be a click on it */
function isAt(element, point) {
  const hit = elementAt(point);
  /** @type {Element[]} */
  const own = [element, ...labelsOf(element)];
  const reached = closest(hit, (outer) => own.includes(outer) || (outer !== element && isOtherControl(outer, element)));
  // Slotted text belongs to the host, and a control's inert parts belong to the control.
  const control = closest(parentOf(element), (outer) => matches(outer, "a, button, label") || shadowOf(outer));
  return (reached !== null && own.includes(reached)) || (hit !== null && hit === control);
}

/** A link inside a checkbox's label, say, which would take the click for itself.
 * @param {Element} other @param {Element} element @returns {boolean} */
function isOtherControl(other, element) {
  return isToggle(element) && matches(other, "a[href], button");
}

/** @param {Element} surface @returns {Point[]} places on it that are in the viewport, the best first */
function pointsOn(surface) {
  let boxes = [...methodOf(surface, "getClientRects")()].filter((box) => box.width > 0 && box.height > 0);
  if (boxes.length === 0) {
    const range = document.createRange();
    range.selectNodeContents(surface);
    boxes = [...range.getClientRects()];
  }
  const screen = screenBox();
  return boxes.slice(0, 4).flatMap((box) => {
    const [left, top] = [Math.max(box.left, screen.x), Math.max(box.top, screen.y)];
    const [width, height] = [Math.min(box.right, screen.x + screen.width) - left, Math.min(box.bottom, screen.y + screen.height) - top];
    const spots = width > 0 && height > 0 ? [[0.5, 0.5], [0.1, 0.5], [0.9, 0.5], [0.5, 0.15], [0.5, 0.85]] : [];
    return spots.map(([across, down]) => ({ x: left + width * across, y: top + height * down }));
  });
}

/** @param {Element} element @returns {boolean} */
function isDisabled(element) {
  const control = element instanceof HTMLLabelElement ? (element.control ?? element) : element;
  return closest(control, (outer) => matches(outer, ":disabled:not(fieldset), [aria-disabled=true]")) !== null;
}

/** @param {Element} element @returns {boolean} whether an animation that will end is moving it */
function isAnimated(element) {
  /** @param {Animation} animation */
  const moves = ({ effect, playState }) =>
    playState === "running" &&
    effect instanceof KeyframeEffect &&
    effect.getComputedTiming().endTime !== Infinity &&
    effect.getKeyframes().some((frame) => Object.keys(frame).some((property) => MOVING_PROPERTIES.test(property)));
  return closest(element, (outer) => methodOf(outer, "getAnimations")().some(moves)) !== null;
}

/** @param {Animation} animation @returns {boolean} */
function mayMoveAnything(animation) {
  return animation.playState === "running" && !(animation instanceof CSSTransition && TINTS.test(animation.transitionProperty));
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
  if (point) return readyAt(point, boxOf(surface));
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
  const { top, bottom } = rectOf(surface);
  const screen = screenBox();
  const isCutOff = top < screen.y || bottom > screen.y + screen.height;
  if (isCutOff || tries > 0 || "waiting" in readinessNow(ref, false)) {
    // Each try takes another alignment, to get out from under a sticky header, footer or column.
    const block = /** @type {const} */ (["center", "end", "start"])[tries % 3];
    const inline = /** @type {const} */ (["nearest", "center", "end", "start"])[tries % 4];
    const before = boxOf(surface);
    methodOf(surface, "scrollIntoView")({ block, inline, behavior: "instant" });
    // A frame cannot see the pages around it scroll.
    if (!isSameBox(before, boxOf(surface)) || !isSameBox(screen, screenBox()) || (tries > 0 && window !== parent)) noteChange();
  }
  if (hasChanged() || document.getAnimations().some(mayMoveAnything)) {
    const [box, until] = [boxOf(surface), performance.now() + STILL_MS];
    do {
      await nextFrame();
      // A button that pulses for ever stays where it is.
      const [was, is] = [middleOf(box), middleOf(boxOf(surface))];
      if (Math.hypot(is.x - was.x, is.y - was.y) > 0.1) return { waiting: "is moving" };
    } while (performance.now() < until);
  }
  return readinessNow(ref, mustBeEnabled);
}

/** Gets the element ready and, if it is, reads it. @param {number} ref @param {boolean} mustBeEnabled @param {number} tries
 * @param {[string, unknown] | null} reader a function's name, and its second argument
 * @returns {Promise<{readiness: Readiness, isAsPictured: boolean, reading: unknown}>} */
async function approach(ref, mustBeEnabled, tries, reader) {
  const readiness = await becomeReady(ref, mustBeEnabled, tries);
  const reading = reader && "point" in readiness ? Reflect.get(globalThis, reader[0])(ref, reader[1]) : null;
  return { readiness, isAsPictured: !hasChanged(), reading };
}

/** For an element that was found during the last picture. @param {Parameters<typeof approach>} args
 * @returns {ReturnType<typeof approach> | null} nothing if the page has changed since, and must be searched again */
function approachAsPictured(...args) {
  return hasChanged() ? null : approach(...args);
}

/** How the element is turned, skewed and scaled, by its own style and by all around it.
 * @param {Element} element @returns {DOMMatrix} with no translation */
function distortionOf(element) {
  let whole = new DOMMatrix();
  for (let outer = /** @type {Element | null} */ (element); outer; outer = parentOf(outer)) {
    const { rotate, scale, transform, display } = getComputedStyle(outer);
    if (display === "contents" || (display === "inline" && outer !== element)) continue;
    const [across, down = across] = scale === "none" ? [1] : scale.split(" ").map(Number);
    const turned = new DOMMatrix().rotate(parseFloat(rotate) || 0).scale(across, down);
    const { a, b, c, d } = turned.multiply(new DOMMatrix(transform));
    whole = new DOMMatrix([a, b, c, d, 0, 0]).multiply(whole);
  }
  return whole;
}

/** Called on a frame's element: where a point and a box inside the frame are in this one.
 * @this {HTMLElement} @param {Point} point @param {Box} box @returns {Readiness} */
function throughFrame(point, box) {
  const [outer, style, { a, b, c, d }] = [boxOf(this), getComputedStyle(this), distortionOf(this)];
  const [middle, width, height] = [middleOf(outer), this.offsetWidth, this.offsetHeight];
  // What is left over is `zoom`, or the scale of an SVG picture around the frame.
  const across = outer.width / (Math.abs(a) * width + Math.abs(c) * height);
  const down = outer.height / (Math.abs(b) * width + Math.abs(d) * height);
  /** @param {Point} inner @returns {Point} */
  const place = (inner) => {
    const x = this.clientLeft + parseFloat(style.paddingLeft) + inner.x - width / 2;
    const y = this.clientTop + parseFloat(style.paddingTop) + inner.y - height / 2;
    return { x: middle.x + (a * x + c * y) * across, y: middle.y + (b * x + d * y) * down };
  };
  if (isAnimated(this)) return { waiting: "is in a frame that is moving" };
  const [at, screen] = [place(point), screenBox()];
  const isOnScreen = at.x >= screen.x && at.y >= screen.y && at.x < screen.x + screen.width && at.y < screen.y + screen.height;
  const hit = isOnScreen ? elementAt(at) : null;
  if (hit !== this) return { waiting: hit ? `is in a frame that is covered by ${describe(hit)}` : "is in a frame that is out of view" };
  const corners = [box.x, box.x + box.width].flatMap((x) => [box.y, box.y + box.height].map((y) => place({ x, y })));
  const [xs, ys] = [corners.map(({ x }) => x), corners.map(({ y }) => y)];
  const [x, y] = [Math.min(...xs), Math.min(...ys)];
  return readyAt(at, { x, y, width: Math.max(...xs) - x, height: Math.max(...ys) - y });
}

/** What has happened to the input that is under way. */
const input = { watching: new AbortController(), missed: false, invalid: false, submitted: false, focusedBefore: /** @type {Element | null} */ (null) };

/** Begins an input. With a `ref`, a press that lands on anything else is kept from the page.
 * @param {number | null} ref */
function watchInput(ref) {
  input.watching.abort();
  Object.assign(input, { watching: new AbortController(), missed: false, invalid: false, submitted: false, focusedBefore: focused() });
  const options = { capture: true, passive: false, signal: input.watching.signal };
  addEventListener("invalid", () => (input.invalid = true), options);
  addEventListener("submit", () => (input.submitted = true), options);
  if (ref === null) return;
  let [touched, fellThrough] = [/** @type {string | null} */ (null), false];
  /** @param {Event} event */
  const guard = (event) => {
    if (!event.isTrusted) return;
    if (event instanceof MouseEvent && /down$/.test(event.type)) {
      const [element, point] = [elementOf(ref), { x: event.clientX, y: event.clientY }];
      const isOnIt = () => !!element && isAt(element, point);
      if (event instanceof PointerEvent) {
        input.missed = !isOnIt();
        touched = event.pointerType === "touch" ? describeAt(point) : null;
      } else if (touched !== null) {
        // A tap's mouse events go to whatever is there once the finger has left.
        fellThrough = !isOnIt() && describeAt(point) !== touched;
      }
    }
    if (!input.missed && !fellThrough) return;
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

/** Ends after a frame in which nothing changed that had not changed before, as a clock has. */
async function changesEnded() {
  const [changed, until] = [new WeakSet(), performance.now() + CHANGING_MS];
  let hasNews = true;
  const observer = new MutationObserver((records) => {
    for (const { target } of records) hasNews ||= !changed.has(target);
    for (const { target } of records) changed.add(target);
  });
  observer.observe(document, EVERY_MUTATION);
  while (hasNews && performance.now() < until) {
    hasNews = false;
    await nextFrame();
    await nextTask();
  }
  observer.disconnect();
}

async function twoFrames() {
  await nextFrame();
  await nextFrame();
}

/** @param {number} ref */
function bringIntoView(ref) {
  const element = elementOf(ref);
  const surface = element && surfaceOf(element);
  if (surface) methodOf(surface, "scrollIntoView")({ block: "center", inline: "nearest", behavior: "instant" });
}

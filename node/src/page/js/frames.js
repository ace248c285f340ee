// Runs in a visited page's own world. A read's page loads in a tab that draws nothing, and must behave as it would in
// front. It may also put off its work by a frame or two, as it may by a short timer.

/** @param {() => Promise<boolean>} awaitTimers
 * @returns {() => Promise<boolean>} waits for the page's frames and then its timers, and says whether there were any */
function watchFrames(awaitTimers) {
  /** An animation asks for frames without end. */
  const LONGEST_CHAIN = 3;
  const request = window.requestAnimationFrame;
  let askToBeDrawn = Reflect.get(window, "askToBeDrawn");
  let isAsked = false;
  Reflect.deleteProperty(window, "askToBeDrawn");
  window.requestAnimationFrame = (callback) => {
    askToBeDrawn?.("");
    askToBeDrawn = undefined;
    isAsked = true;
    return request(callback);
  };
  // Many pages fetch their data again when they hear that they have come to the front.
  for (const [name, value] of Object.entries({ hidden: false, visibilityState: "visible", hasFocus: () => true })) {
    Object.defineProperty(document, name, { value, configurable: true, writable: true });
  }
  /** @param {Event} event */
  const swallow = (event) => event.isTrusted && !(event.target instanceof Element) && event.stopImmediatePropagation();
  for (const type of ["visibilitychange", "focus"]) addEventListener(type, swallow, true);
  return async () => {
    const wasAsked = isAsked;
    for (let chain = 0; isAsked && chain < LONGEST_CHAIN; chain++) {
      isAsked = false;
      await { then: (/** @type {() => void} */ resolve) => request(resolve) };
    }
    return (await awaitTimers()) || wasAsked;
  };
}

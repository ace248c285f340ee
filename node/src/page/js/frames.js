// Runs in a visited page's own world. A page may put off its work by a frame or two, as it may by a short timer.

/** @param {() => Promise<boolean>} awaitTimers
 * @returns {() => Promise<boolean>} waits for the page's frames and then its timers, and says whether there were any */
function watchFrames(awaitTimers) {
  /** An animation asks for frames without end. */
  const LONGEST_CHAIN = 3;
  const request = window.requestAnimationFrame;
  let isAsked = false;
  window.requestAnimationFrame = (callback) => ((isAsked = true), request(callback));
  return async () => {
    const wasAsked = isAsked;
    for (let chain = 0; isAsked && chain < LONGEST_CHAIN; chain++) {
      isAsked = false;
      await { then: (/** @type {() => void} */ resolve) => request(resolve) };
    }
    return (await awaitTimers()) || wasAsked;
  };
}

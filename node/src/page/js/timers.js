// Runs in the page's own world, around one input: a handler may put off its write with a short timer, and the step
// has not ended until that has fired. It uses no built-in but the two that it wraps, since a page may have replaced
// any. A page that tampers with those can only end its own step early or late.

/** @param {boolean} everyTimer count timers set from any callback, not only from the input's handlers
 * @returns {(isOver?: boolean) => Promise<boolean>} waits for the counted timers, and says whether there were any;
 *   or, once the step is over, puts the page's functions back */
function watchTimers(everyTimer) {
  const LONGEST_MS = 1500;
  const LONGEST_CHAIN = 3;
  const { setTimeout: set, clearTimeout: clear } = window;
  /** @type {Record<number, boolean>} */
  const pending = /** @type {any} */ ({ __proto__: null });
  let count = 0;
  let chain = 0;
  let isWatching = true;
  let onIdle = () => {};
  /** @param {number} [id] */
  const forget = (id = 0) => pending[id] && delete pending[id] && --count === 0 && onIdle();
  /** @param {TimerHandler} handler @param {number} [delay] @param {unknown[]} rest */
  const counted = (handler, delay = 0, ...rest) => {
    /** @param {TimerHandler} callback */
    const start = (callback) => (rest.length > 0 ? set(callback, delay, ...rest) : set(callback, delay));
    const isCaused = isWatching && (everyTimer || chain > 0 || window.event?.isTrusted);
    if (typeof handler !== "function" || !isCaused || delay > LONGEST_MS || chain >= LONGEST_CHAIN) {
      return start(handler);
    }
    const depth = chain + 1;
    const id = start(() => {
      chain = depth;
      try {
        if (rest.length > 0) handler(...rest);
        else handler();
      } finally {
        chain = 0;
        forget(id);
      }
    });
    pending[id] = true;
    count++;
    return id;
  };
  /** @param {number} [id] */
  const cleared = (id) => void (clear(id), forget(id));
  window.setTimeout = /** @type {typeof set} */ (counted);
  window.clearTimeout = cleared;
  return async (isOver) => {
    if (isOver) {
      isWatching = false;
      if (window.setTimeout === counted) window.setTimeout = set;
      if (window.clearTimeout === cleared) window.clearTimeout = clear;
    }
    if (isOver || count === 0) return false;
    await { then: (/** @type {() => void} */ resolve) => (onIdle = resolve) };
    return true;
  };
}

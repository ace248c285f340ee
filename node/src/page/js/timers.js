// Runs in the page's own world, around one input: a handler may put off its write with a short timer, and the step
// has not ended until that has fired. A page that tampers with this can only end its own step early or late.

/** @param {boolean} everyTimer count timers set from any callback, not only from the input's handlers
 * @returns {() => Promise<boolean>} waits for the counted timers, and says whether there were any */
function watchTimers(everyTimer) {
  const [LONGEST_MS, LONGEST_CHAIN, GIVE_UP_MS] = [1500, 3, 10000];
  const { setTimeout: set, clearTimeout: clear } = window;
  /** @type {Map<unknown, Function>} */
  const pending = new Map();
  let chain = 0;
  let onIdle = () => {};
  /** @param {unknown} id */
  const forget = (id) => pending.delete(id) && pending.size === 0 && onIdle();
  /** @param {TimerHandler} handler @param {number} [delay] @param {unknown[]} rest */
  const counted = (handler, delay = 0, ...rest) => {
    const isCaused = everyTimer || chain > 0 || window.event?.isTrusted;
    if (typeof handler !== "function" || !isCaused || delay > LONGEST_MS || chain >= LONGEST_CHAIN) {
      return set(handler, delay, ...rest);
    }
    const depth = chain + 1;
    const id = set(() => {
      chain = depth;
      try {
        handler.apply(window, rest);
      } finally {
        chain = 0;
        forget(id);
      }
    }, delay);
    pending.set(id, handler);
    return id;
  };
  /** @param {number} [id] */
  const cleared = (id) => void (clear(id), forget(id));
  Object.assign(window, { setTimeout: counted, clearTimeout: cleared });
  set(() => window.setTimeout === counted && Object.assign(window, { setTimeout: set, clearTimeout: clear }), GIVE_UP_MS);
  return () => new Promise((resolve) => (pending.size > 0 ? (onIdle = () => resolve(true)) : resolve(false)));
}

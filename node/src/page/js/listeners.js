// Runs in the page's own world, where the browser lends it a function that lists the page's listeners. A page that
// tampers with it can only have its own field filled with fewer keys.

/** @returns {boolean} whether any script could tell keys in the focused field from text that is put there at once */
function hearsTyping() {
  /** @type {(target: EventTarget) => Record<string, unknown>} */
  const listenersOf = Reflect.get(globalThis, "getEventListeners");
  const around = [...document.querySelectorAll(":focus-within")];
  // A custom element may have a closed root.
  const mayHide = around.some((outer) => outer.shadowRoot || outer.localName.includes("-"));
  const isPlainField = /^(input|textarea)$/.test(around.at(-1)?.localName ?? "") && !mayHide;
  /** @param {EventTarget} target */
  const hears = (target) => Object.keys(listenersOf(target)).some((type) => /^key|input$/i.test(type));
  return !isPlainField || [window, document, ...around].some(hears);
}

// A document's timings, watched from its start.

/** @typedef {PerformanceEntry & {element?: Element | null, value: number, hadRecentInput?: boolean,
 *   sources?: {node?: Node | null}[]}} Timing */

/** What outlasts one call. @type {{timings?: Timing[], timingsObserver?: PerformanceObserver}} */
const watched = /** @type {object} */ (globalThis);

function watchTimings() {
  if (window !== top) return;
  const entries = (watched.timings = /** @type {Timing[]} */ ([]));
  watched.timingsObserver = new PerformanceObserver((list) => entries.push(.../** @type {Timing[]} */ (list.getEntries())));
  for (const type of ["largest-contentful-paint", "layout-shift", "longtask"]) watched.timingsObserver.observe({ type, buffered: true });
}

/** @param {Node | null | undefined} node @returns {string} a selector of its last few steps */
function selectorOf(node) {
  const steps = [];
  for (let at = node instanceof Element ? node : node?.parentElement; at && steps.length < 4; at = at.parentElement) {
    const { localName: tag, id } = at;
    if (typeof id === "string" && id) return [`#${CSS.escape(id)}`, ...steps].join(" > ");
    const kin = [...(at.parentElement?.children ?? [])].filter((other) => other.localName === tag);
    steps.unshift(kin.length > 1 ? `${tag}:nth-of-type(${kin.indexOf(at) + 1})` : tag);
  }
  return steps.join(" > ");
}

/** A burst of shifts lasts at most 5 s, with no pause of 1 s. @param {Timing[]} shifts @returns {number} */
function worstBurst(shifts) {
  let [worst, sum, first, last] = [0, 0, -Infinity, -Infinity];
  for (const { startTime, value } of shifts) {
    if (startTime - last >= 1000 || startTime - first >= 5000) [sum, first] = [0, startTime];
    [sum, last] = [sum + value, startTime];
    worst = Math.max(worst, sum);
  }
  return worst;
}

async function readTimings() {
  const firstPaint = () => performance.getEntriesByName("first-contentful-paint")[0]?.startTime;
  // A paint is reported once it has reached the screen, a few frames after it was made.
  const isExpected = document.body?.innerText || document.images.length > 0;
  for (let frames = 0; frames < 2 || (isExpected && frames < 30 && !firstPaint()); frames++) {
    await new Promise((resolve) => requestAnimationFrame(resolve));
  }
  const entries = [...(watched.timings ?? []), .../** @type {Timing[]} */ (watched.timingsObserver?.takeRecords() ?? [])];
  const all = (/** @type {string} */ type) => entries.filter((entry) => entry.entryType === type);
  const [navigation] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
  const [fcp, largest, shifts] = [firstPaint(), all("largest-contentful-paint").at(-1), all("layout-shift")];
  const beyond = all("longtask").map(({ startTime, duration }) => startTime + duration - Math.max(startTime, fcp ?? 0) - 50);
  return {
    ttfb: navigation?.responseStart,
    fcp,
    lcp: largest?.startTime,
    cls: worstBurst(shifts),
    blocking: beyond.reduce((sum, time) => sum + Math.max(time, 0), 0),
    largest: selectorOf(largest?.element),
    shifted: selectorOf(shifts.toSorted((a, b) => b.value - a.value)[0]?.sources?.[0]?.node),
  };
}

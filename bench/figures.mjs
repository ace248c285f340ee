// From moments to figures, in the same way for every driver, and from figures to tables.

/** Runs that end first bear the browser's start, and are not timed. */
const WARM_UP_RUNS = 1;
/** Paddock makes contexts two runs ahead, so its last two runs are spared that cost, and are not timed. */
const TRAILING_RUNS = 2;

/**
 * How many runs to make, one at a time, so that `timed` of them can be timed.
 * @param {number} timed
 */
export const withMargins = (timed) => WARM_UP_RUNS + timed + TRAILING_RUNS;

/**
 * @template T
 * @param {T[]} runs
 */
export const withoutMargins = (runs) => runs.slice(WARM_UP_RUNS, -TRAILING_RUNS);

/**
 * The time from one run's end to the next one's, which leaves no work out.
 * @param {{at: number}[]} ends
 */
export const intervals = (ends) => withoutMargins(ends.map(({ at }, index) => at - ends[index - 1]?.at));

/**
 * Times whole waves of runs, after a first wave and before a last one, so that every slot is busy throughout.
 * @param {(runs: number, concurrency: number) => Promise<{at: number}[]>} run
 * @param {number} concurrency
 * @param {number} atLeast How many runs to time.
 */
export async function runsPerSecond(run, concurrency, atLeast) {
  const timed = Math.ceil(atLeast / concurrency) * concurrency;
  const ends = await run(concurrency + timed + Math.max(concurrency, 2), concurrency);
  return (1000 * timed) / (ends[concurrency - 1 + timed].at - ends[concurrency - 1].at);
}

/**
 * Gives each entry a turn in each round, and a different one the first turn.
 * @template T
 * @param {T[]} entries
 * @param {number} round
 */
export const inTurn = (entries, round) => entries.map((_, index) => entries[(index + round) % entries.length]);

/**
 * @param {number[]} values
 * @param {number} share From 0 to 1.
 */
export function quantile(values, share) {
  const sorted = values.toSorted((a, b) => a - b);
  const place = (sorted.length - 1) * share;
  const [below, above] = [sorted[Math.floor(place)], sorted[Math.ceil(place)]];
  return below + (above - below) * (place % 1);
}

/** @param {number[]} values */
export const median = (values) => quantile(values, 0.5);

/** @param {number} value */
export const number = (value, digits = 0) =>
  value.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });

/**
 * The median, and in brackets the quartiles.
 * @param {number[]} times
 */
export function milliseconds(times, digits = 0) {
  const [low, middle, high] = [0.25, 0.5, 0.75].map((share) => number(quantile(times, share), digits));
  return `${middle} ms (${low}–${high})`;
}

/** @param {number} value */
export const ratio = (value) => `${number(value, 2)}×`;

/**
 * @param {string} title
 * @param {string[]} heads
 * @param {string[][]} rows
 * @param {string} note
 */
export function printTable(title, heads, rows, note) {
  const lines = [heads, heads.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`);
  console.log(`\n## ${title}\n\n${lines.join("\n")}\n\n${note}`);
}

/** @template T @param {number} count @param {(number: number) => T} make Is given each number from 1. */
export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index + 1));

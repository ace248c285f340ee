// Tables of data become Markdown tables. Tables that only lay a page out become their cells, one after another.

/** @typedef {{blocks: string[], across: number, down: number}} Cell */

const WIDEST_TABLE = 64;

/** @param {Cell[][]} rows @returns {string[][]} each cell at its column, with nothing where one spans */
function toGrid(rows) {
  /** For each column, the first row that no cell from above reaches. @type {number[]} */
  const freeFrom = [];
  return rows.map((cells, row) => {
    /** @type {string[]} */
    const line = [];
    for (const { blocks, across, down } of cells) {
      while (freeFrom[line.length] > row) line.push("");
      for (let span = 0; span === 0 || (span < across && line.length < WIDEST_TABLE); span++) {
        freeFrom[line.length] = row + down;
        line.push(span > 0 ? "" : blocks.join(" ").replace(/\s*\n\s*/g, " ").replaceAll("|", "\\|"));
      }
    }
    return line;
  });
}

/** @param {Cell[][]} rows @param {boolean} hasHead @returns {string | undefined} nothing if it is not one of data */
function dataTable(rows, hasHead) {
  const isStructure = (/** @type {string} */ block) => /^(```|\| |#+ )/.test(block);
  if (rows.some((cells) => cells.length > WIDEST_TABLE)) return undefined;
  if (!hasHead && rows.some((cells) => cells.some(({ blocks }) => blocks.length > 3 || blocks.some(isStructure)))) return undefined;
  const grid = toGrid(rows).filter((line) => line.some(Boolean));
  const width = grid.reduce((widest, line) => Math.max(widest, line.length), 0);
  const columns = [...Array(width).keys()].filter((column) => grid.some((line) => line[column]));
  if (columns.length < 2 || (grid.length < 2 && !hasHead)) return undefined;
  const lines = grid.map((line) => columns.map((column) => line[column] ?? ""));
  if (!hasHead) lines.unshift(columns.map(() => ""));
  lines.splice(1, 0, columns.map(() => "---"));
  return lines.map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

/** Code hosts show a file as a table with a row for each line.
 * @param {HTMLTableElement} table @returns {Element[] | undefined} the lines */
function listedCode(table) {
  const lines = [...table.rows].map((row) => row.lastElementChild?.querySelector(":scope > code:only-child"));
  const isLine = (/** @type {Element | null | undefined} */ line) =>
    line && !/\D/.test(tidy(line.parentElement?.previousElementSibling?.textContent));
  if (!lines[0] || !lines.every(isLine) || getComputedStyle(lines[0]).whiteSpaceCollapse === "collapse") return undefined;
  return /** @type {Element[]} */ (lines);
}

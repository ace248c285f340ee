// What a tree of processes holds and has used, as Linux tells it.

import { readFileSync, readdirSync } from "node:fs";

/** @param {string} path @returns {string} nothing if the process has gone */
function read(path) {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

/** @param {number} root @returns {{id: number, name: string, ticks: number}[]} with those of children that it has reaped */
export function tree(root) {
  const all = readdirSync("/proc").flatMap((id) => {
    const [, name, rest] = /\((.*)\) (.*)/.exec(/^\d+$/.test(id) ? read(`/proc/${id}/stat`) : "") ?? [];
    const fields = rest?.split(" ").map(Number);
    return fields ? { id: Number(id), name, parent: fields[1], ticks: fields.slice(11, 15).reduce((a, b) => a + b) } : [];
  });
  const found = all.filter(({ id }) => id === root);
  for (const { id } of found) found.push(...all.filter(({ parent }) => parent === id));
  return found;
}

/** Their proportional share, in which a page that several hold counts once. @param {{id: number}[]} processes */
export const mebibytes = (processes) =>
  processes.reduce((sum, { id }) => sum + Number(/^Pss:\s*(\d+)/m.exec(read(`/proc/${id}/smaps_rollup`))?.[1] ?? 0), 0) / 1024;

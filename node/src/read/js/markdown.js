// The page as it is drawn, as Markdown. What is a block and what is hidden is decided by style, not by tag.

/** What lies deeper is read as plain text, so that no page can exhaust the stack. */
const DEEPEST = 200;
/** Lists and quotations that lie deeper are not indented any further. */
const DEEPEST_INDENT = 10;
/** A row of boxes with no more text than this, links aside, is one line. */
const LONGEST_ROW = 200;
/** @type {Record<string, string>} */
const MARKS = { b: "**", strong: "**", i: "*", em: "*", del: "~~", s: "~~" };
const OPENS_STRUCTURE = /^(#+ |[->|] |\d+\. |```|---$)/;

/** Finished blocks, and the line that is being written. */
class Flow {
  /** @type {string[]} */
  blocks = [];
  line = "";

  /** @returns {string[]} */
  end() {
    if (!this.line) return this.blocks;
    const spaced = this.line.replace(/ {2,}/g, " ").trim();
    const text = spaced.includes("\n") ? spaced.replace(/ ?\n ?/g, "\n").replace(/\n{3,}/g, "\n\n") : spaced;
    // Text must not pass for structure.
    if (text) this.blocks.push(text.replace(/^(?=#+ |[-+|] |>|[-=]+$|~~~)/gm, "\\").replace(/^(\d+)([.)] )/gm, "$1\\$2"));
    this.line = "";
    return this.blocks;
  }

  /** @param {string[]} blocks */
  add(blocks) {
    this.end();
    for (const block of blocks) if (block) this.blocks.push(block);
  }
}

/** @param {string} text @returns {string} */
function escapeText(text) {
  // Most text has none of these, and the whole pattern is slow to compile and to run.
  if (!/[\\*`[\]<_]/.test(text)) return text;
  return text.replace(/[\\*`[\]]|<(?=[a-z/!?])|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])/giu, "\\$&");
}

/** Without the characters that show nothing, or that steer a terminal. @param {string} text @returns {string} */
function printable(text) {
  if (!/[^ -~\n]/.test(text)) return text;
  return text.replace(/[^\P{Cc}\t\n]|[\u00ad\u200b\u202a-\u202e\u2066-\u2069\ufeff\u{e0000}-\u{e007f}]/gu, "");
}

/** @param {string} text @returns {string} */
function label(text) {
  return escapeText(tidy(printable(text)));
}

/** @param {string} code @param {number} least @returns {string} more backticks than any run of them in the code */
function fenceFor(code, least) {
  return "`".repeat((code.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), least));
}

/** @param {string} address @returns {string} absolute and safe between brackets, or nothing if it leads to no page */
function destination(address) {
  const url = URL.parse(address, document.baseURI);
  if (!url || !/^(https?|mailto|tel):$/.test(url.protocol) || url.href.length > 2000) return "";
  return url.href.replace(/[()\s<>\\]/g, (character) => `%${character.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`);
}

/** Marks go inside the white space. @param {string} text @param {string} open @param {string} close */
function enclose(text, open, close) {
  const core = text.trim();
  return core ? `${/^\s/.test(text) ? " " : ""}${open}${core}${close}${/\s/.test(text.slice(-1)) ? " " : ""}` : text;
}

/** @param {Element} element @param {CSSStyleDeclaration} style @returns {boolean} whether it floats over a code block */
function isCopyButton(element, style) {
  const neighbours = [element.nextElementSibling, element.previousElementSibling];
  return neighbours.some((other) => other instanceof HTMLPreElement) && style.position === "absolute";
}

/** @param {Element} element @param {CSSStyleDeclaration} style @returns {boolean} whether it is a row of a grid's cells */
function isGridRow(element, style) {
  if (style.display === "grid") return style.gridTemplateColumns.startsWith("subgrid");
  const parent = style.display === "contents" && parentOf(element);
  return parent ? getComputedStyle(parent).display === "grid" : false;
}

class Reader {
  depth = 0;
  indent = 0;
  /** The marks that are open. @type {Set<string>} */
  marks = new Set();

  /** @param {number} room how many characters to read @param {Record<string, string>} frames their text, by id
   * @param {(element: Element) => boolean} isLeftOut */
  constructor(room, frames, isLeftOut) {
    this.room = room;
    this.frames = frames;
    this.isLeftOut = isLeftOut;
  }

  /** @param {string} text @returns {string} */
  spend(text) {
    const kept = text.slice(0, Math.max(this.room, 0));
    if (kept !== " ") this.room -= text.length;
    return kept;
  }

  /** @param {Element} element @returns {CSSStyleDeclaration | undefined} nothing if it is not read */
  styleOf(element) {
    if (this.room < 0 || NEVER_READ.has(tagOf(element))) return undefined;
    const style = getComputedStyle(element);
    return isConcealed(element, style) || (this.depth > 0 && this.isLeftOut(element)) ? undefined : style;
  }

  /** @param {Element} element @param {CSSStyleDeclaration} style @param {Flow} flow @returns {Flow} */
  children(element, style, flow = new Flow()) {
    if (this.depth >= DEEPEST) {
      flow.line += this.spend(label(element instanceof HTMLElement ? String(element.innerText) : ""));
      return flow;
    }
    this.depth++;
    let [shows, keepsLines] = /** @type {boolean[]} */ ([]);
    for (const child of childrenOf(element)) {
      if (child instanceof Element) this.element(child, flow);
      if (!(child instanceof Text)) continue;
      let text = child.data;
      if (!/\S/.test(text)) flow.line += " ";
      else {
        shows ??= showsOwnText(element, style);
        if (!shows) continue;
        text = printable(text);
        // Single spaces need no change, and no look at the style.
        if (/[^\S ]| {2}/.test(text)) {
          keepsLines ??= style.whiteSpaceCollapse !== "collapse";
          text = text.replace(keepsLines ? /[^\S\n]+/g : /\s+/g, " ");
        }
        flow.line += escapeText(this.spend(text));
      }
    }
    this.depth--;
    return flow;
  }

  /** @param {Element} element @param {Flow} flow */
  element(element, flow) {
    const style = this.styleOf(element);
    if (!style || isCopyButton(element, style)) return;
    const [tag, { display }] = [tagOf(element), style];
    const structure = this.structure(element, tag, style);
    if (structure) return flow.add(structure);
    const isRow = isGridRow(element, style) || (display === "flex" && style.flexDirection.startsWith("row"));
    const isBlock = isRow || !/^(inline|contents|ruby|math)/.test(display);
    // A box within a line stands apart from its neighbours.
    const gap = display.startsWith("inline-") && tag !== "sup" ? " " : "";
    if (isBlock) flow.end();
    flow.line += gap;
    const leaf = this.leaf(element, tag, style);
    if (leaf !== undefined) flow.line += style.visibility === "visible" ? this.spend(leaf) : "";
    else if (tag === "a") this.link(element, style, flow);
    else if (Object.hasOwn(MARKS, tag) && !this.marks.has(MARKS[tag])) this.emphasis(element, style, MARKS[tag], flow);
    else if (tag === "sup") this.superscript(element, style, flow);
    else if (gap || isRow) this.row(element, style, flow);
    else this.children(element, style, flow);
    flow.line += gap;
    if (isBlock) flow.end();
  }

  /** @param {Element} element @param {string} tag @param {CSSStyleDeclaration} style
   * @returns {string[] | undefined} the blocks of an element that has a form of its own in Markdown */
  structure(element, tag, style) {
    if (/^h[1-6]$/.test(tag) || attribute(element, "role") === "heading") {
      const level = Math.min(Math.max(Number(tag[1]) || Math.trunc(Number(attribute(element, "aria-level"))) || 2, 1), 6);
      const text = this.children(element, style).end().join(" ").replace(/\s+/g, " ").replace(/^(\d+)\\/, "$1");
      return text ? [`${"#".repeat(level)} ${text}`] : [];
    }
    if (element instanceof HTMLTableElement) return this.table(element, style);
    if (tag === "hr") return ["---"];
    if (tag === "pre") return this.codeBlock(element, this.code(element, style));
    if (tag === "iframe" || tag === "frame" || "paddockFrame" in element) {
      const { width, height } = rectOf(element);
      const isSeen = style.visibility === "visible" && width > SPECK && height > SPECK;
      return isSeen && "paddockFrame" in element ? [this.spend(this.frames[String(element.paddockFrame)] ?? "").trimEnd()] : [];
    }
    if (!["ul", "ol", "blockquote"].includes(tag) || this.indent >= DEEPEST_INDENT || this.depth >= DEEPEST) return undefined;
    this.indent++;
    const text = tag === "blockquote" ? this.quotation(element, style) : this.list(element, style);
    this.indent--;
    return [text];
  }

  /** @param {Element} element @param {string} tag @param {CSSStyleDeclaration} style
   * @returns {string | undefined} the text of an element whose children are not read as the page's are */
  leaf(element, tag, style) {
    if (tag === "br") return "\n";
    if (element instanceof HTMLImageElement) {
      const [words, address] = [label(element.alt), destination(element.currentSrc || element.src || "data:")];
      return words && address ? `![${words}](${address})` : words;
    }
    if (element instanceof HTMLInputElement) {
      if (element.type === "checkbox") return element.checked ? "[x] " : "[ ] ";
      return isButtonInput(element) ? label(element.value) : "";
    }
    if (element instanceof HTMLSelectElement) return label([...element.selectedOptions].map((option) => option.label).join(", "));
    if (element instanceof HTMLTextAreaElement) return label(element.value);
    if (tag === "svg") return label([...element.querySelectorAll("text")].filter(isVisible).map((text) => text.textContent).join(" "));
    if (!["code", "kbd", "samp", "tt"].includes(tag) || element.querySelector("a[href], pre")) return undefined;
    const before = this.room;
    const code = this.code(element, style).replace(/\s+/g, " ");
    this.room = before;
    const fence = fenceFor(code, 1);
    return fence.length > 1 ? enclose(code, `${fence} `, ` ${fence}`) : enclose(code, fence, fence);
  }

  /** @param {Element} element @param {CSSStyleDeclaration} style @returns {string} its text, with its white space */
  code(element, style) {
    if (this.depth >= DEEPEST) return "";
    this.depth++;
    let text = "";
    for (const child of childrenOf(element)) {
      const inner = child instanceof Element && this.styleOf(child);
      if (child instanceof Text && showsOwnText(element, style)) text += this.spend(printable(child.data));
      if (!inner || child instanceof HTMLButtonElement) continue;
      const part = child instanceof HTMLBRElement ? "\n" : this.code(child, inner);
      text += /^(inline|contents|table-cell)/.test(inner.display) || part.endsWith("\n") ? part : `${part}\n`;
    }
    this.depth--;
    return text;
  }

  /** @param {Element} element @param {string} code @returns {string[]} */
  codeBlock(element, code) {
    const named = [element.querySelector("code"), element, element.parentElement, element.parentElement?.parentElement];
    const classes = named.map((holder) => (holder ? attribute(holder, "class") : "")).join(" ");
    const language = classes.match(/(?:^|\s)(?:language|lang|highlight(?:-source)?)-(?!default|none)([\w+#]{1,20})/)?.[1] ?? "";
    const fence = fenceFor(code, 3);
    return code.trim() ? [`${fence}${language}\n${code.replace(/^\n+/, "").trimEnd()}\n${fence}`] : [];
  }

  /** @param {Element} element @param {CSSStyleDeclaration} style @param {Flow} flow */
  link(element, style, flow) {
    const href = attribute(element, "href");
    const address = href && href !== "#" && !this.marks.has("[") ? destination(href) : "";
    if (!address) return void this.children(element, style, flow);
    this.marks.add("[");
    const inner = this.children(element, style);
    this.marks.delete("[");
    const close = `](${address})`;
    this.room -= close.length;
    if (inner.blocks.length === 0) {
      // An icon has only its name, which nobody sees, so that is kept short.
      const isIcon = !inner.line.trim() && style.visibility === "visible" && !href.startsWith("#");
      const name = isIcon ? label((attribute(element, "aria-label") || attribute(element, "title")).slice(0, 40)) : "";
      flow.line += enclose((name || inner.line).replaceAll("\n", " "), "[", close);
      return;
    }
    // A card: its heading, or else its first line, carries the link.
    const blocks = inner.end();
    const heading = blocks.findIndex((block) => /^#+ /.test(block));
    const at = heading >= 0 ? heading : blocks.findIndex((block) => !OPENS_STRUCTURE.test(block));
    if (at >= 0) blocks[at] = blocks[at].replace(/^(#+ )?(.*)/, (_, mark = "", text) => `${mark}[${text}${close}`);
    this.join(blocks, flow);
  }

  /** @param {Element} element @param {CSSStyleDeclaration} style @param {string} mark @param {Flow} flow */
  emphasis(element, style, mark, flow) {
    this.marks.add(mark);
    const inner = this.children(element, style);
    this.marks.delete(mark);
    if (inner.blocks.length > 0) flow.add(inner.end());
    else flow.line += inner.line.includes("\n") ? inner.line : enclose(inner.line, mark, mark);
  }

  /** Without a mark, 10² would read as 102. @param {Element} element @param {CSSStyleDeclaration} style @param {Flow} flow */
  superscript(element, style, flow) {
    const text = this.children(element, style).end().join(" ");
    flow.line += /^[\\−+-]*\w/.test(text) ? `^${text}` : text;
  }

  /** @param {Element} element @param {CSSStyleDeclaration} style @param {Flow} flow */
  row(element, style, flow) {
    const inner = this.children(element, style);
    if (inner.blocks.length === 0) flow.line += inner.line;
    else this.join(inner.end(), flow);
  }

  /** Short plain blocks that stand side by side become one line. @param {string[]} blocks @param {Flow} flow */
  join(blocks, flow) {
    const isPlain = blocks.length <= 20 && blocks.every((block) => block.length < 3000 && !OPENS_STRUCTURE.test(block));
    const line = isPlain ? blocks.join(" ") : "\n";
    if (line.includes("\n") || line.replace(/\]\(\S+?\)/g, "").length > LONGEST_ROW) flow.add(blocks);
    else flow.line += ` ${line} `;
  }

  /** @param {Element} element @param {CSSStyleDeclaration} style @returns {string} */
  quotation(element, style) {
    const text = this.children(element, style).end().join("\n\n");
    return text && text.replace(/^(?=.)/gm, "> ").replace(/^$/gm, ">");
  }

  /** @param {Element} element @param {CSSStyleDeclaration} style @returns {string} */
  list(element, style) {
    let number = element instanceof HTMLOListElement ? element.start : undefined;
    const items = [];
    this.depth++;
    for (const child of childrenOf(element)) {
      const flow = new Flow();
      if (child instanceof Element) this.element(child, flow);
      else if (child instanceof Text && child.data.trim() && showsOwnText(element, style)) flow.line = this.spend(label(child.data));
      if (flow.end().length === 0) continue;
      const text = flow.blocks.reduce((before, block) => `${before}${/^(- |1\. )/.test(block) ? "\n" : "\n\n"}${block}`);
      const isInnerList = child instanceof HTMLUListElement || child instanceof HTMLOListElement;
      const bullet = isInnerList ? "  " : number === undefined ? "- " : `${number++}. `;
      items.push(bullet + text.replace(/\n(?=.)/g, `\n${" ".repeat(bullet.length)}`));
    }
    this.depth--;
    return items.join("\n");
  }

  /** @param {HTMLTableElement} table @param {CSSStyleDeclaration} style @returns {string[]} */
  table(table, style) {
    if (this.depth >= DEEPEST || /^(presentation|none)$/.test(attribute(table, "role"))) return this.children(table, style).end();
    /** @param {Element | null} part */
    const isRead = (part) => part === table || (part !== null && this.styleOf(part) !== undefined);
    const listing = listedCode(table)?.filter((line) => isRead(line) && isRead(line.parentElement) && isRead(line.closest("tr")));
    if (listing) return this.codeBlock(table, listing.map((line) => this.code(line, getComputedStyle(line)).trimEnd()).join("\n"));
    const caption = new Flow();
    this.depth++;
    if (table.caption) this.element(table.caption, caption);
    const rows = [...table.rows].filter((row) => isRead(row.parentElement) && isRead(row));
    const cells = rows.map((row) =>
      [...row.cells].flatMap((cell) => {
        const own = this.styleOf(cell);
        this.room -= own ? 3 * Math.min(cell.colSpan, WIDEST_TABLE) : 0;
        return own ? { blocks: this.children(cell, own).end(), across: cell.colSpan, down: cell.rowSpan } : [];
      }),
    );
    this.depth--;
    const hasHead = rows[0]?.parentElement === table.tHead || [...(rows[0]?.cells ?? [])].every((cell) => cell.localName === "th");
    const data = table.querySelector("table") ? undefined : dataTable(cells, hasHead);
    return [...caption.end(), ...(data ? [data] : cells.flat().flatMap((cell) => cell.blocks))];
  }
}

/** @param {"main" | "whole" | "none"} scope @param {number} room how many characters to read
 * @param {Record<string, string>} frames the text of this document's frames, by id */
function readPage(scope, room, frames) {
  /** @param {Element} root @param {(element: Element) => boolean} isLeftOut */
  const read = (root, isLeftOut) => {
    const [reader, flow] = [new Reader(room, frames, isLeftOut), new Flow()];
    reader.element(root, flow);
    const text = flow.end().join("\n\n");
    return { markdown: text && `${text.slice(0, room)}\n`.toWellFormed(), isCut: reader.room < 0 || text.length > room };
  };
  const root = document.documentElement;
  let text = { markdown: "", isCut: false };
  // The browser's own error page is not the site's.
  if (root && scope !== "none" && location.protocol !== "chrome-error:") {
    const marked = scope === "main" ? markedContent() : undefined;
    if (scope === "main" && document.body) text = read(marked ?? root, surroundingsTest(marked !== undefined));
    if (!text.markdown) text = read(root, () => false);
  }
  const height = Math.max(root?.scrollHeight ?? 0, document.body?.scrollHeight ?? 0);
  const title = tidy(printable(String(document.title))).slice(0, 5000).toWellFormed();
  return { ...text, title, contentType: document.contentType, height };
}

// Roles and accessible names, for the elements and attributes that real pages use.

/** @type {Record<string, string>} */
const ROLE_OF_TAG = {
  article: "article", aside: "complementary", blockquote: "blockquote", button: "button", caption: "caption",
  code: "code", datalist: "listbox", dd: "definition", details: "group", dialog: "dialog", dt: "term",
  fieldset: "group", figure: "figure", footer: "contentinfo", form: "form", h1: "heading", h2: "heading",
  h3: "heading", h4: "heading", h5: "heading", h6: "heading", header: "banner", hr: "separator", iframe: "iframe",
  img: "img", li: "listitem", main: "main", math: "math", menu: "list", meter: "meter", nav: "navigation", ol: "list",
  optgroup: "group", option: "option", output: "status", p: "paragraph", progress: "progressbar", search: "search",
  section: "region", summary: "button", svg: "img", table: "table", tbody: "rowgroup", td: "cell",
  textarea: "textbox", tfoot: "rowgroup", thead: "rowgroup", tr: "row", ul: "list",
};
/** @type {Record<string, string>} */
const ROLE_OF_INPUT = {
  button: "button", checkbox: "checkbox", file: "button", hidden: "", image: "button", number: "spinbutton",
  radio: "radio", range: "slider", reset: "button", search: "searchbox", submit: "button",
};
const NAMED_BY_CONTENT = new Set(
  `button cell checkbox columnheader gridcell heading link listitem menuitem menuitemcheckbox menuitemradio option
   paragraph radio row rowheader switch tab tooltip treeitem alert status caption term definition`.split(/\s+/),
);

/** @param {Element} element @returns {string} empty if it has none */
function roleOf(element) {
  const explicit = attributeOf(element, "role")?.trim().split(" ")[0].toLowerCase();
  if (explicit && explicit !== "none" && explicit !== "presentation") return explicit === "image" ? "img" : explicit;
  if (element instanceof HTMLInputElement) return element.list ? "combobox" : (ROLE_OF_INPUT[element.type] ?? "textbox");
  if (element instanceof HTMLSelectElement) return element.multiple || element.size > 1 ? "listbox" : "combobox";
  const tag = tagOf(element);
  if (tag === "a" || tag === "area") return attributeOf(element, "href") !== null ? "link" : "";
  if (tag === "th") return attributeOf(element, "scope") === "row" ? "rowheader" : "columnheader";
  if (isEditingHost(element)) return "textbox";
  return (!explicit || tag === "button") && Object.hasOwn(ROLE_OF_TAG, tag) ? ROLE_OF_TAG[tag] : "";
}

/** @param {Element} element @returns {boolean} */
function isEditingHost(element) {
  const declared = attributeOf(element, "contenteditable") !== null || (element === document.body && document.designMode === "on");
  return declared && propertyOf(/** @type {HTMLElement} */ (element), "isContentEditable");
}

/** `element.labels` searches the whole page each time, so one search serves a whole task.
 * @type {Map<Node, Map<Element, HTMLLabelElement[]>>} */
const labelIndexes = new Map();

/** @param {Element} element @returns {HTMLLabelElement[]} */
function labelsOf(element) {
  if (!("labels" in element)) return [];
  const root = rootOf(element);
  let index = labelIndexes.get(root);
  if (!index) {
    index = new Map();
    for (const label of root.querySelectorAll("label")) {
      if (label.control) index.set(label.control, [...(index.get(label.control) ?? []), label]);
    }
    labelIndexes.set(root, index);
    queueMicrotask(() => labelIndexes.clear());
  }
  return index.get(element) ?? [];
}

/** The text that an element's content lends to a name.
 * @param {Element} element @param {Element} [named] left out, as a control inside its own label is @returns {string} */
function contentName(element, named) {
  let text = "";
  for (const child of childrenOf(element)) {
    if (child instanceof Text) text += child.data;
    if (!(child instanceof Element) || child === named || WITHOUT_TEXT.has(tagOf(child))) continue;
    const isTitle = child instanceof SVGTitleElement;
    if (attributeOf(child, "aria-hidden") === "true" || (!isTitle && isRendered(element) && !isRendered(child))) continue;
    const own = attributeOf(child, "aria-label") ?? attributeOf(child, "alt") ?? (isButtonInput(child) ? child.value : null);
    const part = own ?? (contentName(child, named) || attributeOf(child, "title") || "");
    text += own === null && INLINE.has(tagOf(child)) ? part : ` ${part} `;
  }
  return text;
}

/** Every text that labels the element, the one that wins first. @param {Element} element @returns {string[]} */
function labelTexts(element) {
  const root = rootOf(element);
  const referenced = (attributeOf(element, "aria-labelledby")?.split(/\s+/) ?? []).map((id) => root.getElementById(id));
  return [
    referenced.map((other) => (other ? (attributeOf(other, "aria-label") ?? contentName(other)) : "")).join(" "),
    attributeOf(element, "aria-label"),
    ...labelsOf(element).map((label) => contentName(label, element)),
  ].map(tidy).filter(Boolean);
}

/** @param {Element} element @returns {string} */
function nameOf(element) {
  const caption = matches(element, "fieldset, table, figure, svg")
    ? selectOne(element, ":scope > :is(legend, caption, figcaption, title)")
    : null;
  return (
    labelTexts(element)[0] ||
    (isButtonInput(element) ? tidy(element.value) || (element.type === "button" ? "" : element.type) : "") ||
    tidy(attributeOf(element, "alt")) ||
    (caption ? tidy(contentName(caption)) : "") ||
    (NAMED_BY_CONTENT.has(roleOf(element)) ? tidy(contentName(element)) : "") ||
    tidy(attributeOf(element, "title")) ||
    tidy(attributeOf(element, "placeholder"))
  );
}

/** For records and errors. @param {Element} element @returns {string} */
function describe(element) {
  const role = roleOf(element);
  const name = nameOf(element) || (role === "textbox" ? "" : tidy(visibleText(element)));
  const id = attributeOf(element, "id");
  const kind = role || (id ? `${tagOf(element)}#${id}` : tagOf(element));
  return name ? `${kind} "${name.slice(0, 300)}"` : kind;
}

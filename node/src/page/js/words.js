// What a model is told of one element besides its role and name: its state, its looks and its place.

const LONGEST_LINE = 600;
const LONGEST_HINT = 60;
const LISTED_OPTIONS = 15;
const ICON_CLASS = /icon.|.icon|^(fa|bi|mdi|ti|ri|lucide)-/;
const STATE_CLASS = /^(is-)?(active|selected|current)$/;

/** Quoting keeps a page from forging lines of its own. @param {string} text @returns {string} */
function quote(text) {
  return JSON.stringify((text.length > LONGEST_LINE ? `${text.slice(0, LONGEST_LINE)}…` : text).toWellFormed());
}

/** @param {Element} element @returns {boolean} whether its options are drawn in the page */
function isListBox(element) {
  return element instanceof HTMLSelectElement && (element.multiple || element.size > 1);
}

/** @param {Element} element @param {string} role @returns {string[]} */
function valueWords(element, role) {
  if (element instanceof HTMLSelectElement) {
    if (isListBox(element)) return element.multiple ? ["multiple"] : [];
    const labels = [...element.options].map((option) => option.label);
    const more = labels.length > LISTED_OPTIONS ? ` and ${labels.length - LISTED_OPTIONS} more` : "";
    return [`value=${quote(tidy(visibleText(element)))} options=[${labels.slice(0, LISTED_OPTIONS).map(quote)}]${more}`];
  }
  if (element instanceof HTMLOptionElement) return element.selected ? ["selected"] : [];
  if (isToggle(element)) return [element.indeterminate ? "mixed" : element.checked ? "checked" : "unchecked"];
  if ((element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement) && role !== "button") {
    const words = isPasswordField(element) ? ["password"] : SET_BY_VALUE.includes(element.type) ? [element.type] : [];
    if (element.value) words.push(holdsSecret(element) ? "filled" : `value=${quote(element.value)}`);
    if (element instanceof HTMLTextAreaElement) words.push("multiline");
    return element.readOnly ? [...words, "readonly"] : words;
  }
  if (role === "textbox" || role === "combobox") return [`value=${quote(tidy(visibleText(element)))}`];
  if (element instanceof HTMLProgressElement || element instanceof HTMLMeterElement) return [`value="${element.value}"`];
  if (element instanceof HTMLAnchorElement && /^https?:/.test(element.href) && !attributeOf(element, "href")?.startsWith("#")) {
    return [`to=${quote(element.origin === origin ? element.pathname + element.search : element.href)}`];
  }
  const value = attributeOf(element, "aria-valuetext") ?? attributeOf(element, "aria-valuenow");
  return value === null ? [] : [`value=${quote(value)}`];
}

/** @param {Element} element @param {string} role @returns {string[]} */
function stateWords(element, role) {
  const words = valueWords(element, role);
  if (role === "slider" || role === "spinbutton" || role === "progressbar") {
    for (const end of ["min", "max"]) {
      const value = attributeOf(element, end) ?? attributeOf(element, `aria-value${end}`);
      if (value !== null) words.push(`${end}=${quote(value)}`);
    }
  }
  for (const state of ["checked", "selected", "expanded", "pressed", "invalid", "current"]) {
    const value = attributeOf(element, `aria-${state}`);
    if (value === "mixed") words.push(value);
    else if (value && value !== "false") words.push(state);
    else if (value && state === "expanded") words.push("collapsed");
    else if (value && state === "checked") words.push("unchecked");
  }
  if (matches(element, "details > summary")) words.push(matches(element, "[open] > *") ? "expanded" : "collapsed");
  // Many pages have no other sign of which tab, page or swatch is the chosen one.
  if (attributeOf(element, "class")?.split(" ").some((word) => STATE_CLASS.test(word))) words.push("active");
  if (matches(element, ":required")) words.push("required");
  if (matches(element, ":user-invalid")) words.push(`invalid=${quote(/** @type {HTMLInputElement} */ (element).validationMessage)}`);
  if (matches(element, ":disabled, [aria-disabled=true]")) words.push("disabled");
  return words;
}

/** What the page's author called the picture on a control that has no name. @param {Element} element @returns {string} */
function iconOf(element) {
  for (const part of [element, ...Array.prototype.slice.call(selectAll(element, "*"), 0, 3)]) {
    const { content, backgroundImage, maskImage } = getComputedStyle(part);
    const address = matches(part, "img, input") ? `${attributeOf(part, "src")}"` : content + backgroundImage + maskImage;
    const icon =
      attributeOf(part, "data-icon") ||
      (part instanceof SVGUseElement && part.href.baseVal.split("#")[1]) ||
      [...classesOf(part)].filter((word) => ICON_CLASS.test(word)).join(" ") ||
      (address.length < 1000 && /([\w-]+)\.(?:svg|png|gif|jpe?g|webp)["?#]/.exec(address)?.[1]);
    if (icon) return icon;
  }
  return "";
}

/** @param {Element} element @returns {string} */
function hintOf(element) {
  // A long list of classes only styles it.
  return attributeOf(element, "id") || (classesOf(element).length <= 3 ? tidy(attributeOf(element, "class")) : "");
}

/** For something with no name. @param {Element} element @param {CSSStyleDeclaration} style @returns {string[]} */
function lookWords(element, style) {
  const icon = iconOf(element);
  const hint = icon || hintOf(element);
  return [...(hint ? [`${icon ? "icon" : "hint"}=${quote(hint.slice(0, LONGEST_HINT))}`] : []), ...colorWords(element, style)];
}

/** @param {Element} element @param {CSSStyleDeclaration} style @returns {string[]} */
function colorWords(element, style) {
  const isDrawn = element instanceof SVGElement && !(element instanceof SVGSVGElement);
  const color = isDrawn ? (style.fill === "none" ? style.stroke : style.fill) : style.backgroundColor;
  const channels = /^rgb\((\d+), (\d+), (\d+)\)$/.exec(color)?.slice(1);
  return channels ? [`color=#${channels.map((channel) => Number(channel).toString(16).padStart(2, "0")).join("")}`] : [];
}

/** How far it is scrolled, if a person can scroll it. @param {Element} element @param {CSSStyleDeclaration} style
 * @returns {string[]} */
function scrollWords(element, style) {
  if (!/auto|scroll/.test(style.overflow) || element === document.body) return [];
  const down = propertyOf(element, "scrollHeight") - propertyOf(element, "clientHeight");
  const across = propertyOf(element, "scrollWidth") - propertyOf(element, "clientWidth");
  const words = [];
  if (down > 1 && style.overflowY !== "hidden") words.push(`down=${Math.round(propertyOf(element, "scrollTop"))}/${down}`);
  if (across > 1 && style.overflowX !== "hidden") words.push(`across=${Math.round(propertyOf(element, "scrollLeft"))}/${across}`);
  return words.length > 0 ? [...words, `height=${propertyOf(element, "clientHeight")}`] : [];
}

/** In this frame's viewport. @param {Element} element @returns {string} */
function placeOf(element) {
  const { x, y, width, height } = rectOf(surfaceOf(element) ?? element);
  return `box=${[x, y, width, height].map(Math.round)}`;
}

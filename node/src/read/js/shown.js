// What a person can see of a page. Text that is hidden from people is where instructions for agents are planted, so
// a read leaves it out.

const NEVER_READ = new Set(
  "audio canvas datalist head link meta noscript option rp script source style template track video".split(" "),
);
/** In pixels. A box or a letter no larger than this shows nothing. */
const SPECK = 2;

/** @param {Element} element @param {string} name @returns {string} */
function attribute(element, name) {
  return attributeOf(element, name) ?? "";
}

/** @param {Element} element @param {CSSStyleDeclaration} style @returns {boolean} whether all that it holds is hidden */
function isConcealed(element, style) {
  const { display } = style;
  if (display === "none" || style.contentVisibility === "hidden") return true;
  if (display === "contents") return false;
  const { position } = style;
  const isLifted = position === "absolute" || position === "fixed";
  if (Number(style.opacity) < 0.05) {
    // What fades in as it is scrolled to is part of the page.
    const fadesIn = style.animationName !== "none" || parseFloat(style.transitionDuration) > 0;
    if (isLifted || !fadesIn) return true;
  }
  const clips = display !== "inline" && style.overflow !== "visible" && element !== document.body;
  if (position === "static" && !clips) return false;
  if (element === document.documentElement) return false;
  const { width, height, right, bottom } = rectOf(element);
  if (clips && (width <= SPECK || height <= SPECK)) return true;
  if (isLifted && (/^rect\([01]px, [01]px, [01]px/.test(style.clip) || /^inset\((50|100)%/.test(style.clipPath))) return true;
  const isMovedAway = isLifted || parseFloat(style.left) < -999 || parseFloat(style.top) < -999;
  return isMovedAway && width > 0 && (right + scrollX <= 0 || (bottom + scrollY <= 0 && parseFloat(style.top) < 0));
}

/** @type {Map<Element, string>} */
const grounds = new Map();

/** @param {Element | null} element @returns {string} the colour behind it, or nothing if more may be drawn there */
function groundOf(element) {
  const unknown = [];
  let ground = window === top ? "rgb(255, 255, 255)" : "";
  for (; element && !grounds.has(element); element = parentOf(element)) {
    unknown.push(element);
    const { backgroundColor, backgroundImage, position, display, colorScheme } = getComputedStyle(element);
    const isClear = backgroundColor === "rgba(0, 0, 0, 0)";
    // A box that is moved or stacked may lie over a picture.
    const isUnsure = isClear && (position !== "static" || display === "grid" || colorScheme.includes("dark"));
    if (isClear && !isUnsure && backgroundImage === "none") continue;
    grounds.set(element, isUnsure || backgroundImage !== "none" ? "" : backgroundColor);
    break;
  }
  if (element) ground = grounds.get(element) ?? "";
  for (const inner of unknown) grounds.set(inner, ground);
  return ground;
}

/** @param {Element} element @param {CSSStyleDeclaration} style @returns {boolean} whether its own text can be seen */
function showsOwnText(element, style) {
  if (style.visibility !== "visible" || parseFloat(style.fontSize) <= SPECK || parseFloat(style.textIndent) < -999) return false;
  const { color } = style;
  if (color.startsWith("rgba") && color.endsWith(", 0)")) return style.backgroundClip === "text";
  return color !== groundOf(element) || style.textShadow !== "none";
}

/** @param {Element} element @returns {boolean} whether it, and all around it, is shown */
function isShown(element) {
  return !closest(element, (outer) => isConcealed(outer, getComputedStyle(outer)));
}

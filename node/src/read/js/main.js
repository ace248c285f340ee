// Tells a page's main content from what surrounds it on every page of its site.

const SURROUNDING_ROLES = new Set(["banner", "complementary", "contentinfo", "navigation", "search", "menubar"]);
const SURROUNDING_NAMES =
  /(^|[\s_-])(breadcrumbs?|consent|cookies?|footer|masthead|menu|nav|navbar|navigation|sidebar|side_categories|skip)($|[\s_-])/i;

/** @param {Element} element @returns {number} */
function textLength(element) {
  return element instanceof HTMLElement && typeof element.innerText === "string" ? element.innerText.length : 0;
}

/** @returns {Element | undefined} what the page itself marks as its content */
function markedContent() {
  /** @param {string} selector */
  const shown = (selector) => [...document.querySelectorAll(selector)].slice(0, 200).filter(isShown);
  const mains = shown("main, [role=main]");
  if (mains.length > 0) return mains.length === 1 ? mains[0] : mains.sort((a, b) => textLength(b) - textLength(a))[0];
  const articles = shown("article:has(h1)");
  return articles.length === 1 && textLength(articles[0]) > textLength(document.body) / 2 ? articles[0] : undefined;
}

/** @param {boolean} isInContent the page has marked its content, so its word is taken for most of what is in it
 * @returns {(element: Element) => boolean} */
function surroundingsTest(isInContent) {
  let pageLength = 0;
  /** @param {Element} element @returns {boolean} */
  const looksLikeIt = (element) => {
    const [tag, role] = [tagOf(element), attribute(element, "role")];
    if (tag === "nav" || role === "navigation" || role === "search") return true;
    if (isInContent) return false;
    if (SURROUNDING_ROLES.has(role)) return true;
    if (["aside", "footer", "header"].includes(tag)) return !element.parentElement?.closest("article, section");
    return ["div", "ul", "ol", "section"].includes(tag) && SURROUNDING_NAMES.test(`${element.id} ${element.className}`);
  };
  // A wrapper may be named for the sidebar that it makes room for.
  return (element) =>
    looksLikeIt(element) &&
    !selectOne(element, "h1") &&
    (tagOf(element) === "nav" || isInContent || textLength(element) < 0.6 * (pageLength ||= textLength(document.body)));
}

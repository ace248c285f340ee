// The tags that search engines read, as they stand once the page's scripts have run.

/** Longer than a cookie, so that one is recognised before the text is cut for a report. */
const LONGEST_TAG = 5000;
const MOST_TAGS = 300;
/** A longer block of structured data is passed over. */
const LONGEST_DATA = 300_000;

function readTags() {
  const short = (/** @type {unknown} */ text) => tidy(String(text ?? "")).slice(0, LONGEST_TAG).toWellFormed();
  const all = (/** @type {string} */ selector) => [...document.querySelectorAll(selector)].slice(0, MOST_TAGS);
  /** @param {string} selector @param {string} name */
  const values = (selector, name) => all(selector).map((element) => short(element.getAttribute(name)));
  const headings = /** @type {HTMLElement[]} */ (all("h1, h2, h3, h4, h5, h6")).filter((heading) => heading.checkVisibility());
  const properties = all("meta[property^='og:']").reverse();
  return {
    title: short(document.title),
    descriptions: values("meta[name=description i]", "content"),
    canonicals: values("link[rel~=canonical i]", "href"),
    base: document.baseURI,
    robots: values("meta[name=robots i], meta[name=googlebot i]", "content"),
    language: short(document.documentElement?.lang),
    headings: headings.map((heading) => [Number(heading.localName[1]), short(heading.innerText), selectorOf(heading)]),
    openGraph: Object.fromEntries(properties.map((meta) => ["property", "content"].map((name) => short(meta.getAttribute(name))))),
    jsonLd: all("script[type='application/ld+json' i]").slice(0, 50).map((script) => script.textContent ?? "").filter((text) => text.length <= LONGEST_DATA),
    microdata: values("[itemscope][itemtype]", "itemtype"),
  };
}

async function readFacts() {
  return { timings: await readTimings(), tags: readTags(), contentType: document.contentType };
}

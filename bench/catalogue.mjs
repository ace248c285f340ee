// A shop's page of a given number of elements, with the things to click at its end.

const ELEMENTS_IN_A_CARD = 20;
const OTHER_ELEMENTS = 40;

/** @param {number} n */
const card = (n) => `<article class="card"><h2><a href="/item/${n}">Item ${n}</a></h2>
  <p>A <b>sturdy</b> thing in batch ${n % 37}, for <span class="price">$${10 + (n % 90)}</span></p>
  <ul><li>In stock</li><li>Ships in ${1 + (n % 5)} days</li></ul>
  <table><tbody><tr><th>Weight</th><td>${n % 13} kg</td></tr></tbody></table>
  <label>Quantity of item ${n} <input value="1"></label>
  <button><svg width="12" height="12"><path d="M0 0h12v12z"/></svg> Add item ${n}</button>
  <div class="save">Save item ${n}</div></article>`;

/** Each click's time is added to `#clicks`, which also changes the page. @param {number} elements */
export function catalogue(elements) {
  const cards = Array.from({ length: (elements - OTHER_ELEMENTS) / ELEMENTS_IN_A_CARD }, (_, n) => card(n));
  const links = Array.from({ length: 12 }, (_, n) => `<li><a href="/aisle/${n}">Aisle ${n}</a></li>`);
  return `<!doctype html><html lang="en"><head><meta charset="utf-8"><title>Catalogue</title>
    <style>.card { display: inline-block; width: 280px; margin: 8px; border: 1px solid #ccc }</style></head>
    <body><nav><ul>${links.join("")}</ul></nav><main>${cards.join("")}</main>
    <footer><button>Compare items</button> <span>Show sizes</span> <label><input type="checkbox"> Gift wrap</label>
    <output id="clicks"></output></footer><script>
    for (const save of document.querySelectorAll(".save")) save.addEventListener("click", () => save.classList.toggle("on"));
    for (const target of document.querySelectorAll("footer :is(button, span, input)")) {
      target.addEventListener("click", () => (clicks.textContent += " " + Date.now()));
    }</script></body></html>`;
}

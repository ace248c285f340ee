// Reads elements by way of their prototypes. A form's fields hide its own properties, in this world too:
// with `<input name=matches>` in it, `form.matches` is that input. Only forms have this fault.

/** @template {object} T @template {keyof T} K @param {T} prototype @param {K} name @returns {(node: T) => T[K]} */
function getterOf(prototype, name) {
  const read = /** @type {() => T[K]} */ (Object.getOwnPropertyDescriptor(prototype, name)?.get);
  return (node) => read.call(node);
}

const tagOf = getterOf(Element.prototype, "localName");
const openShadowOf = getterOf(Element.prototype, "shadowRoot");
const slotOf = getterOf(Element.prototype, "assignedSlot");
const classesOf = getterOf(Element.prototype, "classList");
const parentNodeOf = getterOf(Node.prototype, "parentNode");
const firstChildOf = getterOf(Node.prototype, "firstChild");
const nextSiblingOf = getterOf(Node.prototype, "nextSibling");
const textOf = getterOf(Node.prototype, "textContent");
const isInPage = getterOf(Node.prototype, "isConnected");

/** For the rarer reads. @template {Node} T @template {keyof T} K @param {T} node @param {K} name @returns {T[K]} */
function propertyOf(node, name) {
  return Reflect.get(Object.getPrototypeOf(node), name, node);
}

/** For the rarer calls. @template {Node} T @template {keyof T} K @param {T} node @param {K} name @returns {T[K]} */
function methodOf(node, name) {
  return /** @type {T[K]} */ (/** @type {Function} */ (propertyOf(node, name)).bind(node));
}

/** @param {Element} element @param {string} name @returns {string | null} */
function attributeOf(element, name) {
  return Element.prototype.getAttribute.call(element, name);
}

/** @param {Element} element @param {string} selector @returns {boolean} */
function matches(element, selector) {
  return Element.prototype.matches.call(element, selector);
}

/** @param {ParentNode} root @param {string} selector @returns {NodeListOf<Element>} */
function selectAll(root, selector) {
  return methodOf(root, "querySelectorAll")(selector);
}

/** @param {Element} element @param {string} selector @returns {Element | null} */
function selectOne(element, selector) {
  return Element.prototype.querySelector.call(element, selector);
}

/** @param {Element} element @returns {DOMRect} */
function rectOf(element) {
  return Element.prototype.getBoundingClientRect.call(element);
}

/** @param {Element} element @param {CheckVisibilityOptions} [options] @returns {boolean} */
function hasBox(element, options) {
  return Element.prototype.checkVisibility.call(element, options);
}

/** @param {Node} node @returns {Document} or a shadow root, which is searched in the same way */
function rootOf(node) {
  return /** @type {Document} */ (Node.prototype.getRootNode.call(node));
}

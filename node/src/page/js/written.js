// Turns an element that a model chose into a target that a caller could have written.

/** The plainest target that means this element and no other, and the element in words.
 * @param {number} ref @param {boolean} byPlace not by its own text @returns {{target: Target, words: string} | null} */
function targetFor(ref, byPlace) {
  const element = elementOf(ref);
  if (!element) return null;
  const none = { role: "", name: "", label: "", text: "", placeholder: "", testId: "", css: "", isWhole: true };
  const [role, name, id] = [roleOf(element), nameOf(element), attributeOf(element, "id")];
  const classes = [...classesOf(element)].map((word) => `.${CSS.escape(word)}`).join("");
  /** @type {Target[]} */
  const ways = [
    { ...none, ...(name && NAMED_BY_CONTENT.has(role) && !OPERABLE.has(role) && role !== "heading" ? {} : { role: name && role, name: role && name }) },
    { ...none, testId: attributeOf(element, "data-testid") ?? "" },
    { ...none, css: id ? `#${CSS.escape(id)}` : "" },
    { ...none, css: matches(element, "[name]") ? `${tagOf(element)}[name="${CSS.escape(attributeOf(element, "name") ?? "")}"]` : "" },
    { ...none, text: role ? "" : tidy(visibleText(element)) },
  ].filter((way) => (way.role || way.testId || way.css || way.text) && (way.name + way.text).length < (byPlace ? 1 : 200));
  const item = closest(parentOf(element), (outer) => ITEMS.has(roleOf(outer)) && nameOf(outer));
  const within = item && nameOf(item).length < 300 ? { ...none, role: roleOf(item), name: nameOf(item) } : undefined;
  const bare = { ...none, css: CSS.escape(tagOf(element)) + classes };
  /** @param {Target} way */
  const isUnique = (way) => ((found) => found.length === 1 && found[0] === element)(bestMatches(way).elements);
  // An item's own text tells its control from the others even after the list has changed.
  const inItem = within && OPERABLE.has(role) && ways.length > 0 && !isUnique(ways[0]) ? [{ ...ways[0], within }] : [];
  const counted = [...ways, bare].map((way) => () => ({ ...way, nth: bestMatches(way).elements.indexOf(element) + 1 }));
  const target = [...inItem, ...ways, bare].find(isUnique) ?? counted.map((count) => count()).find((way) => way.nth > 0) ?? bare;
  return { target, words: describeInContext(element) };
}

// Builds elements and brings the document in line with them. Strings only ever become text nodes.

/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => Element} */
export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => Element} */
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {(element: Element, attributes: Attributes, children: Child[]) => Element} */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) element.setAttribute(name, String(value));
  }
  element.append(...nodes(children));
  return element;
}

/** @type {(child: Child) => Node[]} */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (!child) return [];
  return [typeof child === "string" ? document.createTextNode(child) : child];
}

/**
 * Changes only what differs, so that a refresh keeps the selection, the focus and a click that is under way.
 * An element with an `id` or a `data-key` stays the same element wherever it moves among its siblings.
 * @type {(parent: Element, content: Child) => void}
 */
export function patch(parent, content) {
  /** @type {Map<string, ChildNode[]>} */
  const unused = new Map();
  for (const old of parent.childNodes) unused.get(identity(old))?.push(old) ?? unused.set(identity(old), [old]);
  const kept = nodes(content).map((node) => {
    const old = unused.get(identity(node))?.shift();
    if (!old) return node;
    if (old instanceof Element && node instanceof Element) patchElement(old, node);
    else if (old.nodeValue !== node.nodeValue) old.nodeValue = node.nodeValue;
    return old;
  });
  for (const old of [...unused.values()].flat()) old.remove();
  kept.forEach((node, index) => {
    // Moving the element that has the focus would take the focus from it, so the others move around it.
    const hasFocus = node.contains(document.activeElement);
    while (hasFocus && parent.childNodes[index] !== node) parent.append(parent.childNodes[index]);
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
}

/** @type {(node: Node) => string} */
const identity = (node) =>
  node instanceof Element ? `${node.nodeName} ${node.getAttribute("data-key") ?? node.id}` : node.nodeName;

/** @type {(old: Element, wanted: Element) => void} */
function patchElement(old, wanted) {
  for (const name of old.getAttributeNames()) if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of wanted.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  patch(old, [...wanted.childNodes]);
}

/** A titled section. @type {(id: string, title: Child, ...content: Child[]) => Element} */
export const card = (id, title, ...content) => html("section", { id, class: "card" }, html("h2", {}, title), content);

/** A value over its explanation. @type {(value: Child, detail: Child) => Child} */
export const stacked = (value, detail) => [html("div", {}, value), detail && html("div", { class: "detail" }, detail)];

/** Figures that are unknown are left out. @type {(rows: [string, Child, Child?][]) => Element} */
export function figures(rows) {
  const known = rows.filter(([, value]) => value);
  const items = known.map(([name, value, detail]) =>
    html("div", {}, html("dt", {}, name), html("dd", {}, stacked(value, detail))),
  );
  return html("dl", { class: "figures" }, items);
}

/** A title that starts with `#` heads a column of numbers. @type {(titles: string[], rows: Child[][]) => Element} */
export function table(titles, rows) {
  const look = (/** @type {number} */ column) => ({ class: titles[column].startsWith("#") && "number" });
  const head = titles.map((title, column) => html("th", look(column), title.replace(/^#/, "")));
  const body = rows.map((cells) => html("tr", {}, ...cells.map((cell, column) => html("td", look(column), cell))));
  const whole = html("table", {}, html("thead", {}, html("tr", {}, head)), html("tbody", {}, body));
  return html("div", { class: "scroller" }, whole);
}

/** @type {(state: string, text: string) => Element} */
export const badge = (state, text) => html("span", { class: `badge ${state}` }, text);

/** Text, and a button that copies it. @type {(text: string, label: string) => Element} */
export function snippet(text, label) {
  const button = html("button", { type: "button", "data-action": "copy", "aria-label": label }, "Copy");
  return html("div", { class: "snippet" }, html("pre", { tabindex: 0 }, text), button);
}

/** Stands in for what cannot be shown. @type {(title: string, ...explanation: Child[]) => Element} */
export const placeholder = (title, ...explanation) =>
  html("section", { id: "placeholder", class: "card blank" }, html("h1", {}, title), html("p", {}, explanation));

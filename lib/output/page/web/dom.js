/* Elements. Text only ever becomes a text node, so nothing in the data is read as markup. */

/** @type {<E extends Element>(node: E, attributes: Attributes, children: Child[]) => E} */
const furnish = (node, attributes, children) => {
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
    for (const child of children) if (child) node.append(child);
    return node;
};

/** @type {<K extends keyof Tags>(tag: K, attributes?: Attributes, ...children: Child[]) => Tags[K]} */
export const el = (tag, attributes = {}, ...children) => furnish(document.createElement(tag), attributes, children);

/** @type {(className: string, ...children: Child[]) => HTMLElement} */
export const box = (className, ...children) => el("div", { class: className }, ...children);

/** @type {(...children: Child[]) => HTMLElement} */
export const aside = (...children) => el("p", { class: "aside" }, ...children);

/** @type {(...children: Child[]) => HTMLElement} */
export const bold = (...children) => el("b", {}, ...children);

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => SVGElement} */
export const svg = (tag, attributes = {}, ...children) =>
    furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

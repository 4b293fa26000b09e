/* What pages are put together from: cards, legends, facts and tables. */
import { aside, box, el, svg } from "./dom.js";
import { sentence, showCount } from "./format.js";
import { marker, rectangle } from "./marks.js";

/** @type {(headline: string, ...lede: Child[]) => HTMLElement} */
export const summary = (headline, ...lede) =>
    box("summary", el("h1", {}, headline), el("p", { class: "lede" }, ...lede));

/** @type {(title: string, caption: string, ...children: Child[]) => HTMLElement} */
export const figure = (title, caption, ...children) =>
    el(
        "figure",
        { class: "card", "aria-label": title },
        el("figcaption", {}, el("h3", {}, title), caption && aside(caption)),
        ...children,
    );

/**
 * A picture that cannot be drawn says why.
 * @type {(title: string, reason: string) => HTMLElement}
 */
export const blankFigure = (title, reason) => figure(title, "", box("blank", aside(sentence(reason))));

export const SWATCH = { block: rectangle(1, 2, 13, 12), across: "M0 7H14", upright: "M7 0V14", disc: marker(7, 7) };

/**
 * A key is [words, classes, shape].
 * @type {(...keys: (string[] | false)[]) => HTMLElement}
 */
export const legend = (...keys) =>
    el(
        "ul",
        { class: "legend" },
        ...keys.map(
            key =>
                key &&
                el(
                    "li",
                    {},
                    svg(
                        "svg",
                        { width: 14, height: 14, "aria-hidden": "true" },
                        svg("path", { class: key[1], d: key[2] || SWATCH.block }),
                    ),
                    key[0],
                ),
        ),
    );

/**
 * A badge has a symbol as well as a colour, so that it does not rely on colour.
 * @type {(sign: string, hue: string, words: string) => HTMLElement}
 */
export const badge = (sign, hue, words) =>
    el("span", { class: `badge ${hue}` }, el("i", { "aria-hidden": "true" }, sign), words);

/** @type {(confidence: Confidence) => HTMLElement} */
const confidenceBadge = confidence =>
    confidence === "unsure"
        ? badge("●○○", "orange", confidence)
        : badge(confidence === "sure" ? "●●●" : "●●○", "blue", confidence);

/** @type {(fact: Fact) => HTMLElement} */
const factCard = ({ label, before, value, unknown = value === null, detail, notes = [], confidence }) =>
    box(
        "card",
        el("dt", {}, label, confidence && confidenceBadge(confidence)),
        el("dd", { class: unknown ? "value unknown" : "value" }, before && el("small", {}, before), value ?? "Unknown"),
        detail && el("dd", { class: "detail" }, detail),
        ...notes.map(note => note && el("dd", { class: "aside" }, sentence(note))),
    );

/**
 * A card with more to say is wider, so that all end near the same line.
 * @type {(fact: Fact) => HTMLElement}
 */
const sizedCard = fact => {
    const card = factCard(fact);
    card.style.flexGrow = String(Math.max(1, (card.textContent || "").length - 70));
    return card;
};

/** @type {(...items: (Fact | false)[]) => HTMLElement} */
export const facts = (...items) => el("dl", { class: "facts" }, ...items.map(item => item && sizedCard(item)));

/**
 * A column whose title starts with # holds numbers.
 * @type {(name: string, titles: string[], rows: Child[][]) => HTMLElement}
 */
export const table = (name, titles, rows) => {
    const classes = titles.map(title => (title.startsWith("#") ? "number" : ""));
    const head = titles.map((title, i) => el("th", { scope: "col", class: classes[i] }, title.replace(/^#/, "")));
    const body = rows.map(row => el("tr", {}, ...row.map((cell, i) => el("td", { class: classes[i] }, cell))));
    return el(
        "div",
        { class: "scroll", tabindex: 0, role: "region", "aria-label": name },
        el("table", {}, el("thead", {}, el("tr", {}, ...head)), el("tbody", {}, ...body)),
    );
};

/**
 * A collapsed section whose content is made when it is first opened.
 * @type {(title: string, make: () => Node) => HTMLElement}
 */
export const folded = (title, make) => {
    const node = el("details", {}, el("summary", {}, title));
    node.addEventListener("toggle", () => node.append(make()), { once: true });
    return node;
};

/**
 * A defense SPEC, with line breaks allowed after its punctuation.
 * @type {(spec: string) => HTMLElement}
 */
export const specCode = spec =>
    el("code", {}, ...spec.split(/([:,+])/).flatMap((part, i) => (i % 2 ? [part, el("wbr")] : [part])));

const MAX_ROWS = 1000;

/**
 * @typedef {<T>(name: string, titles: string[], items: T[], row: (item: T, index: number) => Child[]) => HTMLElement}
 *     TableMaker
 */

/** @type {TableMaker} */
export const cappedTable = (name, titles, items, row) =>
    box(
        "",
        table(name, titles, items.slice(0, MAX_ROWS).map(row)),
        items.length > MAX_ROWS && aside(`These are the first ${showCount(MAX_ROWS)} of ${showCount(items.length)}.`),
    );

/**
 * The numbers behind a picture, for readers without a pointer.
 * @type {TableMaker}
 */
export const foldedTable = (name, titles, items, row) =>
    folded(`${name} as a table`, () => cappedTable(name, titles, items, row));

/** @type {(lines: string[]) => HTMLElement} */
export const bullets = lines => el("ul", { class: "aside" }, ...lines.map(line => el("li", {}, line)));

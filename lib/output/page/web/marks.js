/* Shapes on a plot. */
import { svg } from "./dom.js";

export const HUES = ["blue", "orange", "green", "purple", "red", "sky", "yellow"];
/** @type {Record<string, string | undefined>} */
export const ROLE_HUES = {
    data: "blue",
    "parameter-server": "blue",
    shard: "purple",
    tensor: "orange",
    pipeline: "green",
    expert: "red",
};
export const RAMP_STEPS = 8;

/** @type {Map<string, number>} */
const LETTER_WIDTHS = new Map();

/** @type {(letter: string, strong: boolean) => number} */
const measured = (letter, strong) => {
    const pen = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
    pen.font = `${strong ? 550 : 400} 11px ${getComputedStyle(document.body).fontFamily}`;
    return pen.measureText(letter).width;
};

/**
 * In pixels, in the reader's font at the size and weights that charts.css gives a plot's text.
 * @type {(words: string, strong?: boolean) => number}
 */
export const textWidth = (words, strong = false) => {
    let width = 0;
    for (const letter of words) {
        const key = strong ? `!${letter}` : letter,
            own = LETTER_WIDTHS.get(key) ?? measured(letter, strong);
        LETTER_WIDTHS.set(key, own);
        width += own;
    }
    return width;
};

/** @type {(layer: SVGElement, className: string, d: string) => void} */
export const path = (layer, className, d) => {
    if (d) layer.append(svg("path", { class: className, d }));
};

/** @type {(layer: SVGElement, x: number, y: number, words: string, anchor?: string, className?: string) => void} */
export const text = (layer, x, y, words, anchor = "start", className = "") =>
    layer.append(svg("text", { x, y, dy: "0.35em", "text-anchor": anchor, class: className }, words));

/** @type {(value: number) => number} */
const tenths = value => Math.round(10 * value) / 10;

/** @type {(x0: number, y0: number, x1: number, y1: number) => string} */
export const rectangle = (x0, y0, x1, y1) => `M${tenths(x0)} ${tenths(y0)}H${tenths(x1)}V${tenths(y1)}H${tenths(x0)}Z`;

/** @type {(points: number[][]) => string} */
export const polyline = points => points.map(([x, y], i) => `${i ? "L" : "M"}${tenths(x)} ${tenths(y)}`).join("");

/** Shapes tell series apart where colour does not: 0 is a disc, 1 a diamond, 2 a square, 3 and 4 triangles. */
export const marker = (/** @type {number} */ x, /** @type {number} */ y, radius = 4, shape = 0) => {
    if (shape % 5 === 0) return `M${tenths(x - radius)} ${tenths(y)}a${radius} ${radius} 0 1 0 0 -.01Z`;
    const [corners, turn] = [
        [4, 0],
        [4, 0.5],
        [3, 0],
        [3, 0.5],
    ][(shape % 5) - 1];
    return `${polyline(
        Array.from({ length: corners }, (_, i) => {
            const angle = (2 * Math.PI * (i + turn)) / corners;
            return [x + 1.3 * radius * Math.sin(angle), y - 1.3 * radius * Math.cos(angle)];
        }),
    )}Z`;
};

/** The document rounds times to this, and the ends of a view are not rounded. */
const TIME_GRAIN = 1e-7;

/** @type {(span: number[], view: { from: number, to: number }) => boolean} */
export const overlaps = ([from, to], view) => to >= view.from - TIME_GRAIN && from <= view.to + TIME_GRAIN;

/**
 * Bars for items that start with [from, to]. Each bar is at least one pixel wide, and no pixel is painted twice.
 * @type {(items: number[][], x: Scale, top: number, bottom: number) => string}
 */
export const spans = (items, x, top, bottom) => {
    const first = x.at(x.from),
        last = x.at(x.to),
        painted = new Set();
    let d = "";
    for (const [from, to] of items) {
        if (!overlaps([from, to], x)) continue;
        const left = Math.min(last - 1, Math.max(first, x.at(from))),
            right = Math.min(last + 1, x.at(to)),
            pixel = Math.round(left);
        if (right - left <= 1 && painted.has(pixel)) continue;
        painted.add(pixel);
        d += rectangle(left, top, right - left > 3 ? right - 1 : Math.max(right, left + 1), bottom);
    }
    return d;
};

/**
 * Writes words into the part of a bar that is in view, if they fit.
 * @type {(layer: SVGElement, span: number[], x: Scale, y: number, words: string) => void}
 */
export const labelSpan = (layer, [from, to], x, y, words) => {
    const left = x.at(Math.max(from, x.from)),
        right = x.at(Math.min(to, x.to));
    if (right - left > textWidth(words, true) + 4) text(layer, (left + right) / 2, y, words, "middle", "strong");
};

/**
 * The index of the item nearest to a pixel, if it is within three pixels.
 * @type {(items: number[][], x: Scale, pixel: number) => number}
 */
export const spanAt = (items, x, pixel) =>
    nearest(items, ([from, to]) => Math.max(0, x.at(from) - pixel, pixel - x.at(to)), 3);

/**
 * The index of the nearest item, or -1 if none is within reach.
 * @type {<T>(items: T[], distance: (item: T, index: number) => number, reach: number) => number}
 */
export const nearest = (items, distance, reach) => {
    let best = -1,
        least = reach;
    items.forEach((item, i) => {
        const away = distance(item, i);
        if (away < least) [best, least] = [i, away];
    });
    return best;
};

/* Names for the dots of a scatter plot, placed so that none can be taken for another dot's. */
import { path, polyline, text, textWidth } from "./marks.js";

/**
 * @typedef {{ x: number, y: number, rank: number, name: string, brief: string }} NamedDot `brief` is for a tight spot
 * @typedef {number[]} Bounds left, top, right and bottom
 * @typedef {{ bounds: Bounds, line: number[][] }} Place
 */

/** In pixels: dots nearer than OVERLAP cover each other, and a name without a line is CLEAR of all other dots. */
const OVERLAP = 6,
    CLEAR = 18,
    HALF_LINE = 7;
const REACHES = [9, 20, 32, 46, 62, 80, 100];
/** In sixteenths of a turn from the right: level first, then diagonal. */
const BEARINGS = [0, 8, 14, 2, 10, 6, 15, 1, 9, 7, 13, 3, 11, 5, 12, 4];

/**
 * A dot, followed by the dots that overlap it.
 * @type {<D extends NamedDot>(dot: D, dots: D[]) => D[]}
 */
export const pileAt = (dot, dots) => [
    dot,
    ...dots.filter(other => other !== dot && Math.hypot(other.x - dot.x, other.y - dot.y) < OVERLAP),
];

/** @type {(bounds: Bounds, point: number[]) => number} */
const gapTo = ([left, top, right, bottom], [x, y]) =>
    Math.hypot(Math.max(0, left - x, x - right), Math.max(0, top - y, y - bottom));

/**
 * Every place for a name, nearest first, with points along the line that leads to it. The nearest places need no line.
 * @type {(dot: NamedDot, width: number) => Place[]}
 */
const placesRound = ({ x, y }, width) =>
    REACHES.flatMap(reach =>
        BEARINGS.map(bearing => {
            const dx = Math.cos((bearing * Math.PI) / 8),
                dy = Math.sin((bearing * Math.PI) / 8),
                side = Math.abs(dx) < 0.1 ? 0 : Math.sign(dx);
            const left = x + dx * reach + ((side - 1) * width) / 2,
                middle = y + dy * reach + (Math.abs(dy) > 0.5 ? Math.sign(dy) * HALF_LINE : 0);
            const line = Array.from({ length: reach > REACHES[0] ? (reach - 4) / 2 : 0 }, (_, i) => [
                x + dx * (5 + 2 * i),
                y + dy * (5 + 2 * i),
            ]);
            return { bounds: [left, middle - HALF_LINE, left + width, middle + HALF_LINE], line };
        }),
    );

/**
 * @typedef {object} Obstacles
 * @property {Bounds[]} names which neither a name nor its line may touch
 * @property {Bounds[]} strokes which a name must not lie on
 * @property {number[][]} lines the points of the lines that lead to names
 */

/** @type {(a: Bounds, b: Bounds) => boolean} */
const touches = (a, b) => a[0] < b[2] + 4 && a[2] > b[0] - 4 && a[1] < b[3] && a[3] > b[1];

/** @type {(points: number[][], point: number[], reach: number) => boolean} */
const anyNear = (points, [x, y], reach) => points.some(point => Math.hypot(point[0] - x, point[1] - y) <= reach);

/**
 * A name stands beside its dot if no other dot is near, and else at the end of a line that touches nothing else.
 * @type {(frame: Frame, pile: NamedDot[], others: number[][], width: number, taken: Obstacles) => Place | undefined}
 */
const findPlace = (frame, pile, others, width, { names, strokes, lines }) =>
    placesRound(pile[0], width).find(({ bounds, line }) => {
        const [left, top, right, bottom] = bounds;
        return (
            left > frame.left &&
            right < frame.width &&
            top > frame.top - HALF_LINE &&
            bottom < frame.bottom &&
            ![...names, ...strokes].some(other => touches(bounds, other)) &&
            pile.every(({ x, y }) => gapTo(bounds, [x, y]) > 5) &&
            others.every(point => gapTo(bounds, point) > (line.length ? CLEAR / 2 : CLEAR)) &&
            lines.every(point => gapTo(bounds, point) > 2) &&
            line.every(
                point =>
                    names.every(other => gapTo(other, point) > 2) &&
                    !anyNear(others, point, 5) &&
                    !anyNear(lines, point, 2),
            )
        );
    });

/**
 * Dots that cover each other share one name. Higher ranks are placed first. A name that finds no room
 * appears only in the tooltip.
 * @type {(frame: Frame, dots: NamedDot[], names: Bounds[], strokes: Bounds[]) => void}
 */
export const nameDots = (frame, dots, names, strokes) => {
    /** @type {Obstacles} */
    const obstacles = { names: [...names], strokes, lines: [] };
    const named = new Set();
    for (const dot of [...dots].sort((a, b) => b.rank - a.rank)) {
        if (named.has(dot)) continue;
        const pile = pileAt(dot, dots),
            more = pile.filter(other => !named.has(other)).length - 1;
        const others = dots.filter(other => !pile.includes(other)).map(({ x, y }) => [x, y]);
        for (const words of [more ? `${dot.name} and ${more} more` : dot.name, dot.brief]) {
            const place = words && findPlace(frame, pile, others, textWidth(words, dot.rank > 0), obstacles);
            if (!place) continue;
            const { bounds, line } = place;
            obstacles.names.push(bounds);
            obstacles.lines.push(...line);
            for (const other of pile) named.add(other);
            path(frame.front, "thin leader", polyline([...line.slice(0, 1), ...line.slice(-1)]));
            text(frame.front, bounds[0], bounds[1] + HALF_LINE, words, "start", dot.rank ? "halo strong" : "halo");
            break;
        }
    }
};

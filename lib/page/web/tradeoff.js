/* Leakage against each cost, with the Pareto front. */
import { labelledAxis, leftAxis, linear, upward } from "./axes.js";
import { box } from "./dom.js";
import { intervalOf, showBits, showInterval, showShare } from "./format.js";
import { LETTER, marker, nearest, path, rectangle, text } from "./marks.js";
import { SWATCH, figure, legend } from "./parts.js";
import { plot } from "./plot.js";
import { largest } from "./series.js";

/**
 * @typedef {object} Market
 * @property {Priced[]} rows
 * @property {Tradeoff} tradeoff
 * @property {number} priorBits
 * @property {string | null} chosen the defense that is recommended
 * @property {{ slowdown: number | null, bandwidth_overhead: number | null }} budget
 * @typedef {"slowdown" | "bandwidth_overhead"} Cost
 * @typedef {{ index: number, x: number, y: number, rank: number }} Dot
 */

const COST_TITLES = { slowdown: "Slowdown", bandwidth_overhead: "Added bytes" };

/**
 * Costs run from nothing to many times the job, so the scale is even below a tenth and logarithmic above it.
 * @type {(frame: Frame, most: number, title: string) => (share: number | null) => number}
 */
const costAxis = (frame, most, title) => {
    const warp = (/** @type {number | null} */ share) => Math.asinh(Math.max(0, share || 0) / 0.1);
    const x = linear(0, warp(Math.max(0.1, most)), frame.left + 12, frame.right - 14);
    let last = -Infinity;
    const ticks = [0, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 1000, 1e4]
        .map(share => ({ pixel: x.at(warp(share)), words: showShare(share) }))
        .filter(({ pixel }) => pixel <= frame.right && pixel - last > 40 && (last = pixel));
    labelledAxis(frame, ticks, `${title} (% of the undefended job)`);
    return share => x.at(warp(share));
};

/** @type {(spec: string) => string} */
const kindOf = spec => spec.replace(/:[^+]*/g, "");

/**
 * Names go where they cover nothing, the most important first. One that finds no room is left to the tooltip.
 * @type {(frame: Frame, dots: Dot[], rows: Priced[]) => void}
 */
const nameDots = (frame, dots, rows) => {
    const taken = dots.map(({ x, y }) => [x - 4, y - 4, x + 4, y + 4]);
    for (const { x, y, index, rank } of [...dots].sort((a, b) => b.rank - a.rank)) {
        const name = kindOf(rows[index].defense),
            width = LETTER * name.length;
        const spots = [
            [9, 0],
            [5, -13],
            [-5 - width, -13],
            [-9 - width, 0],
            [5, 13],
            [-5 - width, 13],
            [-width / 2, -26],
        ].map(([dx, dy]) => [x + dx, y + dy - 6, x + dx + width, y + dy + 6]);
        const spot = spots.find(
            ([x0, y0, x1, y1]) =>
                x0 > frame.left &&
                x1 < frame.right + 10 &&
                y1 < frame.bottom &&
                !taken.some(other => x0 < other[2] && x1 > other[0] && y0 < other[3] && y1 > other[1]),
        );
        if (!spot || (!rank && spot === spots[spots.length - 1])) continue;
        taken.push(spot);
        text(frame.front, spot[0], spot[1] + 6, name, "start", rank ? "halo strong" : "halo");
    }
};

/** @type {(frame: Frame, y: Scale, bits: number) => void} */
export const drawPrior = (frame, y, bits) => {
    path(frame.back, "thin dashed grey", `M${frame.left} ${y.at(bits)}H${frame.right}`);
    text(frame.back, frame.right, y.at(bits) - 8, "all there is to learn", "end");
};

/** @type {(market: Market, cost: Cost) => HTMLElement} */
const tradeoffPanel = ({ rows, tradeoff, priorBits, chosen, budget }, cost) =>
    plot({
        label: `Bits leaked against ${COST_TITLES[cost].toLowerCase()}`,
        height: 340,
        draw(frame) {
            const { offers } = tradeoff,
                limit = budget[cost];
            const known = rows.map((_, i) => i).filter(i => offers[i].bits !== null && rows[i][cost] !== null);
            const x = costAxis(frame, largest(known.map(i => rows[i][cost] || 0)), COST_TITLES[cost]);
            const y = upward(1.04 * priorBits, { top: frame.top, bottom: frame.bottom - 10 }),
                level = (/** @type {number | null} */ bits) => y.at(bits || 0);
            leftAxis(frame, y, "Leaked", [["bits", 1]]);
            drawPrior(frame, y, priorBits);
            if (limit !== null)
                path(
                    frame.body,
                    "haze grey",
                    rectangle(x(limit), level(priorBits), Math.max(x(limit), frame.right), frame.bottom),
                );
            const stairs = tradeoff[cost].map(
                (i, n) => `${n ? "H" : "M"}${x(rows[i][cost])}${n ? "V" : " "}${level(offers[i].bits)}`,
            );
            if (stairs.length) path(frame.body, "line blue", `${stairs.join("")}H${frame.right}`);
            const dots = known
                .map(index => ({
                    index,
                    x: x(rows[index][cost]),
                    y: level(offers[index].bits),
                    rank: rows[index].defense === chosen ? 2 : Number(offers[index].on_front),
                }))
                .sort((a, b) => a.rank - b.rank);
            for (const dot of dots) {
                const row = rows[dot.index],
                    offer = offers[dot.index],
                    hue = ["grey", "blue", "orange"][dot.rank];
                const sideways = cost === "slowdown" ? `M${x(row.slowdown_low)} ${dot.y}H${x(row.slowdown_high)}` : "";
                path(
                    frame.body,
                    `whisker ${hue}`,
                    `M${dot.x} ${level(offer.bits_low)}V${level(offer.bits_high)}${sideways}`,
                );
                path(
                    frame.front,
                    `${dot.rank ? "dot" : "hollow"} ${hue}`,
                    marker(dot.x, dot.y, 3.5 + 1.25 * dot.rank, dot.rank >> 1),
                );
            }
            nameDots(frame, dots, rows);
            return (px, py) => {
                const dot = dots[nearest(dots, other => Math.hypot(other.x - px, other.y - py), 24)];
                return dot
                    ? [
                          rows[dot.index].defense,
                          `${showInterval(showBits, intervalOf(offers[dot.index], "bits"))} bits`,
                          `${showInterval(showShare, intervalOf(rows[dot.index], "slowdown"))} slowdown`,
                          `${showShare(rows[dot.index].bandwidth_overhead)} added bytes`,
                      ]
                    : null;
            };
        },
    }).node;

/** @type {(market: Market, caption: string) => HTMLElement} */
export const tradeoffFigure = (market, caption) =>
    figure(
        "Leakage against cost",
        `${caption} Lower left is better. No other defense clearly beats one on the Pareto front ` +
            "in bits and both costs; a saving counts as no cost.",
        legend(
            ["on the Pareto front", "dot blue", marker(7, 7, 5)],
            ["off it", "hollow grey", SWATCH.disc],
            market.chosen !== null && ["recommended", "dot orange", marker(7, 7, 5, 1)],
            ["interval", "whisker grey", SWATCH.upright],
            Object.values(market.budget).some(limit => limit !== null) && ["over the budget", "tint grey"],
        ),
        box("pair", tradeoffPanel(market, "slowdown"), tradeoffPanel(market, "bandwidth_overhead")),
    );

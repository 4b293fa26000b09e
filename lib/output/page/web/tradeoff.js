/* Leakage against each cost, with the Pareto front. */
import { labelledAxis, leftAxis, linear, upward } from "./axes.js";
import { box } from "./dom.js";
import { capitalized, intervalOf, listed, showAchieved, showInterval, showShare } from "./format.js";
import { nameDots, pileAt } from "./labels.js";
import { marker, nearest, path, polyline, rectangle, text, textWidth } from "./marks.js";
import { SWATCH, figure, foldedTable, legend, specCode } from "./parts.js";
import { plot } from "./plot.js";
import { largest } from "./series.js";

/**
 * @typedef {object} Market
 * @property {Priced[]} rows
 * @property {Tradeoff} tradeoff
 * @property {number} priorBits
 * @property {string} bitsWords what the bits are of
 * @property {string | null} chosen the defense that is recommended
 * @property {{ slowdown: number | null, bandwidth_overhead: number | null }} budget
 * @typedef {"slowdown" | "bandwidth_overhead"} Cost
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
        .filter(({ pixel }) => pixel <= frame.right && pixel - last > 46 && (last = pixel));
    labelledAxis(frame, ticks, `${title} (% of the undefended job)`);
    return share => x.at(warp(share));
};

/** @type {(spec: string) => string} */
const kindOf = spec => spec.replace(/:[^+]*/g, "");

/**
 * A defense goes by its kind. Several of one kind add the values in which they differ.
 * @type {(specs: string[]) => string[]}
 */
const dotNames = specs => {
    const settings = (/** @type {string} */ spec) => spec.match(/[^:,+]*=[^,+]*/g) || [];
    const names = specs.map(spec => {
        const rivals = specs.filter(other => kindOf(other) === kindOf(spec));
        const own = settings(spec).filter(setting => !rivals.every(other => settings(other).includes(setting)));
        return [kindOf(spec), ...own.map(setting => setting.split("=")[1])].join(" ");
    });
    return names.map((name, i) => (names.indexOf(name) === names.lastIndexOf(name) ? name : specs[i]));
};

/**
 * Gives the bounds of its words.
 * @type {(frame: Frame, y: Scale, bits: number) => number[]}
 */
export const drawPrior = (frame, y, bits) => {
    const words = "all there is to learn",
        level = y.at(bits);
    path(frame.back, "thin dashed grey", `M${frame.left} ${level}H${frame.right}`);
    text(frame.back, frame.right, level - 8, words, "end");
    return [frame.right - textWidth(words), level - 15, frame.right, level - 1];
};

/** @type {(row: Priced, cost: Cost) => string} */
export const showCost = (row, cost) => showInterval(showShare, intervalOf(row, cost));

/** @type {(market: Market, cost: Cost) => HTMLElement} */
const tradeoffPanel = ({ rows, tradeoff, priorBits, bitsWords, chosen, budget }, cost) =>
    plot({
        label: `Bits leaked against ${COST_TITLES[cost].toLowerCase()}`,
        height: 340,
        draw(frame) {
            const { offers } = tradeoff,
                limit = budget[cost];
            const known = rows.map((_, i) => i).filter(i => offers[i].bits !== null && rows[i][cost] !== null);
            const most = largest(known.map(i => intervalOf(rows[i], cost).high || 0)),
                x = costAxis(frame, most, COST_TITLES[cost]);
            const y = upward(1.04 * priorBits, { top: frame.top, bottom: frame.bottom - 10 }),
                level = (/** @type {number | null} */ bits) => y.at(bits || 0);
            leftAxis(frame, y, "Leaked", [["bits", 1]]);
            const priorWords = drawPrior(frame, y, priorBits),
                names = dotNames(rows.map(row => row.defense));
            if (limit !== null)
                path(
                    frame.body,
                    "haze grey",
                    rectangle(x(limit), level(priorBits), Math.max(x(limit), frame.right), frame.bottom),
                );
            const corners = tradeoff[cost].flatMap((i, n, front) => [
                [x(rows[i][cost]), level(offers[i].bits)],
                [n + 1 < front.length ? x(rows[front[n + 1]][cost]) : frame.right, level(offers[i].bits)],
            ]);
            path(frame.body, "line blue", polyline(corners));
            const dots = known
                .map(index => ({
                    index,
                    name: names[index],
                    brief: rows[index].defense === chosen ? "recommended" : "",
                    x: x(rows[index][cost]),
                    y: level(offers[index].bits),
                    rank: rows[index].defense === chosen ? 2 : Number(offers[index].on_front),
                }))
                .sort((a, b) => a.rank - b.rank);
            for (const dot of dots) {
                const { low, high } = intervalOf(rows[dot.index], cost),
                    offer = offers[dot.index],
                    hue = ["grey", "blue", "orange"][dot.rank];
                path(
                    frame.body,
                    `whisker ${hue}`,
                    `M${dot.x} ${level(offer.bits_low)}V${level(offer.bits_high)}M${x(low)} ${dot.y}H${x(high)}`,
                );
                path(
                    frame.front,
                    `${dot.rank ? "dot" : "hollow"} ${hue}`,
                    marker(dot.x, dot.y, 3.5 + 1.25 * dot.rank, dot.rank >> 1),
                );
            }
            const stairs = corners.slice(1).map((corner, n) => [...corners[n], ...corner]);
            nameDots(frame, dots, [priorWords], stairs);
            return (px, py) => {
                const topFirst = [...dots].reverse();
                const dot = topFirst[nearest(topFirst, other => Math.hypot(other.x - px, other.y - py), 24)];
                if (!dot) return null;
                const row = rows[dot.index],
                    under = pileAt(dot, topFirst).slice(1);
                return [
                    row.defense,
                    `${showAchieved(intervalOf(offers[dot.index], "bits"))} ${bitsWords}`,
                    `${showCost(row, "slowdown")} slowdown`,
                    `${showCost(row, "bandwidth_overhead")} added bytes`,
                    under.length > 0 && `Also here: ${listed(under.map(other => rows[other.index].defense))}`,
                ];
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
        foldedTable(
            "These points",
            ["Defense", `#${capitalized(market.bitsWords)}`, "#Slowdown", "#Added bytes", "Pareto front"],
            market.rows,
            (row, i) => [
                specCode(row.defense),
                showAchieved(intervalOf(market.tradeoff.offers[i], "bits")),
                showCost(row, "slowdown"),
                showCost(row, "bandwidth_overhead"),
                market.tradeoff.offers[i].on_front ? "on it" : "off it",
            ],
        ),
    );

/* The page of `leakage`. */
import { barPlot } from "./bars.js";
import { menu } from "./choosers.js";
import { curveLegend, curvePlot, curveTable } from "./curves.js";
import { aside, bold, box } from "./dom.js";
import {
    counted,
    intervalOf,
    listed,
    showBits,
    showCount,
    showRange,
    showSeconds,
    showShare,
} from "./format.js";
import { blankFigure, facts, figure, specCode, summary, table } from "./parts.js";
import { replayFigure } from "./replay.js";
import { observerSight, withRange } from "./score.js";
import { showCost, tradeoffFigure } from "./tradeoff.js";

const SIGNIFICANT = 0.05;
const NO_CAP = "Upright lines are the 95% intervals of these attackers: a better one may learn more.";

/** @type {(leak: Leak) => boolean} */
const beatsChance = leak => leak.p_value !== null && leak.p_value < SIGNIFICANT;

/** @type {(leak: Leak) => string} */
const showP = leak => (leak.p_value === null ? "not tested" : leak.p_value.toPrecision(2));

/**
 * The top of an attacker's interval would read as a cap, so the page gives only its floor.
 * @type {(show: (value: number | null) => string, low: number | null) => string}
 */
const atLeast = (show, low) => `at least ${show(low)}`;

/** @type {(study: Leakage) => string} */
const observerWords = ({ observer, interval_s: interval, window_s: window }) => {
    if (observer === "features") return "has the features of the table";
    const sight =
        observer === "cotenant"
            ? `shares a simulated link and times its own burst every ${showSeconds(interval)}`
            : observerSight(interval);
    return `${sight} for ${window ? showSeconds(window) : "a whole run"}`;
};

/** @type {(study: Leakage, open: Leak, best: Leak | undefined) => Child[]} */
const leakFindings = (study, open, best) => {
    const under = open.defense === "none" || study.observer === "features" ? "" : ` under ${open.defense}`;
    const headline = beatsChance(open)
        ? `An observer learns about ${showBits(open.bits)} of the ${showBits(study.prior_bits)} bits ` +
          `in “${study.secret}”${under}`
        : `No leak of “${study.secret}” could be told from chance${under}`;
    const defended = best
        ? [
              " Least gets through ",
              bold(best.defense),
              `: ${showBits(best.bits)} bits to these attackers (${atLeast(showBits, best.bits_low)}), for ` +
                  `${showCost(best, "slowdown")} in step time and ` +
                  `${showCost(best, "bandwidth_overhead")} in added bytes.`,
          ]
        : [];
    return [
        summary(
            headline,
            `An observer that ${observerWords(study)} guesses right in `,
            bold(`${showShare(open.accuracy)} of runs`),
            `, against ${showShare(study.chance)} by chance.`,
            ...defended,
        ),
        facts(
            {
                label: "The secret",
                value: `${showBits(study.prior_bits)} bits`,
                detail: `${counted(study.value_count, "value")} in ${counted(study.runs, "run")}`,
                notes: [
                    `Values: ${listed(
                        study.values.map(({ value, runs }) => `${value} (${showCount(runs)})`),
                        study.value_count,
                    )}`,
                    study.training_runs !== null &&
                        `The attackers trained on ${showCount(study.training_runs)} other runs`,
                ],
            },
            {
                label: `Leaked${under}`,
                value: `${showBits(open.bits)} bits`,
                detail: `${atLeast(showBits, open.bits_low)}; p = ${showP(open)}`,
                notes: ["A lower bound: a better attacker, or more runs, may find more"],
            },
            under !== "" &&
                open.bandwidth_overhead !== null && {
                    label: "Added bytes",
                    value: showShare(open.bandwidth_overhead),
                    detail: showRange(showShare, open.bandwidth_overhead_low, open.bandwidth_overhead_high),
                    notes: [`In the median run, and over all. The slowdown is ${showCost(open, "slowdown")}`],
                },
            {
                label: "Guessed right",
                value: showShare(open.accuracy),
                detail: atLeast(showShare, open.accuracy_low),
                notes: ["On runs that the attackers had not seen"],
            },
            open.recall !== null && {
                label: "Recall",
                value: showShare(open.recall),
                detail: atLeast(showShare, open.recall_low),
                notes: [
                    open.precision === null
                        ? "The attackers raised no alarm"
                        : `At a precision of ${showShare(open.precision)} (${atLeast(showShare, open.precision_low)})`,
                ],
            },
            open.relative_error !== null && {
                label: "Relative error",
                value: showShare(open.relative_error),
                detail: `at most ${showShare(open.relative_error_high)}`,
                notes: [`In the median run. Without the traffic it is ${showShare(open.blind_relative_error)}`],
            },
        ),
    ];
};

/** @type {(study: Leakage, part: "windows" | "observers", ...words: string[]) => HTMLElement} */
const settingsFigure = ({ results, prior_bits: prior }, part, title, axis, caption) => {
    const settings = results[0][part].map(({ name }) =>
        name.replace(/^(counters|cotenant) /, "").replace(/^run$/, "whole run"),
    );
    if (!settings.length) return blankFigure(title, "It was not measured; leave out --brief");
    const curves = results.map(leak => ({
        name: leak.defense,
        points: leak[part].map(point => intervalOf(point, "bits")),
    }));
    return figure(
        title,
        caption,
        curveLegend(results.map(leak => leak.defense)),
        curvePlot({ x: axis, y: "Leaked" }, settings, curves, prior),
        curveTable("These bits", settings, curves),
    );
};

/** @type {(study: Leakage) => HTMLElement} */
const breakdownFigure = ({ results, prior_bits: prior }) => {
    const stage = box("pair");
    const choose = (/** @type {number} */ index) =>
        stage.replaceChildren(
            ...Object.entries({
                "By kind of feature": results[index].features,
                "By attacker": results[index].attackers,
            })
                .filter(([, parts]) => parts.length)
                .map(([title, parts]) =>
                    box(
                        "",
                        aside(title),
                        barPlot(
                            title,
                            parts.map(part => ({ name: part.name, ...intervalOf(part, "bits") })),
                            prior,
                        ),
                    ),
                ),
        );
    choose(0);
    return figure(
        "What gives it away",
        "What each learns alone. A line runs down to the low end of the 95% interval.",
        results.length > 1 &&
            menu(
                "Defense",
                results.map(leak => leak.defense),
                0,
                choose,
            ),
        stage,
    );
};

/** @type {(show: (value: number | null) => string, estimate: Interval) => Child} */
const estimateCell = (show, { value, low, high }) =>
    value === null ? "–" : withRange(show(value), showRange(show, low, high));

/** @type {[string, "relative_error" | "precision" | "recall"][]} */
const FURTHER_COLUMNS = [
    ["#Relative error", "relative_error"],
    ["#Precision", "precision"],
    ["#Recall", "recall"],
];

/** @type {(results: Leak[]) => typeof FURTHER_COLUMNS} */
const furtherColumns = results => FURTHER_COLUMNS.filter(([, name]) => results.some(leak => leak[name] !== null));

/** @type {(study: Leakage) => HTMLElement} */
const resultsFigure = ({ results, prior_bits: prior }) =>
    figure(
        "Leakage under each defense",
        "Lower bounds: none is a cap. A cost is that of the median run, over the range of all runs.",
        barPlot(
            "Bits leaked",
            results.map(leak => ({ name: leak.defense, ...intervalOf(leak, "bits") })),
            prior,
        ),
        table(
            "Results",
            ["Defense", "#Bits", "#Guessed right", "#Leak removed", "#Slowdown", "#Added bytes", "#p"].concat(
                furtherColumns(results).map(([title]) => title),
            ),
            results.map(leak => [
                specCode(leak.defense),
                withRange(showBits(leak.bits), atLeast(showBits, leak.bits_low)),
                withRange(showShare(leak.accuracy), atLeast(showShare, leak.accuracy_low)),
                estimateCell(showShare, intervalOf(leak, "removed")),
                estimateCell(showShare, intervalOf(leak, "slowdown")),
                estimateCell(showShare, intervalOf(leak, "bandwidth_overhead")),
                withRange(showP(leak), beatsChance(leak) ? "" : "not told from chance"),
                ...furtherColumns(results).map(([, name]) => estimateCell(showShare, intervalOf(leak, name))),
            ]),
        ),
    );

/** @type {(page: LeakagePage) => Child[]} */
export const leakagePage = ({ leakage: study, tradeoff, replays, sample }) => {
    const { results } = study,
        open = results.find(leak => leak.defense === "none") || results[0];
    const best = results.filter(leak => leak !== open).sort((a, b) => (a.bits || 0) - (b.bits || 0))[0];
    if (!tradeoff || !replays) return [...leakFindings(study, open, undefined), breakdownFigure(study)];
    const market = {
        rows: results,
        tradeoff,
        priorBits: study.prior_bits,
        bitsWords: "bits",
        chosen: null,
        budget: { slowdown: null, bandwidth_overhead: null },
    };
    return [
        ...leakFindings(study, open, best),
        results.length > 1
            ? tradeoffFigure(market, "A cost is that of the median run, and its line spans all runs.")
            : blankFigure("Leakage against cost", "There is nothing to compare; give --defense more than once"),
        box(
            "pair",
            settingsFigure(
                study,
                "windows",
                "Leakage against time watched",
                "Time watched",
                `One window from the middle of a run. ${NO_CAP}`,
            ),
            settingsFigure(
                study,
                "observers",
                "Leakage against the observer",
                study.observer === "cotenant" ? "Time between its bursts" : "Interval of its byte counters",
                `From coarse readings to every packet. ${NO_CAP}`,
            ),
        ),
        replayFigure(
            replays,
            results,
            (best || open).defense,
            `The first run, ${sample}, as it was captured and as it is replayed under a defense.`,
        ),
        results.length > 1 && resultsFigure(study),
        breakdownFigure(study),
    ];
};

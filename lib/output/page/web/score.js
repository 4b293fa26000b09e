/* The page of `score`. */
import { curveLegend, curvePlot, curveTable } from "./curves.js";
import { aside, bold, box, el } from "./dom.js";
import {
    capitalized,
    counted,
    intervalOf,
    listed,
    sentence,
    showAchieved,
    showBits,
    showBytes,
    showRange,
    showSeconds,
    showShare,
} from "./format.js";
import { badge, bullets, facts, figure, folded, specCode, summary, table } from "./parts.js";
import { replayFigure } from "./replay.js";
import { tradeoffFigure } from "./tradeoff.js";

/** @type {Record<string, string[]>} */
const VERDICTS = { recovered: ["●", "red"], blurred: ["◐", "orange"], hidden: ["○", "blue"] };
/** @type {["period" | "size" | "parallelism" | "phases", string][]} */
const SECRETS = [
    ["period", "the step time"],
    ["size", "the model's size"],
    ["parallelism", "the parallelism"],
    ["phases", "the phases"],
];
/** @typedef {"size_bits" | "step_time_bits"} SecretBits */
const VERDICT_COLUMNS = ["Step time", "Size", "Parallelism", "Phases"];
const PRICE_COLUMNS = ["#Slowdown", "#Added bytes", "In plain sight"];
const NOTHING_EXPOSED = "nothing found";
const NOT_SHOWN = "the undefended traffic does not show it either";

/** @type {(row: ScoreRow) => string} */
const verdictWords = row =>
    [
        ["hidden", "hides"],
        ["blurred", "blurs"],
        ["recovered", "does not hide"],
    ]
        .map(([verdict, verb]) => {
            const secrets = SECRETS.filter(([key]) => row[key] === verdict).map(([, words]) => words);
            return secrets.length ? `It ${verb} ${listed(secrets)}. ` : "";
        })
        .join("");

/** @type {(row: ScoreRow) => string[]} */
const exposedWords = row => (row.exposed || []).map(name => name.replace(/-/g, " "));

/**
 * Of a deployed defense, start and stop are judged only where its capture shows the job's own steps.
 * @type {(row: ScoreRow, deployed: boolean) => Fact}
 */
const exposedFact = (row, deployed) => ({
    label: "Left in plain sight",
    value: row.exposed && capitalized(listed(exposedWords(row)) || NOTHING_EXPOSED),
    notes: [
        deployed && row.period !== "recovered"
            ? "Peers and checkpoints were looked for. Start and stop could not be judged"
            : "Peers, start and stop, and checkpoints were looked for",
    ],
});

/** @type {(row: ScoreRow) => Child[]} */
const priceWords = row =>
    row.slowdown === null
        ? [`Its cost is unknown: ${row.slowdown_reason}.`]
        : [
              "It costs ",
              bold(`${showShare(row.slowdown)} in step time`),
              " and ",
              bold(`${showShare(row.bandwidth_overhead)} in added bytes`),
              ".",
          ];

/** @type {(row: ScoreRow, deployed: boolean) => Fact[]} */
const priceFacts = (row, deployed) => [
    {
        label: "Slowdown",
        value: row.slowdown === null ? null : showShare(row.slowdown),
        notes: [row.slowdown_reason],
        detail:
            row.slowdown === null
                ? ""
                : showRange(showShare, row.slowdown_low, row.slowdown_high) +
                  `; ${showShare(row.bandwidth_overhead)} added bytes`,
    },
    exposedFact(row, deployed),
];

/** @type {(label: string, row: ScoreRow, name: SecretBits, prior: Prior, window: number) => Fact} */
const bitsFact = (label, row, name, prior, window) => {
    const { value, low } = intervalOf(row.window, name);
    return value === null
        ? { label, value, notes: [row.window.size_bits_reason] }
        : {
              label,
              value: `${showBits(value)} of ${showBits(prior.bits)} bits`,
              detail: `at least ${showBits(low)}, in ${showSeconds(window)}`,
              notes: [`Over a run of ${counted(prior.run_steps, "step")}, ${showAchieved(intervalOf(row.run, name))}`],
          };
};

/** @type {(bits: number) => string} */
const showCap = bits => showBits(Math.ceil(100 * bits) / 100);

/** @type {(row: ScoreRow) => Fact} */
const capFact = ({ cap, cap_reason: reason }) => ({
    label: "Proven cap",
    value: cap && `${showCap(cap.window_bits)} bits`,
    detail: cap ? "in a window, for any attacker" : "",
    notes: [
        cap ? `Over a run of up to ${showSeconds(cap.longest_run_s)}, ${showCap(cap.run_bits)}` : reason,
        ...(cap?.undefended_bytes ? [`${showBytes(cap.undefended_bytes)} stays undefended, and can tell more`] : []),
    ],
});

/** @type {(row: ScoreRow) => string} */
const meansWords = ({deploy : {tcp, rdma}}) =>
    `${tcp.join("+")} for TCP, ${rdma.length ? rdma.join("+") : "nothing"} for RDMA`;

/** @type {(row: ScoreRow) => Child} */
const deployNote = row => row.deployable_reason
                              ? aside(`fabtap cannot deploy it (${row.deployable_reason}).`)
                              : aside(`It is deployed with ${meansWords(row)}, and fabtap deploy prints how.`);

/** @type {(score: Score) => string} */
const jobLine = ({ job }) =>
    `The job runs on ${counted(job.host_count, "host")} ` +
    `and sends ${showBytes(job.step_wire_bytes)} every ${showSeconds(job.period_s)}. `;

/**
 * Why the recommended defense has other bits above than in the pictures and the scoreboard.
 * @type {(score: Score, prior: Prior) => Child}
 */
const secondMeasurement = ({ results, recommended, recommended_window_s: window = 0 }, prior) => {
    const first = results.find(row => row.defense === recommended?.defense);
    if (!first) return null;
    const bits = (/** @type {ScoreBits} */ { size_bits: size, step_time_bits: time }) =>
        `${showBits(size)} bits of size and ${showBits(time)} of step time`;
    return aside(
        bold("These bits are a second measurement, and the one to go by. "),
        "The winner of many noisy measurements looks better than it is, so it was measured again on fresh runs",
        window > prior.window_s && `, and for ${showSeconds(window)}, as noise averages out in a longer watch`,
        `. The pictures compare all defenses by the first, which gave ${bits(first.window)} in ` +
            `${showSeconds(prior.window_s)}, and ${bits(first.run)} over the whole run.`,
    );
};

/** @type {(score: Score, prior: Prior) => Child[]} */
const scoreFindings = (score, prior) => {
    const { recommended, budget, results } = score,
        row = recommended || results[0];
    const window = score.recommended_window_s || prior.window_s,
        hasBudget = Object.values(budget).some(limit => limit !== null);
    const leaks = [
        bitsFact(recommended ? "Size still leaks" : "Undefended, size leaks", row, "size_bits", prior, window),
        bitsFact(
            recommended ? "Step time still leaks" : "Undefended, step time leaks",
            row,
            "step_time_bits",
            prior,
            window,
        ),
    ];
    if (recommended) {
        const risky = budget.max_slowdown !== null && (row.slowdown_high || 0) > budget.max_slowdown;
        const cautions = [
            ...(risky ? ["the top of the range of slowdown is over the budget"] : []),
            ...row.notes.filter(note => !results[0].notes.includes(note)),
        ];
        return [
            summary(
                `Within the budget, use ${row.defense}`,
                jobLine(score),
                verdictWords(row).replace("It", "In a short watch, the defense"),
                ...priceWords(row),
                ),
            facts(...leaks, capFact(row), ...priceFacts(row, false)),
            secondMeasurement(score, prior),
            deployNote(row),
            ...cautions.map(note => el("p", {class : "notice"}, sentence(note))),
        ];
    }
    const front = results
        .slice(1)
        .filter(other => other.pareto)
        .map(other => other.defense);
    const best = front.length
        ? [
              `Worth weighing, as nothing beats ${front.length > 1 ? "them" : "it"} in leakage and cost together: `,
              bold(listed(front)),
              ". ",
          ]
        : ["None of the defenses leaks measurably less than no defense. "];
    return [
        hasBudget
            ? summary(
                  "No defense within the budget helps",
                  jobLine(score),
                  `${sentence(score.recommended_reason || "")} `,
                  ...best,
              )
            : summary(
                  `${front.length} of ${counted(results.length - 1, "defense")} ` +
                      `${front.length === 1 ? "is" : "are"} on the Pareto front`,
                  jobLine(score),
                  ...best,
                  "For a recommendation, give --max-slowdown or --max-overhead.",
              ),
        facts(...leaks),
    ];
};

/** @type {(score: Score, prior: Prior, watches: Watches) => HTMLElement} */
const watchedFigure = ({ results }, prior, { rows: indexes, windows }) => {
    const rows = indexes.map(index => results[index]);
    const settings = [...windows.map(watch => showSeconds(watch.window_s)), "whole run"];
    /** @type {(name: SecretBits) => Curve[]} */
    const curves = name =>
        rows.map((row, i) => ({
            name: row.defense,
            points: [...windows.map(({ bits }) => bits[i]), row.run]
                .map(bits => intervalOf(bits, name))
                .map(point => ({ ...point, high: point.value })),
        }));
    /** @type {(name: SecretBits, y: string) => HTMLElement} */
    const panel = (name, y) => curvePlot({ x: "Time watched", y }, settings, curves(name), prior.bits);
    return figure(
        "Leakage against time watched",
        `The whole run has ${counted(prior.run_steps, "step")}, and its observer knows that. ` +
            "Upright lines go down to the floor of the 95% interval. A better attacker may find more.",
        curveLegend(rows.map(row => row.defense)),
        box("pair", panel("size_bits", "Leaked of the size"), panel("step_time_bits", "Leaked of the step time")),
        curveTable("Bits of size", settings, curves("size_bits")),
        curveTable("Bits of step time", settings, curves("step_time_bits")),
    );
};

/** @type {(value: string, range: string) => HTMLElement} */
export const withRange = (value, range) => el("span", {}, value, el("small", {}, range));

/** @type {(row: ScoreRow) => Child[]} */
const verdictBadges = row =>
    SECRETS.map(([key]) => {
        const verdict = row[key];
        return verdict ? badge(VERDICTS[verdict][0], VERDICTS[verdict][1], verdict) : "–";
    });

/** @type {(row: ScoreRow) => Child[]} */
const priceCells = row => [
    row.slowdown === null
        ? "–"
        : withRange(showShare(row.slowdown), showRange(showShare, row.slowdown_low, row.slowdown_high)),
    row.slowdown === null ? "–" : showShare(row.bandwidth_overhead),
    row.exposed ? exposedWords(row).join(", ") || NOTHING_EXPOSED : "–",
];

/** @type {(row: ScoreRow, measurement: string | false) => Child[]} */
const boardRow = (row, measurement) => {
    const remarks = [
        measurement,
        row.pareto && "on the Pareto front",
        !row.within_budget && !row.failure && "over the budget",
        row.carried === false && "needs faster links",
        row.deploy.tcp.length > 0 && meansWords(row),
        row.deployable_reason && (row.deploy.tcp.length ? row.deployable_reason : "only simulated"),
        row.failure && `not scored: ${row.failure}`,
        !row.failure && row.window.size_bits_reason,
    ];
    const bits = [intervalOf(row.window, "size_bits"), intervalOf(row.window, "step_time_bits")].map(
        ({ value, low }) => (value === null ? "–" : withRange(showBits(value), `at least ${showBits(low)}`)),
    );
    return [
        el(
            "span",
            {},
            row.pareto ? bold(specCode(row.defense)) : specCode(row.defense),
            el("small", {}, remarks.filter(Boolean).join(", ")),
        ),
        ...verdictBadges(row),
        ...bits,
        ...priceCells(row),
    ];
};

/** @type {(interval: number | null) => string} */
export const observerSight = interval =>
    interval ? `reads byte counters every ${showSeconds(interval)}` : "sees packet sizes and times";

/** @type {(score: Score, prior: Prior) => HTMLElement} */
const boardFigure = ({ results, recommended, recommended_window_s: window = 0 }, prior) => {
    const observer = observerSight(prior.interval_s);
    const notes = results.flatMap((row, i) =>
        row.notes
            .filter(note => !i || !results[0].notes.includes(note))
            .map(note => (i ? `${row.defense}: ${note}` : sentence(note))),
    );
    return figure(
        "Scoreboard",
        `The observer ${observer} for ${showSeconds(prior.window_s)}. It must tell which of ${prior.factors.length} ` +
            "multiples of this job's size and step time it sees, " +
            `and was trained and tested on ${counted(prior.runs, "run")}.`,
        table(
            "Scoreboard",
            ["Defense", ...VERDICT_COLUMNS, "#Bits of size", "#Bits of time", ...PRICE_COLUMNS],
            results.flatMap(row =>
                row.defense === recommended?.defense
                    ? [
                          boardRow(row, "recommended, as first measured"),
                          boardRow(recommended, `measured again on fresh runs for ${showSeconds(window)}`),
                      ]
                    : [boardRow(row, false)],
            ),
        ),
        aside(
            "Bits are lower bounds, and hidden means from the attackers that were tried. " +
                `A dash in a scored row: ${NOT_SHOWN}. ` +
                "Peers, start and stop, and checkpoints were looked for in plain sight. " +
                "RDMA bypasses a host's shaper, and a gateway hides only the traffic between sites.",
        ),
        notes.length > 0 && folded("What the replays assume", () => bullets(notes)),
    );
};

const NO_BITS =
    "Hidden means that every attacker that was tried failed. " +
    "One capture gives no bits: for those, record labelled runs and use fabtap leakage.";

/** @type {(page: ScorePage) => Child[]} */
const deploymentsPage = ({ score, replays }) => {
    const { results } = score,
        hiders = results.filter(row => row.period === "hidden" && row.size === "hidden").length;
    return [
        summary(
            `${hiders} of ${results.length} deployed defenses ` +
                `${hiders === 1 ? "hides" : "hide"} the step time and size`,
            jobLine(score),
        ),
        figure(
            "Verdicts",
            "One for each defended capture.",
            table(
                "Verdicts",
                ["Capture", ...VERDICT_COLUMNS, ...PRICE_COLUMNS],
                results.map(row => [row.capture || row.defense, ...verdictBadges(row), ...priceCells(row)]),
            ),
        ),
        replayFigure(
            replays,
            results.map(row => ({ defense: row.capture || row.defense })),
            undefined,
            "The job and one defended capture, each from its own start.",
        ),
        aside(NO_BITS),
    ];
};

/** @type {(page: ScorePage) => Child[]} */
const deployedPage = ({ score, replays }) => {
    const row = score.results[0],
        hidden = SECRETS.filter(([key]) => row[key] === "hidden").length;
    return [
        summary(
            `The deployed defense hides ${hidden} of ${SECRETS.filter(([key]) => row[key]).length} ` +
                "things that the job gave away",
            jobLine(score),
            verdictWords(row).replace("It", "The defense"),
            ...priceWords(row),
        ),
        facts(
            ...SECRETS.map(([key, words]) => {
                const verdict = row[key];
                return {
                    label: capitalized(words),
                    value: verdict && capitalized(verdict),
                    notes: [!verdict && NOT_SHOWN],
                };
            }),
            ...priceFacts(row, true),
        ),
        replayFigure(replays, score.results, undefined, "The two captures, each from its own start."),
        aside(NO_BITS),
    ];
};

/** @type {(page: ScorePage) => Child[]} */
export const scorePage = page => {
    const { score, tradeoff, watches, replays } = page,
        { prior, results, recommended, budget } = score;
    if (!prior || !tradeoff || !watches) return results.length > 1 ? deploymentsPage(page) : deployedPage(page);
    const shown = recommended || results.slice(1).find(row => row.pareto) || results[0];
    return [
        ...scoreFindings(score, prior),
        ...score.alternatives.map(({ advice }) => el("p", { class: "notice" }, `Alternative: ${advice}.`)),
        score.polling && aside(sentence(score.polling.answer)),
        tradeoffFigure(
            {
                rows: results,
                tradeoff,
                priorBits: 2 * prior.bits,
                bitsWords: "bits of size and step time together",
                chosen: recommended && recommended.defense,
                budget: { slowdown: budget.max_slowdown, bandwidth_overhead: budget.max_overhead },
            },
            "Bits of size and step time together, averaged over a short watch and the whole run.",
        ),
        replayFigure(
            replays,
            results,
            shown.defense,
            "What the job's hosts send, as it was captured and as it is replayed under a defense.",
        ),
        watchedFigure(score, prior, watches),
        boardFigure(score, prior),
    ];
};

/* The page of `gradients`. */
import { across, bottomAxis, leftAxis, linear } from "./axes.js";
import { aside, box, el } from "./dom.js";
import { capitalized, counted, listed, sentence, showCount } from "./format.js";
import { marker, nearest, path, polyline, text } from "./marks.js";
import { badge, blankFigure, bullets, facts, figure, foldedTable, legend, summary, table } from "./parts.js";
import { plot } from "./plot.js";
import { describeSteps } from "./step_times.js";
import { viewOf, zoomControls } from "./zoom.js";

/** @type {Record<string, string>} */
const GRADIENT_LAYOUTS = {
    "gloo-ring": "Ring over Gloo",
    "rdma-ring": "Ring over RDMA",
    "parameter-server": "Parameter server",
};
/** @type {Record<string, [sign: string, hue: string]>} */
const WORKER_VERDICTS = { suspect: ["▲", "red"], consistent: ["✓", "blue"], unjudged: ["?", "orange"] };
const SUSPECT_HUES = ["red", "orange", "purple", "green", "yellow"];

/** @type {(value: number | null) => string} */
const showStatistic = value => (value === null ? "unknown" : value.toPrecision(3));
/** @type {(value: number | null) => string} */
const showCosine = value => (value === null ? "unknown" : value.toFixed(2));

/** @type {(n: number) => string} */
const suspectHue = n => SUSPECT_HUES[n % SUSPECT_HUES.length];

/** @type {(job: GradientJob) => GradientWorker[]} */
const suspectsOf = job => job.workers.filter(worker => worker.suspect);

/**
 * A scale in powers of ten, since a faulty norm can be any number of times an honest one.
 * @type {(frame: Frame, values: number[], title: string) => (value: number) => number}
 */
const decadeAxis = (frame, values, title) => {
    const logs = values.filter(value => value > 0).map(Math.log10);
    const low = Math.floor(logs.reduce((a, b) => Math.min(a, b), logs[0] ?? 0)),
        high = Math.floor(logs.reduce((a, b) => Math.max(a, b), logs[0] ?? 0)) + 1;
    const y = linear(low, high, frame.bottom - 6, frame.top + 4);
    for (let power = low; power <= high; power += Math.ceil((high - low) / 6)) {
        path(frame.back, "grid", `M${frame.left} ${y.at(power)}H${frame.right}`);
        text(frame.front, frame.left - 7, y.at(power), Math.abs(power) > 3 ? `1e${power}` : `${10 ** power}`, "end");
    }
    text(frame.front, 0, frame.top - 13, title, "start", "title");
    return value => y.at(Math.max(low, Math.log10(value)));
};

/** @type {typeof decadeAxis} */
const cosineAxis = (frame, _values, title) => {
    const y = linear(-1.05, 1.05, frame.bottom, frame.top);
    leftAxis(frame, y, title, [["", 1]]);
    return y.at;
};

/**
 * A line that breaks at each step without a value.
 * @type {(points: (number[] | null)[]) => string}
 */
const brokenLine = points =>
    points
        .map((point, i) => {
            if (!point) return "";
            return points[i - 1] ? polyline([point]).replace("M", "L") : `${polyline([point])}h1`;
        })
        .join("");

/** @type {(job: GradientJob, chart: WorkerChart) => HTMLElement} */
const workerFigure = (job, { title, caption, key, axis, show }) => {
    const values = job.workers.flatMap(worker => worker[key].flatMap(value => value ?? []));
    if (!values.length) return blankFigure(title, "no step has three workers whose gradients are all known");
    const suspects = suspectsOf(job),
        view = viewOf(-0.5, job.step_count - 0.5, 4);
    const picture = plot({
        label: `${title} of each worker in each step`,
        height: 250,
        draw(frame) {
            const x = across(view, frame),
                y = axis(frame, values, title);
            const dots = [...job.workers.filter(worker => !worker.suspect), ...suspects].flatMap(worker => {
                const points = worker[key].map((value, i) =>
                    value === null ? null : [x.at(job.shown_steps[i]), y(value)],
                );
                const n = suspects.indexOf(worker),
                    hue = n < 0 ? "blue" : suspectHue(n);
                path(frame.body, `${n < 0 ? "whisker" : "line"} ${hue}`, brokenLine(points));
                const flags = points.map((at, i) => (at && worker.flagged[i] ? marker(at[0], at[1], 3, n) : ""));
                path(frame.body, `solid ${hue}`, flags.join(""));
                return points.flatMap((point, i) => (point ? [{ worker, i, point }] : []));
            });
            bottomAxis(frame, x, "Step", [["", 1]], 1);
            return (px, py) => {
                const dot = dots[nearest(dots, ({ point }) => Math.hypot(point[0] - px, point[1] - py), 24)];
                if (!dot) return null;
                return [dot.worker.host, `Step ${job.shown_steps[dot.i]}: ${show(dot.worker[key][dot.i])}`];
            };
        },
    });
    return figure(
        title,
        caption,
        legend(
            ["not suspect", "whisker blue", "M0 7H14"],
            ...suspects.map((worker, n) => [worker.host, `solid ${suspectHue(n)}`, marker(7, 7, 4, n)]),
        ),
        zoomControls(picture, [view], describeSteps),
        picture.node,
        foldedTable(title, ["#Step", ...job.workers.map(({ host }) => `#${host}`)], job.shown_steps, (step, i) => [
            showCount(step),
            ...job.workers.map(worker => show(worker[key][i])),
        ]),
    );
};

/** @type {WorkerChart[]} */
const WORKER_CHARTS = [
    {
        title: "Norm",
        caption: "Of the gradient that each worker handed in. Marks are the steps that a verdict rests on.",
        key: "norms",
        axis: decadeAxis,
        show: showStatistic,
    },
    {
        title: "Cosine",
        caption: "To the coordinate-wise median of all workers.",
        key: "cosines",
        axis: cosineAxis,
        show: showCosine,
    },
    {
        title: "Krum score",
        caption: "The sum of the squared distances to the nearest workers.",
        key: "krum_scores",
        axis: decadeAxis,
        show: showStatistic,
    },
];

/** @type {(job: GradientJob) => HTMLElement} */
const verdictFigure = job =>
    figure(
        "Workers",
        "",
        table(
            "Verdicts",
            ["Worker", "Verdict", "Evidence"],
            [...suspectsOf(job), ...job.workers.filter(worker => !worker.suspect)].map(worker => [
                worker.host,
                badge(...WORKER_VERDICTS[worker.verdict], worker.verdict),
                sentence(worker.evidence),
            ]),
        ),
    );

/** @type {(job: GradientJob) => HTMLElement} */
const ruleFigure = ({ rules }) =>
    figure(
        "Aggregation rules",
        rules[0].reason
            ? sentence(rules[0].reason)
            : "What each rule would have given, against the mean of the unsuspected workers, " +
                  "whose norm is the unit of distance.",
        table(
            "Rules",
            ["Rule", "#Faulty workers tolerated", "#Distance", "#Cosine"],
            rules.map(rule => [
                rule.rule,
                showCount(rule.tolerates),
                showStatistic(rule.distance),
                showCosine(rule.cosine),
            ]),
        ),
    );

/** @type {(hop: GradientJob["tampering"][0]) => string} */
const hopWords = ({ from, at, to, altered, passed_on: passed, first_step: step }) =>
    `${showCount(altered)} of ${showCount(passed)} gathered messages changed on the hop ${from} → ${at} → ${to}` +
    (step === null ? "" : `, first in step ${showCount(step)}`);

/** @type {(job: GradientJob) => HTMLElement} */
const gradientFacts = job => {
    const unread = Object.entries(job.unread_steps),
        read = unread.reduce((left, [, count]) => left - count, job.step_count);
    return facts(
        {
            label: "Layout",
            value: GRADIENT_LAYOUTS[job.layout],
            detail: counted(job.workers.length, "worker") + (job.server ? `, and ${job.server}` : ""),
        },
        {
            label: "Gradient",
            value: `${showCount(job.parameters)} × ${job.dtype}`,
            detail: counted(job.buckets, "bucket"),
            notes: [
                job.sketched && "norms and distances come from a sketch",
                job.cosine_error > 0 && `cosines are within ${job.cosine_error.toFixed(3)}`,
            ],
        },
        {
            label: "Steps read",
            value: `${showCount(read)} of ${showCount(job.step_count)}`,
            notes: [job.boundary_evidence, ...unread.map(([why, count]) => `in ${counted(count, "step")}, ${why}`)],
        },
        {
            label: "Tampering",
            value: !job.messages_checked ? null : job.tampering.length ? counted(job.tampering.length, "hop") : "None",
            detail: `${counted(job.messages_checked, "gathered message")} checked`,
            notes: job.tampering.map(hopWords),
        },
    );
};

/** @type {(jobs: GradientJob[], unread: string[]) => string} */
const gradientHeadline = (jobs, unread) => {
    const suspects = jobs.flatMap(suspectsOf).map(({ host }) => host),
        hops = jobs.flatMap(job => job.tampering).map(({ at }) => at);
    const findings = [
        suspects.length &&
            `${listed(suspects.slice(0, 3), suspects.length)} ${suspects.length > 1 ? "are" : "is"} suspect`,
        hops.length && `data was altered at ${listed(hops.slice(0, 3), hops.length)}`,
    ].filter(Boolean);
    if (findings.length) return suspects.length ? findings.join(", and ") : capitalized(findings.join(""));
    if (!jobs.length) return "No gradients could be read";
    const unjudged = unread.length > 0 || jobs.some(job => job.workers.some(({ verdict }) => verdict === "unjudged"));
    return unjudged ? "Not every worker could be judged" : "No worker is suspect";
};

/** @type {(page: GradientsPage) => Child[]} */
export const gradientsPage = ({ gradients: { shown_jobs: jobs, job_count: count, unread } }) => [
    summary(
        gradientHeadline(jobs, unread),
        jobs.length ? "This page holds statistics of whole gradients, and none of their values." : unread.join(" "),
    ),
    jobs.length > 0 && unread.length > 0 && box("notice", bullets(unread)),
    ...jobs.flatMap(job => [
        count > 1 && el("h2", {}, `Job ${job.number}`),
        gradientFacts(job),
        job.notes.length > 0 && bullets(job.notes),
        verdictFigure(job),
        ...WORKER_CHARTS.map(chart => workerFigure(job, chart)),
        job.shown_steps.length < job.step_count &&
            aside(`The charts show ${showCount(job.shown_steps.length)} of the steps.`),
        ruleFigure(job),
    ]),
    count > jobs.length && aside(`These are ${jobs.length} of ${showCount(count)} jobs, with findings first.`),
];

/* The jobs of a capture with their pictures, and the page of `analyze`. */
import { tabs } from "./choosers.js";
import { aside, bold, box, el } from "./dom.js";
import { capitalized, counted, listed, sentence, showBytes, showCount, showSeconds } from "./format.js";
import { jobFacts, jobName, jobSentences } from "./job_words.js";
import { matrixFigure } from "./matrix.js";
import { figure, folded, foldedTable, summary } from "./parts.js";
import { spectrumFigure } from "./spectrum.js";
import { stepTimesFigure } from "./step_times.js";
import { jobTimeline, trafficTimeline } from "./timeline.js";
import { topologyFigure } from "./topology.js";
import { typicalFigure } from "./typical.js";

/** @type {(job: Job) => HTMLElement} */
const groundsFigure = ({ evidence, model, hosts, host_count: count, hypotheses }) =>
    figure(
        "What this rests on",
        "",
        evidence && aside(bold("The kind of job. "), sentence(evidence)),
        model.family && aside(bold("The family of the model. "), sentence(model.family)),
        model.parameters !== null &&
            model.assumptions &&
            aside(bold("The size assumes "), `that ${model.assumptions}.`),
        folded("Hosts", () => aside(listed(hosts, count))),
        hypotheses &&
            foldedTable(
                "Answers that were weighed",
                ["Answer", "Verdict", "#Confidence", "Evidence"],
                hypotheses,
                h => [
                    h.answer,
                    h.accepted ? "accepted" : "rejected",
                    h.confidence === null ? "" : h.confidence.toFixed(2),
                    h.evidence,
                ],
            ),
    );

/** @type {(job: Job) => HTMLElement} */
const jobPanel = job =>
    box(
        "stack",
        jobFacts(job),
        jobTimeline(job),
        typicalFigure(job),
        box("pair", spectrumFigure(job.spectrum, job.cadence), stepTimesFigure(job)),
        box("pair", matrixFigure(job.matrix), topologyFigure(job)),
        groundsFigure(job),
    );

/** @type {(capture: Capture) => string} */
export const captureLine = ({ duration_s: duration, packets, wire_bytes: bytes, hosts, start_unix_s: start }) =>
    [
        duration !== null && showSeconds(duration),
        packets !== null && counted(packets, "packet"),
        bytes !== null && showBytes(bytes),
        counted(hosts, "host"),
        start !== null && start > 1e8 && `${new Date(1000 * start).toISOString().slice(0, 19).replace("T", " ")} UTC`,
    ]
        .filter(Boolean)
        .join(" · ");

/** @type {(page: JobsPage) => Child[]} */
export const jobSections = ({ jobs, job_count: count, traffic }) => {
    if (traffic) return [box("pair", spectrumFigure(traffic.spectrum), matrixFigure(traffic.matrix))];
    if (jobs.length < 2) return jobs.map(jobPanel);
    return [
        count > jobs.length &&
            aside(
                `These are the heaviest ${jobs.length} of ${showCount(count)} jobs. For another, use analyze --job N.`,
            ),
        tabs(
            "Jobs",
            jobs.map(job => `Job ${job.id} · ${counted(job.host_count, "host")}`),
            i => jobPanel(jobs[i]),
        ),
    ];
};

/** @type {(jobs: Job[]) => HTMLElement[]} */
export const jobParagraphs = jobs =>
    jobs.map(job => el("p", { class: "lede" }, bold(`Job ${job.id}`), ` is ${jobName(job)}. `, ...jobSentences(job)));

/** @type {(page: AnalyzePage) => Child[]} */
export const analyzePage = page => {
    const { jobs, job_count: count, traffic } = page;
    if (jobs.length === 1) {
        const headline = count > 1 ? `Job ${jobs[0].id} of ${showCount(count)} is` : "the traffic gives away";
        return [
            summary(capitalized(`${headline} ${jobName(jobs[0])}`), ...jobSentences(jobs[0])),
            ...jobSections(page),
        ];
    }
    if (jobs.length)
        return [
            box("summary", el("h1", {}, `The traffic gives away ${counted(count, "job")}`), ...jobParagraphs(jobs)),
            ...jobSections(page),
        ];
    if (!traffic)
        return [
            summary(
                "No job found",
                "The input holds no traffic between hosts. ",
                el("code", {}, "fabtap flows"),
                " tells what is in it.",
            ),
        ];
    return [
        summary(
            "No job found",
            "No hosts exchange traffic as collectives do. The capture may be too short, or may miss the " +
                "links that a job uses; ",
            el("code", {}, "fabtap flows"),
            " tells what is in it.",
        ),
        trafficTimeline(traffic.rate),
        ...jobSections(page),
    ];
};

/* The jobs of a capture with their pictures, and the page of `analyze`. */
import { tabs } from "./choosers.js";
import { aside, bold, box, el } from "./dom.js";
import { counted, listed, sentence, showBytes, showCount, showSeconds } from "./format.js";
import { jobFacts, jobRemarks, jobSentence } from "./job_summary.js";
import { matrixFigure } from "./matrix.js";
import { figure, folded, foldedTable, summary } from "./parts.js";
import { spectrumFigure } from "./spectrum.js";
import { stepTimesFigure } from "./step_times.js";
import { jobTimeline, trafficTimeline } from "./timeline.js";
import { topologyFigure } from "./topology.js";
import { typicalFigure } from "./typical.js";

/** @type {(job: Job) => HTMLElement} */
const groundsFigure = ({ evidence, summary: words, hosts, host_count: count, hypotheses }) =>
    figure(
        "What this rests on",
        "",
        evidence && aside(bold("Workload: "), sentence(evidence)),
        ...jobRemarks(words),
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
        jobFacts(job.summary),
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
    jobs.map(({ id, summary: words }) =>
        el("p", { class: "lede" }, bold(`Job ${id}:`), ` ${words.title}. `, ...jobSentence(words)),
    );

/** @type {(page: AnalyzePage) => Child[]} */
export const analyzePage = page => {
    const { jobs, job_count: count, traffic } = page;
    if (jobs.length === 1) {
        const [{ id, summary: words }] = jobs,
            lead = count > 1 ? `Job ${id} of ${showCount(count)}:` : "The traffic gives away";
        return [summary(`${lead} ${words.title}`, ...jobSentence(words)), ...jobSections(page)];
    }
    if (jobs.length)
        return [
            box("summary", el("h1", {}, `The traffic gives away ${counted(count, "job")}`), ...jobParagraphs(jobs)),
            ...jobSections(page),
        ];
    return [
        summary(
            "No job found",
            `${sentence(page.why_no_job || "")} `,
            traffic && "The capture may be too short, or may miss the links that a job uses. ",
            el("code", {}, "fabtap flows"),
            " tells what is in it.",
        ),
        traffic && trafficTimeline(traffic.rate),
        ...jobSections(page),
    ];
};

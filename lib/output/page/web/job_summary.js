/* Lays out the summary of a job. Its wording comes from lib/output/job_summary.c. */
import { aside, bold } from "./dom.js";
import { capitalized, sentence } from "./format.js";
import { facts } from "./parts.js";

/**
 * One sentence of the brief statements: "It has a step every 499 ms, data parallelism and 1.57 M parameters."
 * @type {(summary: JobSummary) => Child[]}
 */
export const jobSentence = ({ cards }) => {
    const briefs = cards.flatMap(({ statements: [{ brief }] }) => (brief ? [brief] : []));
    return [
        ...briefs.flatMap(([before, value, after], i) => [
            i === 0 ? "It has " : i === briefs.length - 1 ? " and " : ", ",
            before,
            value && bold(value),
            after,
        ]),
        ".",
    ];
};

/**
 * Capitalizes a lead such as "assuming:", which sentence() would take for a name.
 * @type {(note: string) => string}
 */
const withCapitalLead = note => note.replace(/^[a-z]+: /, capitalized);

/**
 * A topic's first statement is the card's value, and the others are notes under it.
 * @type {(topic: Topic) => Fact}
 */
const topicFact = ({ label, statements: [{ line, unknown, confidence, notes }, ...others] }) => {
    const [before, value, after] = line,
        detail = after.replace(/^[,;:]? /, "");
    return {
        label,
        before,
        value: unknown ? capitalized(value) : value,
        unknown,
        detail: !unknown && detail,
        notes: [unknown && detail, ...notes.map(withCapitalLead), ...others.map(other => other.line.join(""))],
        confidence,
    };
};

/** @type {(summary: JobSummary) => HTMLElement} */
export const jobFacts = ({ cards }) => facts(...cards.map(topicFact));

/** @type {(summary: JobSummary) => HTMLElement[]} */
export const jobRemarks = ({ remarks }) =>
    remarks.map(({ label, statements }) =>
        aside(bold(`${label}: `), statements.map(({ line }) => sentence(line.join(""))).join(" ")),
    );

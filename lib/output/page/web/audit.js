/* The page of `audit`. */
import { across, clockAxis } from "./axes.js";
import { aside, bold, el } from "./dom.js";
import {
    capitalized,
    counted,
    intervalOf,
    listed,
    sentence,
    showBytes,
    showCount,
    showInterval,
    showSeconds,
    showSmallShare,
    showSpan,
} from "./format.js";
import { jobParagraphs, jobSections } from "./jobs.js";
import { labelSpan, path, spanAt, spans } from "./marks.js";
import { badge, figure, summary, table } from "./parts.js";
import { plot } from "./plot.js";
import { ROW, ROW_GAP, firstProbe, rowBackground, rowProbe } from "./rows.js";
import { viewOfSeries } from "./series.js";
import { RATE_HEIGHT, ROW_MARGINS, describeSpan, rateRow, trafficTimeline } from "./timeline.js";
import { zoomControls } from "./zoom.js";

/**
 * The symbol and colour of each severity.
 * @type {Record<string, string[]>}
 */
const SEVERITIES = { high: ["▲", "red"], medium: ["◆", "orange"], low: ["●", "blue"], info: ["○", "grey"] };
/** @type {Record<string, string[]>} */
const STATUSES = {
    found: ["▲", "red", "found"],
    clean: ["✓", "blue", "clean"],
    unknown: ["?", "orange", "could not tell"],
    inapplicable: ["–", "grey", "does not apply"],
};
const MAX_TIMED = 16;

/** @type {(cost: NonNullable<Finding["cost"]>) => string} */
const costWords = cost => {
    if (cost.lost_s === null) return `Unknown: ${cost.reason}.`;
    const lost = showInterval(showSeconds, { value: cost.lost_s, low: cost.lost_low_s, high: cost.lost_high_s }),
        steps = cost.slowed_step_count ? ` in ${counted(cost.slowed_step_count, "step")}` : "";
    const share = showInterval(showSmallShare, intervalOf(cost, "throughput_lost"));
    return `${lost}${steps}, which is ${share} of the training.`;
};

/** @type {(finding: Finding, index: number) => HTMLElement} */
const findingCard = (f, index) => {
    const [sign, hue] = SEVERITIES[f.severity];
    const where = f.link_count
        ? listed(
              f.links.slice(0, 3).map(({ src, dst }) => `${src} → ${dst}`),
              f.link_count,
          )
        : listed(f.hosts.slice(0, 6), f.host_count);
    return el(
        "article",
        { class: `card finding ${hue}` },
        el("h3", {}, badge(sign, hue, f.severity), f.title),
        el("p", {}, sentence(f.evidence)),
        f.cost && el("p", {}, bold("Cost. "), costWords(f.cost)),
        el("p", {}, bold("What to do. "), f.remedy),
        aside(
            [
                `Finding ${index + 1}`,
                f.id,
                f.job && `job ${f.job}`,
                f.start_s !== null && f.end_s !== null && showSpan(f.start_s, f.end_s),
                where,
            ]
                .filter(Boolean)
                .join(" · "),
        ),
    );
};

/** @type {(page: AuditPage) => Child} */
const findingsTimeline = ({ audit, rate, jobs }) => {
    const timed = audit.findings.filter(f => f.start_s !== null && f.end_s !== null).slice(0, MAX_TIMED);
    if (!timed.length) return !jobs.length && trafficTimeline(rate);
    const view = viewOfSeries(rate),
        rowsTop = RATE_HEIGHT + 10;
    const picture = plot({
        label: "When each finding applied, under the rate of all traffic",
        height: rowsTop + timed.length * (ROW + ROW_GAP) + 40,
        margins: ROW_MARGINS,
        draw(frame) {
            const x = across(view, frame);
            clockAxis(frame, x);
            return firstProbe([
                rateRow(frame, x, 0, rate),
                ...timed.map((f, i) => {
                    const top = rowsTop + i * (ROW + ROW_GAP),
                        span = [f.start_s || 0, f.end_s || 0],
                        hue = SEVERITIES[f.severity][1];
                    rowBackground(frame, top, `Finding ${audit.findings.indexOf(f) + 1}`);
                    path(frame.body, `tint ${hue}`, spans([span], x, top, top + ROW));
                    path(frame.body, `solid ${hue}`, spans([span], x, top + ROW - 2, top + ROW));
                    labelSpan(frame.body, span, x, top + ROW / 2 - 1, f.id);
                    return rowProbe(top, pixel =>
                        spanAt([span], x, pixel) < 0 ? null : [f.title, `${f.severity}, ${showSpan(span[0], span[1])}`],
                    );
                }),
            ]);
        },
    });
    return figure(
        "Findings in time",
        "From the first sign of each to its last, under the rate of all traffic.",
        zoomControls(picture, [view], describeSpan),
        picture.node,
    );
};

/** @type {(answer: boolean | null) => HTMLElement} */
const answerBadge = answer =>
    answer === null ? badge("?", "orange", "unknown") : answer ? badge("✓", "blue", "yes") : badge("✕", "red", "no");

/** @type {(audit: Audit) => HTMLElement} */
const channelsFigure = ({ channels, channel_count: count }) =>
    figure(
        "Channels",
        "What protects each kind of traffic." +
            (count > channels.length ? ` These are the first ${channels.length} of ${showCount(count)}.` : ""),
        table(
            "Channels",
            ["Traffic", "Carrier", "Encrypted", "Authenticated", "Integrity", "#Links", "#Bytes", "Evidence"],
            channels.map(c => [
                `${c.traffic}${c.job ? ` of job\u00a0${c.job}` : ""}`,
                c.carrier,
                answerBadge(c.encryption),
                answerBadge(c.authentication),
                answerBadge(c.integrity),
                showCount(c.link_count),
                showBytes(c.bytes),
                c.evidence,
            ]),
        ),
    );

/**
 * A check can have a finding in one part of the traffic and also a reason why it could not judge another part.
 * @type {(check: Check) => boolean}
 */
const isPartlyBlind = ({ status, reason }) => status === "found" && reason !== null;

/** @type {(check: Check, findings: Finding[]) => string} */
const foundWords = (check, findings) => {
    const numbers = findings.flatMap((f, i) => (f.id === check.id ? [i + 1] : []));
    if (!numbers.length) return "Its findings are not among the worst; --json has them.";
    const which = listed(numbers.slice(0, 6).map(String), numbers.length);
    return numbers.length > 1 ? `See findings ${which}.` : `${findings[numbers[0] - 1].title} (finding ${which}).`;
};

/** @type {(check: Check, findings: Finding[]) => Child[][]} */
const checkRows = (check, findings) => {
    const { id, category, status, reason } = check,
        [sign, hue, words] = STATUSES[status],
        why = reason && sentence(reason);
    const row = [el("code", {}, id), category, badge(sign, hue, words)];
    if (status !== "found") return [[...row, why]];
    const found = [...row, foundWords(check, findings)];
    return isPartlyBlind(check) ? [found, ["", "", badge("?", "orange", "could not tell in part"), why]] : [found];
};

/** @type {(audit: Audit) => HTMLElement} */
const checksFigure = ({ checks, findings }) =>
    figure(
        "Checks",
        "A check that could not tell has not cleared the fabric.",
        table(
            "Checks",
            ["Check", "Kind", "Result", "Why"],
            checks.flatMap(check => checkRows(check, findings)),
        ),
    );

/** @type {(audit: Audit) => HTMLElement} */
const auditSummary = ({ findings, finding_count: count, checks, judged }) => {
    const having = (/** @type {string} */ status) => checks.filter(check => check.status === status).length;
    const verbs = {
        found: "found something",
        clean: "came back clean",
        unknown: "could not tell",
        inapplicable: "did not apply",
    };
    const counts = Object.entries(verbs).flatMap(([status, verb]) =>
        having(status) ? [`${having(status)} ${verb}`] : [],
    );
    const partly = checks.filter(isPartlyBlind).length;
    const tally =
        `Of ${checks.length} checks, ${listed(counts)}.` +
        (partly ? ` Of those that found something, ${partly} could not tell in part.` : "");
    if (!count && !judged) return summary("Nothing could be checked", tally);
    if (!count) {
        const caveat = having("unknown") ? `, but ${counted(having("unknown"), "check")} could not tell` : "";
        return summary(`No findings${caveat}`, tally);
    }
    const worst = findings[0],
        alike = findings.filter(f => f.severity === worst.severity).length;
    const level = worst.severity === "info" ? "for information" : `of ${worst.severity} severity`;
    return summary(
        capitalized(
            alike === count
                ? `${counted(count, "finding")} ${level}`
                : `${counted(count, "finding")}, ${alike} ${level}`,
        ),
        count > 1 && "The worst: ",
        bold(`${worst.title}.`),
        ` ${tally}`,
    );
};

/** @type {(page: AuditPage) => Child[]} */
export const auditPage = page => {
    const { audit, jobs } = page;
    return [
        auditSummary(audit),
        ...audit.findings.map(findingCard),
        audit.finding_count > audit.findings.length &&
            aside(`These are the worst ${audit.findings.length}; --json has them all.`),
        page.rate.unit > 0 && findingsTimeline(page),
        audit.channels.length > 0 && channelsFigure(audit),
        checksFigure(audit),
        el("h2", {}, jobs.length ? "What timing and volume give away" : "No job found"),
        ...jobParagraphs(jobs),
        ...jobSections(page),
    ];
};

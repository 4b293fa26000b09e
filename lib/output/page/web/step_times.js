/* How long each step took, and who was waited for. */
import { across, bottomAxis, leftAxis, upward } from "./axes.js";
import { SECONDS, listed, showCount, showMoment, showSeconds, showShare } from "./format.js";
import { marker, nearest, path, rectangle, spans, text, textWidth } from "./marks.js";
import { nameRoom, shortener } from "./names.js";
import { SWATCH, blankFigure, figure, foldedTable, legend } from "./parts.js";
import { plot } from "./plot.js";
import { lateIn, stepName, stepTip } from "./rows.js";
import { largest } from "./series.js";
import { viewOf, zoomControls } from "./zoom.js";

/** @type {(frame: Frame, x: Scale, y: Scale, job: Job, short: Shortener) => void} */
const drawPace = (frame, x, y, { cadence, stragglers }, short) => {
    const level = (/** @type {number | null} */ seconds) => y.at(seconds || 0);
    path(
        frame.body,
        "haze ink",
        rectangle(frame.left, level(cadence.period_high_s), frame.right, level(cadence.period_low_s)),
    );
    path(frame.body, "thin ink", `M${frame.left} ${level(cadence.period_s)}H${frame.right}`);
    path(
        frame.body,
        "thin dashed ink",
        cadence.changes.map(({ step }) => `M${x.at(step - 0.5)} ${frame.top}V${frame.bottom}`).join(""),
    );
    stragglers.forEach(({ host, step_ranges: ranges }, i) => {
        path(
            frame.body,
            "haze red",
            spans(
                ranges.map(([first, last]) => [first - 0.5, last + 0.5]),
                x,
                frame.top,
                frame.bottom,
            ),
        );
        const seen = ranges.find(([first, last]) => last >= x.from && first <= x.to);
        if (!seen) return;
        const name = short(host, 1.5 * nameRoom(frame.width));
        const left = Math.min(Math.max(x.at(seen[0] - 0.5), frame.left) + 5, frame.right - textWidth(name, true) - 2);
        text(frame.body, left, frame.bottom - 11 - 14 * i, name, "start", "strong halo");
    });
};

/** @type {(job: Job) => string} */
const paceCaption = ({ cadence, steps, stragglers, straggler_count: count }) =>
    [
        `The middle half of the steps differ by ${showShare(cadence.jitter)} of the median.`,
        count
            ? `The others waited for ${listed(
                  stragglers.slice(0, 2).map(({ host }) => host),
                  count,
              )}.`
            : "No host was found to be late step after step.",
        ...cadence.changes
            .slice(0, 2)
            .map(
                change =>
                    `At step ${showCount(change.step)} the pace went from ` +
                    `${showSeconds(change.period_before_s)} to ${showSeconds(change.period_after_s)}.`,
            ),
        steps.each > 1
            ? `Each dot is the median of ${showCount(steps.each)} steps, with a line up to their longest.`
            : "",
    ].join(" ");

/** @type {(view: View) => string} */
export const describeSteps = ({ from, to }) =>
    `steps ${showCount(Math.ceil(from) + 0)} to ${showCount(Math.floor(to))}`;

/** @type {(job: Job) => HTMLElement} */
export const stepTimesFigure = job => {
    const { items, each, count } = job.steps;
    if (!count) return blankFigure("Step times", `There are no steps: ${job.cadence.period_reason}`);
    const view = viewOf(-0.5, count - 0.5, 8 * each),
        late = items.map((_, i) => lateIn(job, i).length > 0);
    const middle = (/** @type {number} */ i) => (i * each + Math.min(count, (i + 1) * each) - 1) / 2;
    const short = shortener([...job.hosts, ...job.stragglers.map(({ host }) => host)], true);
    const picture = plot({
        label: "The time of each step, with stragglers",
        height: 270,
        draw(frame) {
            const x = across(view, frame),
                shown = items.map((_, i) => i).filter(i => middle(i) >= x.from && middle(i) <= x.to);
            const y = upward(1.04 * largest(shown.map(i => items[i][3])), frame);
            const radius = Math.max(1.25, Math.min(3.5, (x.at(each) - x.at(0)) / 2));
            leftAxis(frame, y, "Step time", SECONDS);
            drawPace(frame, x, y, job, short);
            if (each > 1)
                path(
                    frame.body,
                    "whisker blue",
                    shown.map(i => `M${x.at(middle(i))} ${y.at(items[i][2])}V${y.at(items[i][3])}`).join(""),
                );
            for (const isLate of [false, true])
                path(
                    frame.body,
                    `solid ${isLate ? "red" : "blue"}`,
                    shown
                        .filter(i => late[i] === isLate)
                        .map(i => marker(x.at(middle(i)), y.at(items[i][2]), radius, isLate ? 1 : 0))
                        .join(""),
                );
            bottomAxis(frame, x, "Step", [["", 1]], 1);
            return pixel => {
                const found = nearest(shown, i => Math.abs(x.at(middle(i)) - pixel), 30);
                return found < 0 ? null : stepTip(job, shown[found]);
            };
        },
    });
    const keys = legend(
        ["median, 95% interval", "tint ink"],
        late.includes(true) && ["straggler", "solid red", marker(7, 7, 3.5, 1)],
        job.cadence.changes.length > 0 && ["new pace", "thin dashed ink", SWATCH.upright],
    );
    return figure(
        "Step times",
        paceCaption(job),
        keys,
        zoomControls(picture, [view], describeSteps),
        picture.node,
        foldedTable("Steps", ["Step", "#Start", "#Time", "Waited for"], items, ([start, , time], i) => [
            stepName(job, i),
            showMoment(start),
            showSeconds(time),
            lateIn(job, i)
                .map(({ host }) => host)
                .join(", "),
        ]),
    );
};

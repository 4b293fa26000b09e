/* The whole run: phases, steps, the rate and collectives. */
import { across, clockAxis } from "./axes.js";
import { collectiveReader } from "./collectives.js";
import { aside } from "./dom.js";
import { showBitrate, showCount, showMoment, showSeconds, showSpan } from "./format.js";
import { path, spans } from "./marks.js";
import { marginFor } from "./names.js";
import { figure, foldedTable, legend } from "./parts.js";
import { plot } from "./plot.js";
import {
    ROW,
    ROW_GAP,
    collectiveKeys,
    collectiveRows,
    firstProbe,
    trackName,
    lateIn,
    phaseKeys,
    phaseRemark,
    phaseRow,
    stepRow,
} from "./rows.js";
import { columnAt, columnsOf, drawRates, viewOfSeries } from "./series.js";
import { zoomControls } from "./zoom.js";

export const ROW_MARGINS = { left: 68, top: 0 };
/** In pixels, including the title. */
export const RATE_HEIGHT = 170;

/** @type {(view: View) => string} */
export const describeSpan = view => showSpan(view.from, view.to);

/**
 * Steps only a few pixels wide would cause aliasing, so the rate is then averaged over whole steps.
 * @type {(frame: Frame, x: Scale, top: number, rate: Series, job?: Job) => Probe}
 */
export const rateRow = (frame, x, top, rate, job) => {
    const period = (job && job.cadence.period_s) || Infinity,
        pixelSpan = x.value(1) - x.value(0);
    const least = period < 3 * pixelSpan ? period * Math.ceil(pixelSpan / period) : 0;
    const inner = columnsOf(rate, x, { least }),
        outer = job ? columnsOf(job.outside_rate, x, { least }) : inner.map(() => 0);
    drawRates(
        frame,
        { top: top + 26, bottom: top + RATE_HEIGHT },
        [
            ["blue", inner],
            ["orange", outer],
        ],
        least ? "Rate on the wire, averaged over steps" : undefined,
    );
    return (pixel, y) => {
        const value = columnAt(inner, frame, pixel),
            others = columnAt(outer, frame, pixel) || 0;
        if (value === undefined || y < top || y > top + RATE_HEIGHT) return null;
        return [
            showBitrate(value),
            others > 0 && `and ${showBitrate(others)} with other hosts`,
            `at ${showMoment(x.value(pixel), (x.to - x.from) / 10)}`,
        ];
    };
};

/** @type {(job: Job) => string} */
const omissions = ({ collectives: { tracks, only, overflowed }, steps, phases, phase_count: phaseCount }) =>
    [
        tracks.some(track => track.alike > 2) && "Two groups stand for each role.",
        only && `To keep the page small, collectives are drawn from ${showSpan(only[0], only[1])} only.`,
        overflowed && "A step has more collectives than the page holds.",
        steps.each > 1 && `Each bar is ${showCount(steps.each)} steps.`,
        phaseCount > phases.length && `The first ${showCount(phases.length)} phases are drawn.`,
    ]
        .filter(Boolean)
        .join(" ");

/** @type {(job: Job) => HTMLElement} */
export const jobTimeline = job => {
    const view = viewOfSeries(job.rate),
        { only, tracks } = job.collectives,
        pitch = ROW + ROW_GAP;
    const late = job.steps.items.map((_, i) => lateIn(job, i).length > 0);
    const stepsTop = job.phases.length ? pitch : 0,
        rateTop = stepsTop + (job.steps.count ? pitch : 0);
    const tracksTop = rateTop + RATE_HEIGHT + 30;
    const reader = collectiveReader(job.collectives, view, ([start]) => showMoment(start, (view.to - view.from) / 100));
    const picture = plot({
        label: "Phases, steps, rate and collectives over time",
        height: tracksTop + tracks.length * pitch + 40,
        margins: { ...ROW_MARGINS, left: marginFor(tracks.map(trackName), ROW_MARGINS.left) },
        draw(frame) {
            const x = across(view, frame);
            const probes = [
                rateRow(frame, x, rateTop, job.rate, job),
                collectiveRows(frame, x, tracksTop, job.collectives),
            ];
            if (job.phases.length) probes.push(phaseRow(frame, x, 0, job.phases));
            if (job.steps.count) probes.push(stepRow(frame, x, stepsTop, job, late));
            if (only)
                path(
                    frame.body,
                    "tint grey",
                    spans(
                        [
                            [view.min, only[0]],
                            [only[1], view.max],
                        ],
                        x,
                        tracksTop,
                        frame.bottom - ROW_GAP,
                    ),
                );
            clockAxis(frame, x);
            reader.follow(frame, x, tracksTop);
            return firstProbe(probes);
        },
    });
    const keys = legend(
        ...phaseKeys(job.phases, view.max - view.min),
        ["within the job", "solid blue"],
        job.outside_rate.unit > 0 && ["with other hosts", "solid orange"],
        ...collectiveKeys(job.collectives),
        late.includes(true) && ["step with a straggler", "solid red", "M0 9H14V12H0Z"],
        only !== null && ["collectives not drawn", "tint grey"],
    );
    const omitted = omissions(job);
    return figure(
        "Timeline",
        "",
        keys,
        zoomControls(picture, [view], describeSpan),
        picture.node,
        ...reader.attach(picture),
        omitted && aside(`${omitted} For everything, use --table or --perfetto.`),
        job.phases.length > 0 &&
            foldedTable("Phases", ["Phase", "#Start", "#Length", "Evidence"], job.phases, phase => [
                phase.phase,
                showMoment(phase.start_s),
                showSeconds(phase.end_s - phase.start_s),
                phaseRemark(phase),
            ]),
    );
};

/** @type {(rate: Series) => HTMLElement} */
export const trafficTimeline = rate => {
    const view = viewOfSeries(rate);
    const picture = plot({
        label: "The rate of all traffic over time",
        height: RATE_HEIGHT + 40,
        margins: ROW_MARGINS,
        draw(frame) {
            const x = across(view, frame);
            clockAxis(frame, x);
            return rateRow(frame, x, 0, rate);
        },
    });
    return figure("Timeline", "All traffic.", zoomControls(picture, [view], describeSpan), picture.node);
};

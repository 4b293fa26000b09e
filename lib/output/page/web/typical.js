/* One step close up: its rate against that of the others, its collectives, and when each host sends. */
import { across, bottomAxis, leftAxis, linear, upward } from "./axes.js";
import { collectiveReader } from "./collectives.js";
import { aside } from "./dom.js";
import { BITRATES, SECONDS, showBitrate, showBytes, showCount, showRange, showSeconds } from "./format.js";
import { RAMP_STEPS, path, rectangle, text } from "./marks.js";
import { NAME_GAP, marginFor, nameRoom, shortener } from "./names.js";
import { blankFigure, figure, legend } from "./parts.js";
import { plot } from "./plot.js";
import { ROW, ROW_GAP, collectiveKeys, collectiveRows, firstProbe, trackName } from "./rows.js";
import { areaOf, columnAt, columnsOf, endOf, largest, viewOfSeries } from "./series.js";
import { RATE_HEIGHT, ROW_MARGINS } from "./timeline.js";
import { zoomControls } from "./zoom.js";

/** @type {(frame: Frame, x: Scale, step: TypicalStep) => Probe} */
const profileRow = (frame, x, step) => {
    const [rate, low, high] = [step.rate, step.low, step.high].map(series => columnsOf(series, x));
    const y = upward(largest([...rate, ...high]), { top: 26, bottom: RATE_HEIGHT });
    leftAxis(frame, y, "Rate on the wire", BITRATES);
    path(frame.body, "solid blue", areaOf(frame.left, y, rate));
    path(frame.body, "tint grey", areaOf(frame.left, y, high, low));
    return (pixel, height) => {
        const [value, least, most] = [rate, low, high].map(columns => columnAt(columns, frame, pixel));
        return value === undefined || height > RATE_HEIGHT
            ? null
            : [showBitrate(value), `most steps: ${showRange(showBitrate, least || 0, most || 0)}`];
    };
};

/** @type {(senders: unknown[]) => number} */
const senderPitch = senders => Math.max(3, Math.min(16, Math.floor(200 / senders.length)));

/** @type {(frame: Frame, x: Scale, top: number, step: TypicalStep, short: Shortener) => Probe} */
const senderRows = (frame, x, top, { senders, each }, short) => {
    const pitch = senderPitch(senders),
        gap = pitch > 8 ? 2 : 0,
        shades = Array(RAMP_STEPS).fill("");
    const most = largest(senders.map(sender => sender.unit * largest(sender.levels)));
    const title = each > 1 ? `When one host in ${showCount(each)} sends` : "When each host sends";
    text(frame.front, 0, top - 11, `${title} (up to ${showBitrate(most)})`, "start", "title");
    senders.forEach((sender, row) => {
        const y = top + row * pitch;
        path(frame.back, "well crisp", rectangle(frame.left, y, frame.right, y + pitch - gap));
        const name = short(sender.host, nameRoom(frame.width));
        if (row % Math.ceil(14 / pitch) === 0)
            text(frame.front, frame.left - NAME_GAP, y + (pitch - gap) / 2, name, "end");
        sender.levels.forEach((level, bin) => {
            const from = sender.origin + bin * sender.width,
                to = from + sender.width;
            if (!level || to < x.from || from > x.to) return;
            const shade = 1 + Math.round((RAMP_STEPS - 2) * Math.sqrt((level * sender.unit) / most));
            shades[shade] += rectangle(x.at(from), y, x.at(to), y + pitch - gap);
        });
    });
    shades.forEach((d, shade) => path(frame.body, `solid crisp ramp${shade}`, d));
    return (pixel, y) => {
        const sender = senders[Math.floor((y - top) / pitch)];
        const level = sender && sender.levels[Math.floor((x.value(pixel) - sender.origin) / sender.width)];
        return level === undefined ? null : [sender.host, `sends ${showBitrate(level * sender.unit)}`];
    };
};

/** @type {(job: Job) => HTMLElement} */
export const typicalFigure = job => {
    const step = job.typical;
    if (!step) return blankFigure("A typical step", `There are no steps: ${job.cadence.period_reason}`);
    const view = viewOfSeries(step.rate),
        start = step.rate.origin,
        end = endOf(step.rate);
    const { step_bytes: bytes, typical_step: number } = job.cadence;
    const tracks = job.collectives.tracks.map(track => ({
        ...track,
        items: track.items.filter(item => item[6] === number),
    }));
    const collectives = { ...job.collectives, tracks };
    const tracksTop = RATE_HEIGHT + 30,
        sendersTop = tracksTop + tracks.length * (ROW + ROW_GAP) + 28;
    const reader = collectiveReader(collectives, view, ([from]) => showSeconds(Math.max(0, from - start)));
    const hosts = step.senders.map(({ host }) => host),
        short = shortener([...job.hosts, ...hosts]);
    const rowNames = (/** @type {number} */ width) => [
        ...tracks.map(trackName),
        ...hosts.map(host => short(host, nameRoom(width))),
    ];
    const picture = plot({
        label: "Rate, collectives and senders within one step",
        height: sendersTop + step.senders.length * senderPitch(step.senders) + 44,
        margins: width => ({ ...ROW_MARGINS, left: marginFor(rowNames(width), ROW_MARGINS.left) }),
        draw(frame) {
            const x = across(view, frame);
            bottomAxis(
                frame,
                linear(x.from - start, x.to - start, frame.left, frame.right),
                "Time into the step",
                SECONDS,
            );
            reader.follow(frame, x, tracksTop);
            return firstProbe([
                profileRow(frame, x, step),
                collectiveRows(frame, x, tracksTop, collectives),
                senderRows(frame, x, sendersTop, step, short),
            ]);
        },
    });
    return figure(
        "A typical step",
        `Step ${showCount(number)} took ${showSeconds(end - start)}. ` +
            `A step carries ${showBytes(bytes)} of payload on all links together.`,
        legend(
            ["this step", "solid blue"],
            ["80% of steps, stretched to its length", "tint grey"],
            ...collectiveKeys(collectives),
        ),
        zoomControls(picture, [view], ({ from, to }) => showRange(showSeconds, from - start, to - start)),
        picture.node,
        ...reader.attach(picture),
        tracks.some(track => track.alike > 2) && aside("Two groups stand for each role."),
        collectives.overflowed &&
            aside("A step has more collectives than the page holds. For all, use --table collectives."),
    );
};

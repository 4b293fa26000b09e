/* Rows of bars over time: phases, steps and collectives. Each draws itself, and gives its tooltip. */
import { counted, showBytes, showCount, showInterval, showSeconds, showSpan } from "./format.js";
import { labelSpan, path, rectangle, spanAt, spans, text, textWidth } from "./marks.js";
import { NAME_GAP } from "./names.js";

export const ROW = 20,
    ROW_GAP = 4;

/** @type {Record<string, string>} */
const PHASE_HUES = {
    train: "blue",
    init: "purple",
    eval: "green",
    checkpoint: "orange",
    idle: "grey",
    unknown: "grey",
};
/** Indexed by ft_operation. */
const KIND_HUES = ["grey", "green", "sky", "red", "yellow", "ink", "orange", "purple", "grey"];

/** @type {(frame: Frame, top: number, name: string) => void} */
export const rowBackground = (frame, top, name) => {
    path(frame.back, "well", rectangle(frame.left, top, frame.right, top + ROW));
    text(frame.front, 0, top + ROW / 2, name, "start", "title");
};

/** @type {(top: number, probe: (x: number) => ReturnType<Probe>) => Probe} */
export const rowProbe = (top, probe) => (x, y) => (y >= top && y <= top + ROW ? probe(x) : null);

/** @type {(probes: Probe[]) => Probe} */
export const firstProbe = probes => (x, y) =>
    probes.reduce((found, probe) => found || probe(x, y), /** @type {ReturnType<Probe>} */ (null));

/** @type {(phase: Phase) => string} */
export const phaseRemark = phase =>
    phase.destination === null ? phase.evidence || "" : `${showBytes(phase.bytes)} to ${phase.destination}`;

/**
 * Legend entries for the phases whose bars are too short for a label.
 * @type {(phases: Phase[], seconds: number) => string[][]}
 */
export const phaseKeys = (phases, seconds) =>
    Object.entries(PHASE_HUES).flatMap(([name, hue]) => {
        const own = phases.filter(({ phase }) => phase === name);
        return own.length && hue !== "grey" && own.every(phase => phase.end_s - phase.start_s < seconds / 14)
            ? [[`${name} phase`, `tint ${hue}`]]
            : [];
    });

/** @type {(frame: Frame, x: Scale, top: number, phases: Phase[]) => Probe} */
export const phaseRow = (frame, x, top, phases) => {
    const items = phases.map(phase => [phase.start_s, phase.end_s]);
    rowBackground(frame, top, "Phases");
    for (const [name, hue] of Object.entries(PHASE_HUES)) {
        const own = items.filter((_, i) => phases[i].phase === name);
        path(frame.body, `tint ${hue}`, spans(own, x, top, top + ROW));
        path(frame.body, `solid ${hue}`, spans(own, x, top + ROW - 2, top + ROW));
    }
    items.forEach((item, i) => labelSpan(frame.body, item, x, top + ROW / 2 - 1, phases[i].phase));
    return rowProbe(top, pixel => {
        const phase = phases[spanAt(items, x, pixel)];
        return phase
            ? [
                  `${phase.phase}, ${showSeconds(phase.end_s - phase.start_s)}`,
                  showSpan(phase.start_s, phase.end_s),
                  phaseRemark(phase),
              ]
            : null;
    });
};

/**
 * The stragglers of one item of a job's steps.
 * @type {(job: Job, item: number) => Straggler[]}
 */
export const lateIn = ({ stragglers, steps: { each } }, item) =>
    stragglers.filter(({ step_ranges: ranges }) =>
        ranges.some(([first, last]) => first < (item + 1) * each && last >= item * each),
    );

/** @type {(job: Job, item: number) => string} */
export const stepName = ({ steps: { each, count } }, item) =>
    each === 1
        ? `Step ${showCount(item)}`
        : `Steps ${showCount(item * each)} to ${showCount(Math.min(count, (item + 1) * each) - 1)}`;

/** @type {(job: Job, item: number) => string[]} */
export const stepTip = (job, item) => {
    const [start, end, median, longest] = job.steps.items[item];
    const time =
        job.steps.each === 1 ? showSeconds(median) : `median ${showSeconds(median)}, longest ${showSeconds(longest)}`;
    return [
        `${stepName(job, item)}: ${time}`,
        showSpan(start, end),
        ...lateIn(job, item).map(({ host }) => `waited for ${host}`),
    ];
};

/** @type {(frame: Frame, x: Scale, top: number, job: Job, late: boolean[]) => Probe} */
export const stepRow = (frame, x, top, job, late) => {
    const { items, each } = job.steps;
    rowBackground(frame, top, "Steps");
    path(
        frame.body,
        "tint grey",
        spans(
            items.filter((_, i) => i % 2 === 0),
            x,
            top,
            top + ROW,
        ),
    );
    path(frame.body, "tint grey", spans(items, x, top, top + ROW));
    path(
        frame.body,
        "solid red",
        spans(
            items.filter((_, i) => late[i]),
            x,
            top + ROW - 3,
            top + ROW,
        ),
    );
    const width = x.at(each * (job.cadence.period_s || 0)) - x.at(0),
        needed = textWidth(String(job.steps.count), true) + 16;
    const labelEvery =
        [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000].find(every => every * width >= needed) || items.length;
    for (let i = 0; i < items.length; i += labelEvery) {
        const [from, to] = [Math.max(items[i][0], x.from), Math.min(items[i][1], x.to)],
            middle = x.at((from + to) / 2);
        if (from < to && middle > frame.left + 4 && middle < frame.right - needed / 3)
            text(frame.body, middle, top + ROW / 2, String(i * each), "middle", "strong");
    }
    return rowProbe(top, pixel => {
        const item = spanAt(items, x, pixel);
        return item < 0 ? null : stepTip(job, item);
    });
};

/** @type {(track: Track) => string} */
export const trackName = ({ role, rank, alike }) =>
    `${role.replace("parameter-", "")}${alike > 1 ? ` ${rank + 1}` : ""}`;

/** @type {(item: number[]) => string} */
export const collectiveBytes = ([, , , value, low, high]) => showInterval(showBytes, { value, low, high });

/** @type {(tracks: Track[]) => number[]} */
const kindsIn = tracks =>
    KIND_HUES.map((_, kind) => kind).filter(kind => tracks.some(track => track.items.some(item => item[2] === kind)));

/** @type {(collectives: Collectives) => string[][]} */
export const collectiveKeys = ({ tracks, kinds }) =>
    kindsIn(tracks).map(kind => [kinds[kind], `solid ${KIND_HUES[kind]}`]);

/**
 * Kinds that share a track also differ in height, so that colour is not all that tells them apart.
 * @type {(frame: Frame, x: Scale, top: number, collectives: Collectives) => Probe}
 */
export const collectiveRows = (frame, x, top, { tracks, kinds }) =>
    firstProbe(
        tracks.map((track, index) => {
            const y = top + index * (ROW + ROW_GAP),
                present = kindsIn([track]),
                height = (ROW - 6) / present.length;
            if (!index) text(frame.front, 0, y - 11, "Collectives, by group", "start", "title");
            rowBackground(frame, y, "");
            text(frame.front, frame.left - NAME_GAP, y + ROW / 2, trackName(track), "end");
            present.forEach((kind, level) =>
                path(
                    frame.body,
                    `solid ${KIND_HUES[kind]}`,
                    spans(
                        track.items.filter(item => item[2] === kind),
                        x,
                        y + 3 + level * height,
                        y + 3 + (level + 1) * height,
                    ),
                ),
            );
            return rowProbe(y, pixel => {
                const item = track.items[spanAt(track.items, x, pixel)];
                return item
                    ? [
                          `${kinds[item[2]]} of ${collectiveBytes(item)}`,
                          `${showSeconds(item[1] - item[0])}, ${showSpan(item[0], item[1])}`,
                          track.alike > 1 && `in one of ${counted(track.alike, `${track.role} group`)}`,
                      ]
                    : null;
            });
        }),
    );

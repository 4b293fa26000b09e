/* Scales, and axes that name their unit. */
import { unitFor } from "./format.js";
import { path, text, textWidth } from "./marks.js";

/** @type {(from: number, to: number, start: number, end: number) => Scale} */
export const linear = (from, to, start, end) => ({
    from,
    to,
    at: value => start + ((value - from) / (to - from)) * (end - start),
    value: pixel => from + ((pixel - start) / (end - start)) * (to - from),
});

/** @type {(view: { from: number, to: number }, frame: Frame) => Scale} */
export const across = (view, frame) => linear(view.from, view.to, frame.left, frame.right);

/**
 * A scale from zero to a little over `most`.
 * @type {(most: number, band: Band) => Scale}
 */
export const upward = (most, band) => linear(0, most > 0 ? 1.06 * most : 1, band.bottom, band.top);

/** Round values in the unit that suits the scale, at least `apart` pixels from each other. */
const roundTicks = (/** @type {Scale} */ scale, /** @type {Units} */ units, /** @type {number} */ apart, least = 0) => {
    const [unit, size] = unitFor(scale.to, units);
    const rough = Math.max(least, Math.abs(scale.value(apart) - scale.value(0)) / size);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * ([1, 2, 5].find(multiple => multiple * power >= rough) || 10);
    const digits = Math.min(12, Math.max(0, -Math.floor(Math.log10(step) + 1e-9)));
    const first = Math.ceil(scale.from / size / step - 1e-9),
        last = Math.floor(scale.to / size / step + 1e-9);
    const ticks = Array.from({ length: Math.min(100, last - first + 1) }, (_, i) => ({
        pixel: scale.at((first + i) * step * size),
        words: ((first + i) * step).toLocaleString("en-US", {
            minimumFractionDigits: digits,
            maximumFractionDigits: digits,
        }),
    }));
    return { unit, ticks };
};

/** @type {(title: string, unit: string) => string} */
const withUnit = (title, unit) => (unit ? `${title} (${unit})` : title);

/** @type {(frame: Frame, ticks: { pixel: number, words: string }[], title: string) => void} */
export const labelledAxis = (frame, ticks, title) => {
    const marks = ticks.map(({ pixel }) => `M${pixel} ${frame.bottom}v4`).join("");
    path(frame.front, "baseline", `M${frame.left} ${frame.bottom}H${frame.right}${marks}`);
    for (const { pixel, words } of ticks)
        if (pixel + textWidth(words) / 2 < frame.width)
            text(frame.front, pixel, frame.bottom + 14, words, "middle", "tick");
    text(frame.front, frame.right, frame.bottom + 31, title, "end", "title");
};

/**
 * `least` is the smallest step between ticks.
 * @type {(frame: Frame, x: Scale, title: string, units: Units, least?: number) => void}
 */
export const bottomAxis = (frame, x, title, units, least) => {
    const { unit, ticks } = roundTicks(x, units, x.to > 1e4 * (x.to - x.from) ? 90 : 56, least);
    labelledAxis(frame, ticks, withUnit(title, unit));
};

/**
 * The title goes above the axis, so that it need not be rotated.
 * @type {(frame: Frame, y: Scale, title: string, units: Units) => void}
 */
export const leftAxis = (frame, y, title, units) => {
    const { unit, ticks } = roundTicks(y, units, 28);
    path(frame.back, "grid", ticks.map(({ pixel }) => `M${frame.left} ${pixel}H${frame.right}`).join(""));
    for (const { pixel, words } of ticks) text(frame.front, frame.left - 7, pixel, words, "end");
    text(frame.front, 0, y.at(y.to) - 13, withUnit(title, unit), "start", "title");
};

/**
 * The report gives every time in seconds, so the axis does too.
 * @type {(frame: Frame, x: Scale) => void}
 */
export const clockAxis = (frame, x) => bottomAxis(frame, x, "Time after the start of the capture", [["s", 1]]);

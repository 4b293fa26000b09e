/* Resamples binned series to the pixels of a plot. */
import { leftAxis, upward } from "./axes.js";
import { BITRATES } from "./format.js";
import { path } from "./marks.js";
import { viewOf } from "./zoom.js";

/** @type {(series: Series) => number} */
export const endOf = series => series.origin + series.width * series.levels.length;

/** @type {(series: Series) => View} */
export const viewOfSeries = series => viewOf(series.origin, endOf(series), 24 * series.width);

/** @type {(values: number[]) => number} */
export const largest = values => values.reduce((a, b) => Math.max(a, b), 0);

/** One value for each column of pixels: the mean of the bins under it, or their highest. `least` widens a column. */
export const columnsOf = (
    /** @type {Series} */ series,
    /** @type {Scale} */ x,
    { highest = false, least = 0 } = {},
) => {
    const left = Math.round(x.at(x.from)),
        reach = Math.max(least, x.value(1) - x.value(0)) / series.width;
    return Array.from({ length: Math.round(x.at(x.to)) - left }, (_, column) => {
        const from = (x.value(left + column + 0.5) - series.origin) / series.width - reach / 2,
            to = from + reach;
        let level = 0;
        for (let bin = Math.max(0, Math.floor(from)); bin < Math.min(to, series.levels.length); bin++) {
            const share = (Math.min(to, bin + 1) - Math.max(from, bin)) / reach;
            level = highest ? Math.max(level, series.levels[bin]) : level + share * series.levels[bin];
        }
        return level * series.unit;
    });
};

/**
 * The area between two rows of columns; the lower row is zero by default.
 * @type {(left: number, y: Scale, upper: number[], lower?: number[]) => string}
 */
export const areaOf = (left, y, upper, lower = upper.map(() => 0)) => {
    const out = upper.map((value, i) => `V${y.at(value).toFixed(1)}H${left + i + 1}`);
    const back = lower.map((value, i) => `V${y.at(value).toFixed(1)}H${left + i}`).reverse();
    return `M${left} ${y.at(0)}${out.join("")}${back.join("")}Z`;
};

/** @type {(columns: number[], frame: Frame, pixel: number) => number | undefined} */
export const columnAt = (columns, frame, pixel) => columns[Math.floor(pixel - frame.left)];

/**
 * Draws rates, stacked from the first, into a band of the frame.
 * @type {(frame: Frame, band: Band, layers: [string, number[]][], title?: string, most?: number) => void}
 */
export const drawRates = (frame, band, layers, title = "Rate on the wire", most = 0) => {
    const sums = [layers[0][1].map(() => 0)];
    for (const [, columns] of layers) sums.push(columns.map((value, i) => value + sums[sums.length - 1][i]));
    const y = upward(most || largest(sums[layers.length]), band);
    leftAxis(frame, y, title, BITRATES);
    layers.forEach(([hue], i) => path(frame.body, `solid ${hue}`, areaOf(frame.left, y, sums[i + 1], sums[i])));
};

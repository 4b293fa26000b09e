/* The spectrum of the rate, with the chosen period and its harmonics. */
import { across, bottomAxis, leftAxis, upward } from "./axes.js";
import { HERTZ, counted, showHertz, showRange, showSeconds } from "./format.js";
import { marker, path, rectangle, text } from "./marks.js";
import { SWATCH, figure, legend } from "./parts.js";
import { plot } from "./plot.js";
import { areaOf, columnAt, columnsOf, endOf, largest } from "./series.js";
import { viewOf, zoomControls } from "./zoom.js";

const HARMONICS_SHOWN = 12.5;

/** @type {(frame: Frame, x: Scale, cadence: Job["cadence"]) => void} */
const drawHarmonics = (frame, x, { period_s: period, period_low_s: low, period_high_s: high }) => {
    if (!period || !low || !high) return;
    const apart = x.at(1 / period) - x.at(0);
    for (let n = Math.max(1, Math.ceil(x.from * period)); n <= x.to * period && apart > 3; n++) {
        const pixel = x.at(n / period);
        path(
            frame.back,
            n === 1 ? "line orange" : "whisker dashed orange",
            `M${pixel} ${frame.top + 16}V${frame.bottom}`,
        );
        if (n === 1) text(frame.front, pixel, frame.top + 7, "step", "middle", "strong halo");
        else if (apart > 26 || (n % 4 === 0 && apart > 8))
            text(frame.front, pixel, frame.top + 7, `×${n}`, "middle", "halo");
    }
    path(frame.body, "tint orange", rectangle(x.at(1 / high), frame.top + 16, x.at(1 / low), frame.bottom));
};

/** @type {(spectrum: Spectrum, cadence?: Job["cadence"]) => string} */
const spectrumCaption = ({ peak_hz: peak, steps }, cadence) => {
    const highest = peak ? ` The highest peak is at ${showHertz(peak)}, or one cycle in ${showSeconds(1 / peak)}.` : "";
    if (!cadence || !cadence.period_s)
        return `No period was chosen${cadence ? `: ${cadence.period_reason}` : ""}.${highest}`;
    return (
        `Over ${counted(steps, "step")} of ${showSeconds(cadence.period_s)}.${highest} ` +
        "It need not be the step, which is found from the bytes."
    );
};

/** @type {(spectrum: Spectrum, cadence?: Job["cadence"]) => HTMLElement} */
export const spectrumFigure = (spectrum, cadence) => {
    const period = cadence && cadence.period_s,
        peak = spectrum.peak_hz;
    const view = viewOf(0, endOf(spectrum), 16 * spectrum.width);
    if (period) view.to = Math.min(view.max, Math.max(HARMONICS_SHOWN / period, 1.1 * (peak || 0)));
    const picture = plot({
        label: "Power of the rate by frequency",
        height: 270,
        draw(frame) {
            const x = across(view, frame),
                columns = columnsOf(spectrum, x, { highest: true });
            const y = upward(1.2 * largest(columns), frame);
            leftAxis(frame, y, "Share of the power", [["%", 0.01]]);
            if (cadence) drawHarmonics(frame, x, cadence);
            path(frame.body, "solid blue", areaOf(frame.left, y, columns));
            if (peak)
                path(
                    frame.body,
                    "solid ink",
                    marker(x.at(peak), y.at(columnAt(columns, frame, x.at(peak)) || 0) - 7, 3, 4),
                );
            bottomAxis(frame, x, "Frequency", HERTZ);
            return pixel => {
                const power = columnAt(columns, frame, pixel),
                    hertz = x.value(pixel);
                return power === undefined || hertz <= 0
                    ? null
                    : [
                          `${showHertz(hertz)}, a cycle of ${showSeconds(1 / hertz)}`,
                          `${(100 * power).toPrecision(2)}% of the power`,
                          period ? `${(hertz * period).toFixed(2)} cycles a step` : null,
                      ];
            };
        },
    });
    const keys = legend(
        Boolean(period) && ["step, 95% interval", "tint orange"],
        Boolean(period) && ["harmonics", "whisker dashed orange", SWATCH.upright],
        peak !== null && ["highest peak", "solid ink", marker(7, 6, 3, 4)],
    );
    return figure(
        "Spectrum",
        spectrumCaption(spectrum, cadence),
        keys,
        zoomControls(picture, [view], ({ from, to }) => showRange(showHertz, from, to)),
        picture.node,
    );
};

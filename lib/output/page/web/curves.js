/* Bits against an ordered setting, such as the time watched: one curve for each defense. */
import { labelledAxis, leftAxis, linear, upward } from "./axes.js";
import { showAchieved } from "./format.js";
import { HUES, marker, nearest, path, polyline } from "./marks.js";
import { foldedTable, legend, specCode } from "./parts.js";
import { plot } from "./plot.js";
import { drawPrior } from "./tradeoff.js";

/** @type {(names: string[]) => HTMLElement} */
export const curveLegend = names =>
    legend(...names.map((name, i) => [name, `solid ${HUES[i % HUES.length]}`, marker(7, 7, 4, i)]));

/** @type {(titles: { x: string, y: string }, settings: string[], curves: Curve[], priorBits: number) => HTMLElement} */
export const curvePlot = (titles, settings, curves, priorBits) =>
    plot({
        label: `${titles.y} against ${titles.x.toLowerCase()}`,
        height: 280,
        draw(frame) {
            const x = linear(-0.4, settings.length - 0.6, frame.left, frame.right);
            const y = upward(1.05 * priorBits, { top: frame.top, bottom: frame.bottom - 8 });
            leftAxis(frame, y, titles.y, [["bits", 1]]);
            drawPrior(frame, y, priorBits);
            labelledAxis(
                frame,
                settings.map((words, i) => ({ pixel: x.at(i), words })),
                titles.x,
            );
            const dots = curves.flatMap(({ name, points }, n) => {
                const hue = HUES[n % HUES.length],
                    nudge = (n - (curves.length - 1) / 2) * Math.min(6, 30 / curves.length);
                const own = points.flatMap((point, i) =>
                    point.value !== null
                        ? [{ name, point, setting: settings[i], x: x.at(i) + nudge, y: y.at(point.value) }]
                        : [],
                );
                path(frame.body, `line ${hue}`, polyline(own.map(dot => [dot.x, dot.y])));
                path(
                    frame.body,
                    `whisker ${hue}`,
                    own.map(dot => `M${dot.x} ${y.at(dot.point.low || 0)}V${y.at(dot.point.high || 0)}`).join(""),
                );
                path(frame.front, `dot ${hue}`, own.map(dot => marker(dot.x, dot.y, 4, n)).join(""));
                return own;
            });
            return (px, py) => {
                const dot = dots[nearest(dots, other => Math.hypot(other.x - px, other.y - py), 24)];
                return dot ? [dot.name, `${dot.setting}: ${showAchieved(dot.point)} bits`] : null;
            };
        },
    }).node;

/** @type {(name: string, settings: string[], curves: Curve[]) => HTMLElement} */
export const curveTable = (name, settings, curves) =>
    foldedTable(name, ["Defense", ...settings.map(setting => `#${setting}`)], curves, curve => [
        specCode(curve.name),
        ...curve.points.map(showAchieved),
    ]);

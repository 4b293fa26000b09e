/* Bits as bars, each with the floor of its interval and its figure. */
import { bottomAxis, linear } from "./axes.js";
import { showAchieved, showBits } from "./format.js";
import { path, rectangle, text, textWidth } from "./marks.js";
import { shortener } from "./names.js";
import { plot } from "./plot.js";
import { largest } from "./series.js";

const BAR_PITCH = 38;

/** @type {(label: string, bars: (Interval & { name: string })[], priorBits: number) => HTMLElement} */
export const barPlot = (label, bars, priorBits) =>
    plot({
        label: `${label}: ${bars.map(bar => `${bar.name} ${showBits(bar.value)}`).join(", ")}`,
        height: bars.length * BAR_PITCH + 44,
        margins: { left: 16, right: 16, top: 0 },
        draw(frame) {
            const x = linear(0, priorBits || 1, frame.left, frame.right);
            const short = shortener(
                bars.map(bar => bar.name),
                true,
            );
            const room =
                frame.right - frame.left - 12 - largest(bars.map(bar => textWidth(showAchieved(bar))));
            bars.forEach((bar, i) => {
                const top = i * BAR_PITCH + 19,
                    figures = showAchieved(bar);
                text(frame.front, frame.left, top - 9, short(bar.name, room), "start", "strong");
                text(frame.front, frame.right, top - 9, figures, "end");
                path(frame.back, "well", rectangle(frame.left, top, frame.right, top + 12));
                path(frame.body, "solid blue", rectangle(frame.left, top, x.at(bar.value || 0), top + 12));
                path(frame.body, "thin ink", `M${x.at(bar.low || 0)} ${top + 2}v8v-4H${x.at(bar.value || 0)}`);
            });
            bottomAxis(frame, x, "Leaked", [["bits", 1]]);
            return () => null;
        },
    }).node;

/* The job's traffic before and after a defense, on one scale. */
import { across, clockAxis } from "./axes.js";
import { menu } from "./choosers.js";
import { aside, box } from "./dom.js";
import { sentence, showBitrate } from "./format.js";
import { blankFigure, figure } from "./parts.js";
import { plot } from "./plot.js";
import { columnAt, columnsOf, drawRates, endOf, largest } from "./series.js";
import { describeSpan } from "./timeline.js";
import { extendView, viewOf, zoomControls } from "./zoom.js";

const REPLAY_HEIGHT = 150;

/** @type {(before: Series, after: Series, view: View) => HTMLElement[]} */
const replayPlot = (before, after, view) => {
    extendView(view, Math.max(endOf(before), endOf(after)));
    const picture = plot({
        label: "The rate over time, before and after the defense",
        height: 2 * REPLAY_HEIGHT + 44,
        margins: { top: 0 },
        draw(frame) {
            const x = across(view, frame),
                [open, hidden] = [before, after].map(series => columnsOf(series, x));
            const most = largest([...open, ...hidden]);
            drawRates(
                frame,
                { top: 26, bottom: REPLAY_HEIGHT - 4 },
                [["blue", open]],
                "Before: rate on the wire",
                most,
            );
            drawRates(
                frame,
                { top: REPLAY_HEIGHT + 34, bottom: frame.bottom },
                [["green", hidden]],
                "After: rate on the wire",
                most,
            );
            clockAxis(frame, x);
            return pixel => {
                const [was, is] = [open, hidden].map(columns => columnAt(columns, frame, pixel));
                return was === undefined ? null : [`${showBitrate(is || 0)} after`, `${showBitrate(was)} before`];
            };
        },
    });
    return [zoomControls(picture, [view], describeSpan), picture.node];
};

/** @typedef {{ defense: string }} Named */
/** @type {(replays: Replays, rows: Named[], preferred: string | undefined, caption: string) => HTMLElement} */
export const replayFigure = ({ before, after, cut }, rows, preferred, caption) => {
    const drawn = after.flatMap((rate, i) => (rate ? [{ rate, name: rows[i].defense }] : []));
    if (!drawn.length) return blankFigure("Before and after", "No defense was applied; name one with --defense");
    const stage = box(""),
        view = viewOf(0, endOf(before), 24 * before.width);
    const choose = (/** @type {number} */ index) => {
        const { rate } = drawn[index];
        stage.replaceChildren(
            ...(typeof rate === "string" ? [box("blank", aside(sentence(rate)))] : replayPlot(before, rate, view)),
        );
    };
    const first = Math.max(
        0,
        drawn.findIndex(({ name }) => name === preferred),
    );
    choose(first);
    return figure(
        "Before and after",
        caption + (cut ? " The run is cut after 100 of its undefended steps." : ""),
        menu(
            "Defense",
            drawn.map(({ name }) => name),
            first,
            choose,
        ),
        stage,
    );
};

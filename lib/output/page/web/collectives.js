/* The collectives in view, without a pointer: one by one with keys, and as a table that follows the zoom. */
import { aside, box, el } from "./dom.js";
import { counted, showCount, showSeconds } from "./format.js";
import { overlaps, path, spans } from "./marks.js";
import { cappedTable } from "./parts.js";
import { ROW, ROW_GAP, collectiveBytes, trackName } from "./rows.js";

const COLLECTIVES_HELP = "With the focus on the picture, N and P read the next and the previous one.";

/**
 * @typedef {{ track: Track, row: number, item: number[] }} Listed
 * @typedef {object} CollectiveReader
 * @property {(frame: Frame, x: Scale, top: number) => void} follow to be called whenever the rows are drawn
 * @property {(picture: Plot) => Child[]} attach listens to the plot's keys, and gives what goes under it
 */

/** @type {(collectives: Collectives, view: View, showStart: (item: number[]) => string) => CollectiveReader} */
export const collectiveReader = ({ tracks, kinds }, view, showStart) => {
    const all = tracks
        .flatMap((track, row) => track.items.map(item => ({ track, row, item })))
        .sort((a, b) => a.item[0] - b.item[0] || a.row - b.row);
    const status = el("p", { class: "aside reading", role: "status" }),
        content = box("");
    const details = el("details", {}, el("summary", {}, "Collectives in view as a table"), content);
    /** @type {Listed | undefined} */
    let chosen;
    let tabled = "";

    const inView = () => all.filter(({ item }) => overlaps(item, view));
    /** @type {(entry: Listed) => string[]} */
    const cells = ({ track, item }) => [
        kinds[item[2]],
        trackName(track),
        showStart(item),
        showSeconds(item[1] - item[0]),
        collectiveBytes(item),
    ];
    const updateTable = () => {
        if (!details.open || tabled === `${view.from} ${view.to}`) return;
        tabled = `${view.from} ${view.to}`;
        const shown = inView();
        content.replaceChildren(
            shown.length
                ? cappedTable("Collectives in view", ["Kind", "Group", "#Start", "#Length", "#Size"], shown, cells)
                : aside("No collective is in view."),
        );
    };
    const updateStatus = () => {
        const shown = inView();
        if (chosen && !shown.includes(chosen)) chosen = undefined;
        let words = `${counted(shown.length, "collective")} in view. ${shown.length ? COLLECTIVES_HELP : ""}`;
        if (chosen) {
            const [kind, group, start, length, size] = cells(chosen);
            words =
                `${showCount(shown.indexOf(chosen) + 1)} of ${showCount(shown.length)} in view: ` +
                `${kind} of ${size} in the group “${group}”, at ${start} for ${length}.`;
        }
        if (words !== status.textContent) status.textContent = words;
    };
    /** @type {(key: string) => Listed | undefined} */
    const choiceFor = key => {
        const shown = inView(),
            at = chosen ? shown.indexOf(chosen) : -1;
        return key === "n" ? shown[(at + 1) % shown.length] : shown[(at > 0 ? at : shown.length) - 1];
    };

    return {
        follow(frame, x, top) {
            updateStatus();
            updateTable();
            if (!chosen) return;
            const y = top + chosen.row * (ROW + ROW_GAP);
            path(frame.front, "line ink chosen", spans([chosen.item], x, y, y + ROW));
        },
        attach({ node, redraw }) {
            if (!all.length) return [];
            details.addEventListener("toggle", updateTable);
            node.setAttribute("aria-keyshortcuts", `${node.getAttribute("aria-keyshortcuts")} N P Escape`);
            node.addEventListener("keydown", event => {
                const key = event.key.toLowerCase();
                if (event.ctrlKey || event.metaKey || event.altKey || !["n", "p", "escape"].includes(key)) return;
                event.preventDefault();
                chosen = key === "escape" ? undefined : choiceFor(key);
                redraw();
            });
            return [status, details];
        },
    };
};

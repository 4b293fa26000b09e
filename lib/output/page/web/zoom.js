/* Zooming and panning by buttons, keys, wheel and dragging. */
import { box, el } from "./dom.js";

export const ZOOM_HELP =
    "Drag across a picture to zoom in, and drag again to pan. The wheel zooms with Ctrl, or once " +
    "the picture has the focus. Keys: + and − zoom, the arrows pan, and 0 resets.";

/** @type {(min: number, max: number, least: number) => View} */
export const viewOf = (min, max, least) => ({ min, max, from: min, to: max, least: Math.min(least, max - min) });

/** @type {(view: View) => boolean} */
const isWhole = view => view.to - view.from >= 0.9999 * (view.max - view.min);

/**
 * Moves the end of a view's data to `max`. A range that the reader has zoomed into is kept, even past `max`.
 * @type {(view: View, max: number) => void}
 */
export const extendView = (view, max) => {
    if (isWhole(view)) Object.assign(view, { from: view.min, to: max });
    view.max = Math.max(max, view.to);
};

/** Scales the view around the point `about` and pans it by `shift`, both as shares of its width. */
const move = (/** @type {View} */ view, /** @type {number} */ factor, about = 0.5, shift = 0) => {
    const old = view.to - view.from,
        width = Math.min(view.max - view.min, Math.max(view.least, old * factor));
    view.from = Math.max(view.min, Math.min(view.max - width, view.from + about * (old - width) + shift * old));
    view.to = view.from + width;
};

/**
 * The first view is the horizontal axis, and an optional second one the vertical.
 * @typedef {{ picture: Plot, views: View[], changed(): void }} Zoomed
 */

/**
 * An event's position, as shares of the frame's width and height.
 * @type {(picture: Plot, event: MouseEvent) => number[]}
 */
const sharesAt = ({ node, frame }, event) => {
    if (!frame) return [0.5, 0.5];
    const bounds = node.getBoundingClientRect();
    return [
        (event.clientX - bounds.left - frame.left) / (frame.right - frame.left),
        (event.clientY - bounds.top - frame.top) / (frame.bottom - frame.top),
    ];
};

/** @type {(share: number) => number} */
const within = share => Math.max(0, Math.min(1, share));

/** @type {(zoomed: Zoomed, factor: number, about?: number[]) => void} */
const zoomBy = ({ views, changed }, factor, about = [0.5, 0.5]) => {
    views.forEach((view, i) => move(view, factor, within(about[i])));
    changed();
};

/** @type {(zoomed: Zoomed, shifts: number[]) => void} */
const panBy = ({ views, changed }, shifts) => {
    views.forEach((view, i) => move(view, 1, 0, shifts[i]));
    changed();
};

/**
 * When everything is in view there is nothing to pan, so a drag picks the part to zoom into.
 * @type {(zoomed: Zoomed) => void}
 */
const listenToDrags = zoomed => {
    const { picture, views } = zoomed,
        { node } = picture;
    /** @type {{ from: number[], x: number, brush: HTMLElement | null } | null} */
    let drag = null;
    const drop = () => {
        if (drag && drag.brush) drag.brush.remove();
        drag = null;
    };
    node.addEventListener("pointerdown", event => {
        drop();
        if (event.button) return;
        drag = { from: sharesAt(picture, event), x: event.clientX, brush: views.every(isWhole) ? box("brush") : null };
        node.setPointerCapture(event.pointerId);
    });
    node.addEventListener("pointermove", event => {
        if (!drag) return;
        const from = drag.from,
            to = sharesAt(picture, event);
        if (!drag.brush) {
            drag.from = to;
            panBy(zoomed, [from[0] - to[0], from[1] - to[1]]);
            return;
        }
        drag.brush.style.left = `${Math.min(drag.x, event.clientX) - node.getBoundingClientRect().left}px`;
        drag.brush.style.width = `${Math.abs(event.clientX - drag.x)}px`;
        node.append(drag.brush);
    });
    node.addEventListener("pointerup", event => {
        if (drag && drag.brush && Math.abs(event.clientX - drag.x) > 6) {
            const from = drag.from.map(within),
                to = sharesAt(picture, event).map(within);
            views.forEach((view, i) => {
                const middle = view.from + ((view.to - view.from) * (from[i] + to[i])) / 2;
                move(view, Math.abs(to[0] - from[0]));
                move(view, 1, 0, (middle - (view.from + view.to) / 2) / (view.to - view.from));
            });
            zoomed.changed();
        }
        drop();
    });
    node.addEventListener("pointercancel", drop);
};

/**
 * A bare wheel scrolls the page until the picture has the focus.
 * @type {(zoomed: Zoomed) => void}
 */
const listenToWheel = zoomed => {
    const { picture } = zoomed;
    picture.node.addEventListener(
        "wheel",
        event => {
            const zoomsOutOfNothing = event.deltaY > 0 && zoomed.views.every(isWhole);
            if (!event.ctrlKey && !event.metaKey && (document.activeElement !== picture.node || zoomsOutOfNothing))
                return;
            event.preventDefault();
            const pixels = event.deltaMode ? 30 : 1;
            if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) panBy(zoomed, [(pixels * event.deltaX) / 800, 0]);
            else
                zoomBy(
                    zoomed,
                    Math.exp(Math.max(-1, Math.min(1, (pixels * event.deltaY) / 250))),
                    sharesAt(picture, event),
                );
        },
        { passive: false },
    );
    picture.node.addEventListener("dblclick", event => zoomBy(zoomed, 1 / 3, sharesAt(picture, event)));
};

/** @type {(zoomed: Zoomed) => void} */
const listenToKeys = zoomed =>
    zoomed.picture.node.addEventListener("keydown", event => {
        /** @type {Record<string, number | undefined>} */
        const factors = { "+": 0.5, "=": 0.5, "-": 2, 0: Infinity };
        /** @type {Record<string, number[] | undefined>} */
        const shifts = { ArrowLeft: [-0.2, 0], ArrowRight: [0.2, 0], ArrowUp: [0, -0.2], ArrowDown: [0, 0.2] };
        const factor = factors[event.key],
            shift = shifts[event.key];
        if (event.ctrlKey || event.metaKey || event.altKey) return;
        if (factor) zoomBy(zoomed, factor);
        else if (shift && (shift[0] || zoomed.views.length > 1)) panBy(zoomed, shift);
        else return;
        event.preventDefault();
    });

/**
 * Lets the reader change the views that a plot draws, and gives the buttons for it.
 * @type {(picture: Plot, views: View[], describe: (view: View) => string) => HTMLElement}
 */
export const zoomControls = (picture, views, describe) => {
    const status = el("output");
    let pending = 0;
    const changed = () => {
        describeState();
        cancelAnimationFrame(pending);
        pending = requestAnimationFrame(picture.redraw);
    };
    const zoomed = { picture, views, changed };
    /** @type {(sign: string, name: string, factor: number) => HTMLElement} */
    const button = (sign, name, factor) => {
        const node = el("button", { type: "button", "aria-label": name, title: `${name}. ${ZOOM_HELP}` }, sign);
        node.addEventListener("click", () => zoomBy(zoomed, factor));
        return node;
    };
    const buttons = [button("+", "Zoom in", 0.5), button("−", "Zoom out", 2), button("All", "Show all", Infinity)];
    const describeState = () => {
        const whole = views.every(isWhole);
        status.textContent = whole ? "" : describe(views[0]);
        picture.node.classList.toggle("zoomed", !whole);
        for (const node of buttons.slice(1)) node.setAttribute("aria-disabled", String(whole));
    };
    picture.node.tabIndex = 0;
    picture.node.setAttribute("aria-keyshortcuts", "Plus - ArrowLeft ArrowRight 0");
    for (const listen of [listenToDrags, listenToWheel, listenToKeys]) listen(zoomed);
    describeState();
    return box("zoom", status, ...buttons);
};

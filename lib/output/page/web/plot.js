/* A drawing that follows the width of its card, with a tooltip. */
import { box, el, svg } from "./dom.js";

/** @type {(spec: PlotSpec, width: number, height: number) => Frame} */
const frameFor = (spec, width, height) => {
    const asked = typeof spec.margins === "function" ? spec.margins(width) : spec.margins;
    const margins = { left: 44, right: 12, top: 24, bottom: 40, ...asked };
    const left = margins.left,
        top = margins.top;
    const right = Math.max(left + 1, width - margins.right),
        bottom = Math.max(top + 1, height - margins.bottom);
    const inner = { x: left, y: top, width: right - left, height: bottom - top };
    const body = svg("svg", { ...inner, viewBox: Object.values(inner).join(" ") });
    return { width, left, right, top, bottom, back: svg("g"), body, front: svg("g") };
};

/** @type {(node: HTMLElement, tip: HTMLElement, probe: Probe, event: PointerEvent) => void} */
const showTip = (node, tip, probe, event) => {
    const bounds = node.getBoundingClientRect(),
        x = event.clientX - bounds.left,
        y = event.clientY - bounds.top;
    const lines = probe(x, y);
    tip.hidden = !lines;
    if (!lines) return;
    tip.replaceChildren(...lines.filter(Boolean).map(line => el("div", {}, line)));
    const left = x + 14 + tip.offsetWidth > bounds.width ? x - 14 - tip.offsetWidth : x + 14;
    tip.style.left = `${Math.max(0, left)}px`;
    tip.style.top = `${y + 16}px`;
};

/** @type {(spec: PlotSpec) => Plot} */
export const plot = spec => {
    const picture = svg("svg", { "aria-hidden": "true" }),
        tip = box("tip");
    const node = el("div", { class: "plot", role: "img", "aria-label": spec.label }, picture, tip);
    /** @type {Probe} */
    let probe = () => null;
    let width = 0;
    /** @type {Plot} */
    const self = {
        node,
        frame: null,
        redraw() {
            width = node.clientWidth;
            if (!width) return;
            const height = typeof spec.height === "number" ? spec.height : Math.round(spec.height(width));
            const frame = (self.frame = frameFor(spec, width, height));
            probe = spec.draw(frame);
            picture.setAttribute("viewBox", `0 0 ${width} ${height}`);
            picture.replaceChildren(frame.back, frame.body, frame.front);
            tip.hidden = true;
        },
    };
    tip.hidden = true;
    /* Drawing changes the height, which an observer must not do while it is being called. */
    new ResizeObserver(() => requestAnimationFrame(() => node.clientWidth !== width && self.redraw())).observe(node);
    node.addEventListener("pointermove", event => event.buttons || showTip(node, tip, probe, event));
    node.addEventListener("pointerup", event => showTip(node, tip, probe, event));
    node.addEventListener("pointerleave", event => {
        tip.hidden = tip.hidden || event.pointerType === "mouse";
    });
    node.addEventListener("blur", () => {
        tip.hidden = true;
    });
    return self;
};

/* Controls that choose one of several views. */
import { box, el } from "./dom.js";

/**
 * A panel is made when it is first chosen.
 * @type {(label: string, names: string[], make: (index: number) => HTMLElement) => HTMLElement}
 */
export const tabs = (label, names, make) => {
    const panel = el("div", { role: "tabpanel", id: "panel" });
    const buttons = names.map((name, i) =>
        el("button", { type: "button", role: "tab", id: `tab${i}`, "aria-controls": "panel" }, name),
    );
    /** @type {HTMLElement[]} */
    const made = [];
    const choose = (/** @type {number} */ chosen) => {
        buttons.forEach((button, i) => {
            button.setAttribute("aria-selected", String(i === chosen));
            button.tabIndex = i === chosen ? 0 : -1;
        });
        panel.setAttribute("aria-labelledby", `tab${chosen}`);
        panel.replaceChildren((made[chosen] = made[chosen] || make(chosen)));
    };
    buttons.forEach((button, i) => {
        button.addEventListener("click", () => choose(i));
        button.addEventListener("keydown", event => {
            /** @type {Record<string, number | undefined>} */
            const targets = { ArrowLeft: i + names.length - 1, ArrowRight: i + 1, Home: 0, End: names.length - 1 };
            const target = targets[event.key];
            if (target === undefined) return;
            event.preventDefault();
            choose(target % names.length);
            buttons[target % names.length].focus();
        });
    });
    choose(0);
    return box("stack", el("div", { role: "tablist", "aria-label": label }, ...buttons), panel);
};

/** @type {(label: string, names: string[], first: number, choose: (index: number) => void) => HTMLElement} */
export const menu = (label, names, first, choose) => {
    const select = el("select", {}, ...names.map(name => el("option", {}, name)));
    select.selectedIndex = first;
    select.addEventListener("change", () => choose(select.selectedIndex));
    return el("label", {}, label, select);
};

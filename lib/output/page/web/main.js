/* Reads the document, and puts the page together. */
import { auditPage } from "./audit.js";
import { aside, bold, el } from "./dom.js";
import { gradientsPage } from "./gradients.js";
import { analyzePage, captureLine } from "./jobs.js";
import { leakagePage } from "./leakage.js";
import { bullets, folded } from "./parts.js";
import { scorePage } from "./score.js";
import { ZOOM_HELP } from "./zoom.js";

/**
 * Control characters and direction overrides in a name are shown as escapes.
 * @type {(key: string, value: unknown) => unknown}
 */
const madeVisible = (_key, value) =>
    typeof value === "string"
        ? value.replace(
              /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu,
              code => `\\u${code.charCodeAt(0).toString(16).padStart(4, "0")}`,
          )
        : value;

/** The page follows the system until the reader picks. */
const themeButton = () => {
    const button = el("button", { type: "button" }),
        system = matchMedia("(prefers-color-scheme: dark)");
    const apply = (/** @type {boolean} */ dark) => {
        document.documentElement.dataset.theme = dark ? "dark" : "light";
        button.textContent = dark ? "Light" : "Dark";
        button.setAttribute("aria-label", `Switch to the ${dark ? "light" : "dark"} theme`);
    };
    apply(system.matches);
    system.addEventListener("change", event => apply(event.matches));
    button.addEventListener("click", () => apply(document.documentElement.dataset.theme !== "dark"));
    return button;
};

/** @type {(page: AnyPage) => Child[]} */
const contentOf = page => {
    switch (page.kind) {
        case "analyze":
            return analyzePage(page);
        case "audit":
            return auditPage(page);
        case "gradients":
            return gradientsPage(page);
        case "score":
            return scorePage(page);
        default:
            return leakagePage(page);
    }
};

/** @type {AnyPage} */
const PAGE = JSON.parse(/** @type {HTMLElement} */ (document.getElementById("data")).textContent || "", madeVisible);

document.title = [PAGE.title, `fabtap ${PAGE.kind}`].filter(Boolean).join(" · ");
document.body.append(
    el(
        "header",
        {},
        bold("fabtap ", el("span", {}, PAGE.kind)),
        el("p", {}, [PAGE.title, "capture" in PAGE && captureLine(PAGE.capture)].filter(Boolean).join(" · ")),
        themeButton(),
    ),
    el(
        "main",
        { class: "stack" },
        PAGE.origin && el("p", { class: "notice origin" }, bold(PAGE.origin)),
        PAGE.damage.length > 0 &&
            el("div", { class: "notice" }, bold("This covers only what could be read."), bullets(PAGE.damage)),
        ...contentOf(PAGE),
    ),
    el(
        "footer",
        { class: "stack" },
        PAGE.notes.length > 0 && folded("Notes on the input", () => bullets(PAGE.notes)),
        aside(ZOOM_HELP),
        aside(`Made by fabtap ${PAGE.version}. This page is one file, and makes no network request.`),
    ),
);

/* The shape of one group of each role, with the links that were seen in it. */
import { aside, bold, box, el } from "./dom.js";
import { capitalized, showBytes, showCount } from "./format.js";
import { ROLE_HUES, marker, nearest, path, polyline, text, textWidth } from "./marks.js";
import { placeName } from "./matrix.js";
import { nameRoom, shortener } from "./names.js";
import { SWATCH, blankFigure, figure, legend } from "./parts.js";
import { plot } from "./plot.js";
import { largest } from "./series.js";

const MAX_NAMED = 16;
/**
 * The line style of each role. Roles that can occur in one job differ in dashes as well as in colour.
 * @type {Record<string, string>}
 */
const DASHES = { shard: "dashed", tensor: "dotted", pipeline: "dashed", expert: "dotted" };

/** @type {(group: Group) => string} */
const penOf = ({ role }) => `${ROLE_HUES[role] || "grey"} ${DASHES[role] || ""}`;

/**
 * A chain runs down the page, a star has its first host in the middle, and all else lies on a circle.
 * @type {(frame: Frame, topology: string, names: string[]) => number[][]}
 */
const layOut = (frame, topology, names) => {
    const count = names.length,
        x = (frame.left + frame.right) / 2,
        y = (frame.top + frame.bottom) / 2;
    const height = frame.bottom - frame.top,
        named = count <= MAX_NAMED && frame.right - frame.left > 380;
    const radius = Math.min(height / 2 - 24, frame.width / 2 - (named ? nameRoom(frame.width) + 14 : 24));
    if ((topology === "chain" && count <= 2 * MAX_NAMED) || count <= 2) {
        const pitch = Math.min(110, (height - 24) / Math.max(1, count - 1));
        return names.map((_, i) => [x - (count <= MAX_NAMED ? 36 : 0), y + pitch * (i - (count - 1) / 2), 0]);
    }
    const hubs = topology === "star" ? 1 : 0;
    return names.map((_, i) => {
        const angle = (2 * Math.PI * (i - hubs)) / (count - hubs) - Math.PI / 2;
        return i < hubs ? [x, y, Math.PI / 2] : [x + radius * Math.cos(angle), y + radius * Math.sin(angle), angle];
    });
};

/**
 * An arrow is offset to one side, so that the two directions of a link lie apart.
 * @type {(from: number[], to: number[], clear: number, side: number) => string[]}
 */
const arrow = ([x0, y0], [x1, y1], clear, side) => {
    const length = Math.hypot(x1 - x0, y1 - y0),
        dx = (x1 - x0) / length,
        dy = (y1 - y0) / length;
    /** @type {(along: number, out: number) => number[]} */
    const at = (along, out) => [x0 + dx * along + dy * (side + out), y0 + dy * along - dx * (side + out)];
    if (length < 2 * clear + 9) return [polyline([at(0, -side), at(length, -side)]), ""];
    const tip = length - clear;
    return [polyline([at(clear, 0), at(tip - 6, 0)]), `${polyline([at(tip, 0), at(tip - 7, 3), at(tip - 7, -3)])}Z`];
};

/** @type {(frame: Frame, places: number[][], cells: number[][], clear: number, pen: string) => void} */
const drawArrows = (frame, places, cells, clear, pen) => {
    const most = largest(cells.map(cell => cell[2])),
        pairs = new Set(cells.map(([from, to]) => `${from} ${to}`));
    const dense = cells.length > 4 * MAX_NAMED && cells.length > 2 * places.length;
    for (const heavy of [false, true]) {
        const arrows = cells
            .filter(([from, to, bytes]) => from !== to && bytes > most / 4 === heavy)
            .map(([from, to]) =>
                arrow(places[from], places[to], clear, pairs.has(`${to} ${from}`) && !dense ? 3 : 0),
            );
        path(frame.body, `${dense || !heavy ? "hair" : "line"} ${pen}`, arrows.map(([shaft]) => shaft).join(""));
        if (!dense) path(frame.body, `${heavy ? "solid" : "tint"} ${pen}`, arrows.map(([, head]) => head).join(""));
    }
};

/**
 * Places a host's name beside its dot if there is room, and otherwise above or below it.
 * @type {(frame: Frame, place: number[], words: string) => void}
 */
const nameHost = (frame, [x, y, angle], words) => {
    const width = textWidth(words),
        sideways = Math.cos(angle);
    if (Math.abs(sideways) > 0.2 && (sideways > 0 ? frame.right - x : x) > width + 13) {
        text(frame.front, x + 12 * sideways, y + 14 * Math.sin(angle), words, sideways > 0 ? "start" : "end", "halo");
        return;
    }
    const middle = Math.max(width / 2 + 1, Math.min(frame.right - width / 2 - 1, x));
    text(frame.front, middle, y + (Math.sin(angle) < -0.1 ? -16 : 16), words, "middle", "halo");
};

/**
 * The groups' hosts must all be among those of `links`.
 * @type {(label: string, topology: string, links: Links, groups: Group[], job: Job) => HTMLElement}
 */
const diagram = (label, topology, links, groups, job) => {
    const { names } = links,
        late = new Set(job.stragglers.map(({ host }) => host)),
        short = shortener([...job.hosts, ...names]);
    return plot({
        label,
        height: width => Math.min(width + 40, job.all_groups || job.groups.length < 3 ? 360 : 220),
        margins: { left: 0, right: 0, top: 0, bottom: 0 },
        draw(frame) {
            const places = layOut(frame, topology, names),
                radius = Math.max(1, Math.min(6, frame.bottom / 2.5 / names.length));
            for (const group of groups) {
                const own = group.links.names.map(name => places[names.indexOf(name)]);
                drawArrows(frame, own, group.links.cells, radius + 3, groups.length > 1 ? penOf(group) : "blue");
            }
            places.forEach(([x, y], i) => {
                if (late.has(names[i])) path(frame.front, "solid red", marker(x, y, Math.max(4, radius), 1));
                else path(frame.body, "solid ink", marker(x, y, radius));
                if (names.length <= MAX_NAMED) nameHost(frame, places[i], short(names[i], nameRoom(frame.width)));
            });
            return (px, py) => {
                const i = nearest(places, ([x, y]) => Math.hypot(x - px, y - py), 20);
                return i < 0 ? null : [placeName(links, i), late.has(names[i]) && "a straggler"];
            };
        },
    }).node;
};

/** @type {(group: Group) => string} */
const shapeOf = ({ partial, role, topology, links }) =>
    [
        partial && "part of a",
        role !== "other" && role,
        topology !== "unknown" ? topology : "group",
        topology !== "pair" && `of ${showCount(links.members)}`,
    ]
        .filter(Boolean)
        .join(" ");

/** @type {(group: Group, job: Job) => HTMLElement} */
const groupDiagram = (group, job) =>
    box(
        "",
        diagram(shapeOf(group), group.topology, group.links, [group], job),
        el("p", {}, bold(capitalized(shapeOf(group)))),
        aside(
            group.alike > 1 && `One of ${showCount(group.alike)}. `,
            job.steps.count > 0 && `It carries ${showBytes(group.step_bytes)} a step.`,
            group.links.each > 1 && ` Each dot is ${showCount(group.links.each)} hosts.`,
        ),
    );

/** @type {(job: Job) => HTMLElement[]} */
const wholeDiagram = job => {
    const { groups } = job,
        seen = groups.flatMap(group => group.links.names);
    const names = [...new Set([...job.matrix.names.filter(name => seen.includes(name)), ...seen])];
    const keys = groups
        .filter((group, i) => !i || group.role !== groups[i - 1].role)
        .map(group => [
            `${group.alike > 1 ? `${group.alike} × ` : ""}${shapeOf(group)}`,
            `line ${penOf(group)}`,
            SWATCH.across,
        ]);
    const links = { names, cells: [], each: 1, members: names.length };
    return [
        legend(...keys),
        box("diagrams", box("", diagram(keys.map(([words]) => words).join(", "), "ring", links, groups, job))),
    ];
};

/** @type {(job: Job) => HTMLElement} */
export const topologyFigure = job => {
    if (!job.groups.length) return blankFigure("Topology", "No group of hosts could be told apart");
    const diagrams =
        job.all_groups && job.groups.length > 1
            ? wholeDiagram(job)
            : [box("diagrams", ...job.groups.map(group => groupDiagram(group, job)))];
    return figure(
        "Topology",
        "The links that carry data within groups. A faint one carries little." +
            (job.stragglers.length ? " A diamond is a straggler." : ""),
        ...diagrams,
    );
};

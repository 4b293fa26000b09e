/* Bytes from each host to each other, with the hosts of a group side by side. */
import { across, linear } from "./axes.js";
import { svg } from "./dom.js";
import { counted, listed, showBytes, showCount } from "./format.js";
import { RAMP_STEPS, ROLE_HUES, marker, nearest, path, rectangle, text } from "./marks.js";
import { NAME_GAP, marginFor, nameRoom, shortener } from "./names.js";
import { blankFigure, figure, foldedTable, legend } from "./parts.js";
import { plot } from "./plot.js";
import { largest } from "./series.js";
import { viewOf, zoomControls } from "./zoom.js";

/** Each shade holds this many times the bytes of the one before. */
const SHADE_RATIO = 3;
/** Marks of links are at least this many pixels apart. */
const MARK_PITCH = 12;
/**
 * The marker() shape of each role. Roles that can occur in one job have different shapes.
 * @type {Record<string, number | undefined>}
 */
const ROLE_SHAPES = { pipeline: 1, tensor: 2, shard: 3, expert: 4 };

/** @type {(links: Links, place: number) => string} */
export const placeName = ({ names, each, members }, place) => {
    const more = Math.min(each, members - place * each) - 1;
    return more > 0 ? `${names[place]} and ${showCount(more)} more` : names[place];
};

/**
 * For each cell, the roles of the links in it.
 * @type {(matrix: Matrix) => string[][]}
 */
const rolesByCell = ({ cells, roles }) => {
    const byCell = cells.map(() => /** @type {string[]} */ ([]));
    for (const { role, cells: own } of roles) if (role !== "other") for (const i of own) byCell[i].push(role);
    return byCell;
};

/** @type {(matrix: Matrix, byCell: string[][]) => HTMLElement} */
const linksTable = (matrix, byCell) =>
    foldedTable(
        "Links",
        ["From", "To", "Role", "#Bytes"],
        matrix.cells.map((_, i) => i).sort((a, b) => matrix.cells[b][2] - matrix.cells[a][2]),
        i => {
            const [from, to, bytes] = matrix.cells[i];
            return [placeName(matrix, from), placeName(matrix, to), listed(byCell[i]) || "–", showBytes(bytes)];
        },
    );

/**
 * An outline shows the groups of one role. The links of the others lie outside it, and a pipeline's outline does not
 * show which stages are neighbours.
 * @type {(matrix: Matrix) => Matrix["roles"]}
 */
const markedRoles = ({ roles, blocks }) =>
    roles.filter(
        ({ role, cells }) =>
            cells.length && role !== "other" && (role === "pipeline" || !blocks.some(block => block.role === role)),
    );

/**
 * Where cells are smaller than a mark, only some cells get a mark, so that their shades still show.
 * @type {(frame: Frame, x: Scale, y: Scale, matrix: Matrix) => void}
 */
const markLinks = (frame, x, y, matrix) => {
    const pitch = x.at(1) - x.at(0),
        radius = Math.max(2.5, Math.min(5, pitch / 5)),
        stride = Math.ceil(MARK_PITCH / pitch);
    for (const { role, cells } of markedRoles(matrix)) {
        const marked = new Set();
        let d = "";
        for (const [row, column] of cells.map(i => matrix.cells[i])) {
            const patch = `${Math.floor(row / stride)} ${Math.floor(column / stride)}`;
            if (column + 1 < x.from || column > x.to || row + 1 < y.from || row > y.to || marked.has(patch)) continue;
            marked.add(patch);
            d += marker(x.at(column + 0.5), y.at(row + 0.5), radius, ROLE_SHAPES[role]);
        }
        path(frame.body, `dot ${ROLE_HUES[role]}`, d);
    }
};

/**
 * No cell is under two pixels wide, or a large ring would vanish.
 * @type {(frame: Frame, x: Scale, y: Scale, cells: number[][], most: number) => void}
 */
const drawCells = (frame, x, y, cells, most) => {
    const pitch = x.at(1) - x.at(0),
        gap = pitch > 8 ? 0.5 : Math.min(0, (pitch - 2) / 2);
    const shades = Array(RAMP_STEPS).fill("");
    for (const [row, column, bytes] of cells) {
        if (column + 1 < x.from || column > x.to || row + 1 < y.from || row > y.to) continue;
        const shade = Math.max(0, RAMP_STEPS - 1 - Math.floor(Math.log(most / bytes) / Math.log(SHADE_RATIO)));
        shades[shade] += rectangle(x.at(column) + gap, y.at(row) + gap, x.at(column + 1) - gap, y.at(row + 1) - gap);
    }
    shades.forEach((d, shade) => path(frame.body, `solid crisp ramp${shade}`, d));
};

/** @type {(frame: Frame, x: Scale, y: Scale, names: string[]) => void} */
const drawNames = (frame, x, y, names) => {
    const stride = 2 ** Math.max(0, Math.ceil(Math.log2(18 / (x.at(1) - x.at(0)))));
    for (let place = 0; place < names.length; place += stride) {
        const name = names[place],
            middle = place + 0.5;
        if (middle > y.from && middle < y.to) text(frame.front, frame.left - NAME_GAP, y.at(middle), name, "end");
        if (middle < x.from || middle > x.to) continue;
        const turned = svg("g", { transform: `translate(${x.at(middle)} ${frame.bottom + 8}) rotate(-50)` });
        text(turned, 0, 0, name, "end");
        frame.front.append(turned);
    }
    text(frame.front, frame.left - NAME_GAP, frame.top - 13, "From ↓", "end", "title");
    text(frame.front, frame.left, frame.top - 13, "To →", "start", "title");
};

/** @type {(frame: Frame, most: number) => void} */
const drawShadeKey = (frame, most) => {
    const left = frame.right + 10,
        height = Math.min(22, (frame.bottom - frame.top) / RAMP_STEPS);
    for (let i = 0; i < RAMP_STEPS; i++) {
        const top = frame.top + i * height;
        path(frame.front, `solid crisp ramp${RAMP_STEPS - 1 - i}`, rectangle(left, top, left + 8, top + height));
        if (i % 2 === 0) text(frame.front, left + 12, top + 2, showBytes(Math.round(most / SHADE_RATIO ** i)));
    }
};

/** @type {(matrix: Matrix) => string} */
const matrixCaption = ({ members, each, blocks }) =>
    [
        `Bytes on the wire, without acknowledgements, between ${counted(members, "host")}`,
        blocks.some(block => block.role) ? " in the order of their groups." : ".",
        each > 1 ? ` Each row and column is ${showCount(each)} hosts.` : "",
    ].join("");

/** @type {(matrix: Matrix) => HTMLElement} */
export const matrixFigure = matrix => {
    const { names, cells, blocks } = matrix;
    if (!cells.length)
        return blankFigure("Traffic matrix", "The hosts exchanged only acknowledgements and tiny messages");
    const most = largest(cells.map(cell => cell[2])),
        views = [0, 1].map(() => viewOf(0, names.length, 4));
    const short = shortener(names),
        byCell = rolesByCell(matrix);
    const labels = (/** @type {number} */ width) => names.map(name => short(name, nameRoom(width)));
    const margins = (/** @type {number} */ width) => {
        const left = marginFor(labels(width), 50);
        return { left, right: 72, top: 24, bottom: Math.round(0.77 * left) + 10 };
    };
    const picture = plot({
        label: "Bytes from each host to each other",
        height(width) {
            const { left, right, top, bottom } = margins(width);
            return Math.min(60 + 70 * names.length, 520, width - left - right) + top + bottom;
        },
        margins,
        draw(frame) {
            frame.right = frame.left + frame.bottom - frame.top;
            frame.body.setAttribute("width", String(frame.right - frame.left));
            frame.body.setAttribute("preserveAspectRatio", "xMinYMin slice");
            const x = across(views[0], frame),
                y = linear(views[1].from, views[1].to, frame.top, frame.bottom);
            path(frame.back, "well", rectangle(frame.left, frame.top, frame.right, frame.bottom));
            drawCells(frame, x, y, cells, most);
            for (const { role, from, to } of blocks)
                if (x.at(to) - x.at(from) > 9)
                    path(
                        frame.body,
                        role ? "line orange" : "thin dashed ink",
                        rectangle(x.at(from), y.at(from), x.at(to), y.at(to)),
                    );
            markLinks(frame, x, y, matrix);
            drawNames(frame, x, y, labels(frame.width));
            drawShadeKey(frame, most);
            return (px, py) => {
                const reach = Math.max(3, (x.at(1) - x.at(0)) / 2);
                const found = nearest(
                    cells,
                    ([row, column]) => Math.max(Math.abs(x.at(column + 0.5) - px), Math.abs(y.at(row + 0.5) - py)),
                    reach,
                );
                if (found < 0) return null;
                const [from, to, bytes] = cells[found];
                return [
                    showBytes(bytes),
                    `from ${placeName(matrix, from)}`,
                    `to ${placeName(matrix, to)}`,
                    byCell[found].length > 0 && `${listed(byCell[found])} link`,
                ];
            };
        },
    });
    const roles = [...new Set(blocks.map(block => block.role))];
    const named = roles.filter(Boolean);
    const keys = legend(
        named.length > 0 && [named.length === 1 && named[0] !== "other" ? `${named[0]} group` : "group", "line orange"],
        ...markedRoles(matrix).map(({ role }) => [
            `${role} link`,
            `dot ${ROLE_HUES[role]}`,
            marker(7, 7, 4.5, ROLE_SHAPES[role]),
        ]),
        roles.includes(null) && ["outside the job", "thin dashed ink"],
    );
    const describe = (/** @type {View} */ { from, to }) =>
        `${showCount(Math.round(to - from))} of ${showCount(names.length)} columns`;
    return figure(
        "Traffic matrix",
        matrixCaption(matrix),
        keys,
        zoomControls(picture, views, describe),
        picture.node,
        linksTable(matrix, byCell),
    );
};

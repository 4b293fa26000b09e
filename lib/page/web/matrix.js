/* Bytes from each host to each other, with the hosts of a group side by side. */
import { across, linear } from "./axes.js";
import { svg } from "./dom.js";
import { counted, showBytes, showCount, shortened } from "./format.js";
import { LETTER, RAMP_STEPS, nearest, path, rectangle, text } from "./marks.js";
import { blankFigure, figure, foldedTable, legend } from "./parts.js";
import { plot } from "./plot.js";
import { largest } from "./series.js";
import { viewOf, zoomControls } from "./zoom.js";

/** Each shade holds this many times the bytes of the one before. */
const SHADE_RATIO = 3;
const LONGEST_NAME = 15;

/** @type {(links: Links, place: number) => string} */
export const placeName = ({ names, each, members }, place) => {
    const more = Math.min(each, members - place * each) - 1;
    return more > 0 ? `${names[place]} and ${showCount(more)} more` : names[place];
};

/** @type {(links: Links, name: string) => HTMLElement} */
export const linksTable = (links, name) =>
    foldedTable(
        name,
        ["From", "To", "#Bytes"],
        [...links.cells].sort((a, b) => b[2] - a[2]),
        ([from, to, bytes]) => [placeName(links, from), placeName(links, to), showBytes(bytes)],
    );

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
        const name = shortened(names[place], LONGEST_NAME),
            middle = place + 0.5;
        if (middle > y.from && middle < y.to) text(frame.front, frame.left - 7, y.at(middle), name, "end");
        if (middle < x.from || middle > x.to) continue;
        const turned = svg("g", { transform: `translate(${x.at(middle)} ${frame.bottom + 8}) rotate(-50)` });
        text(turned, 0, 0, name, "end");
        frame.front.append(turned);
    }
    text(frame.front, frame.left - 7, frame.top - 13, "From ↓", "end", "title");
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
    const nameWidth = LETTER * Math.max(7, Math.min(LONGEST_NAME, largest(names.map(name => name.length))));
    const margins = { left: Math.round(nameWidth) + 6, right: 72, top: 24, bottom: Math.round(0.77 * nameWidth) + 14 };
    const picture = plot({
        label: "Bytes from each host to each other",
        height: width =>
            Math.min(60 + 70 * names.length, 520, width - margins.left - margins.right) + margins.top + margins.bottom,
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
            drawNames(frame, x, y, names);
            drawShadeKey(frame, most);
            return (px, py) => {
                const reach = Math.max(3, (x.at(1) - x.at(0)) / 2);
                const cell =
                    cells[
                        nearest(
                            cells,
                            ([row, column]) =>
                                Math.max(Math.abs(x.at(column + 0.5) - px), Math.abs(y.at(row + 0.5) - py)),
                            reach,
                        )
                    ];
                return cell
                    ? [showBytes(cell[2]), `from ${placeName(matrix, cell[0])}`, `to ${placeName(matrix, cell[1])}`]
                    : null;
            };
        },
    });
    const roles = [...new Set(blocks.map(block => block.role))];
    const named = roles.filter(Boolean);
    const keys = legend(
        named.length > 0 && [named.length === 1 && named[0] !== "other" ? `${named[0]} group` : "group", "line orange"],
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
        linksTable(matrix, "Links"),
    );
};

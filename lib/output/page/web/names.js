/* Shortens host names to fit a width while keeping them distinct. */
import { textWidth } from "./marks.js";

/** @type {(letter: string | undefined) => boolean} */
const isInWord = letter => /[\p{L}\p{M}\p{N}]/u.test(letter || "");

/**
 * For each name, its forks: the positions where it first differs from another name. If its word ends where
 * another's continues, as 16 does beside 160, the fork is the word's last letter.
 * @type {(names: string[][]) => number[][]}
 */
const forksOf = names => {
    const forks = names.map(() => /** @type {number[]} */ ([]));
    const pending = [{ alike: names.map((_, i) => i), at: 0 }];
    for (const { alike, at } of pending) {
        /** @type {Map<string | undefined, number[]>} */
        const branches = new Map();
        for (const i of alike) {
            const branch = branches.get(names[i][at]) || [];
            branches.set(names[i][at], branch);
            branch.push(i);
        }
        const goesOn = [...branches.keys()].some(isInWord);
        for (const i of branches.size > 1 ? alike : []) {
            const ended = at === names[i].length || (at > 0 && goesOn && !isInWord(names[i][at]));
            forks[i].push(ended ? at - 1 : at);
        }
        for (const branch of branches.values()) if (branch.length > 1) pending.push({ alike: branch, at: at + 1 });
    }
    return forks;
};

/**
 * The positions of each word's letters, with the punctuation before it.
 * @type {(letters: string[]) => number[][]}
 */
const wordsOf = letters => {
    /** @type {number[][]} */
    const words = [];
    letters.forEach((letter, i) => {
        if (!i || !isInWord(letter)) words.push([]);
        words[words.length - 1].push(i);
    });
    return words;
};

/**
 * Keeps the forks, then the words round them, then as much of the start as fits. An ellipsis stands for the rest.
 * @type {(letters: string[], forks: number[], fits: (label: string) => boolean) => string}
 */
const abridged = (letters, forks, fits) => {
    let kept = new Set(),
        label = "…";
    const keep = (/** @type {number[]} */ positions) => {
        const more = new Set([...kept, ...positions]);
        const longer = letters.map((letter, i) => (more.has(i) ? letter : !i || more.has(i - 1) ? "…" : "")).join("");
        if (!fits(longer)) return false;
        [kept, label] = [more, longer];
        return true;
    };
    const words = wordsOf(letters),
        lastFirst = [...forks].reverse();
    const wordAt = (/** @type {number} */ fork) => words.find(word => word.includes(fork)) || [];
    for (const fork of lastFirst) keep([fork]);
    for (const fork of lastFirst) {
        const nearFirst = [...wordAt(fork)].sort((a, b) => Math.abs(a - fork) - Math.abs(b - fork));
        if (!keep(nearFirst)) nearFirst.every(i => keep([i]));
    }
    words.every(keep);
    if (!kept.size) letters.every((_, i) => keep([i]));
    return label;
};

/**
 * Labels that would still be the same are numbered.
 * @type {(names: string[], width: number, strong: boolean) => Map<string, string>}
 */
const labelsWithin = (names, width, strong) => {
    const letters = names.map(name => [...name]),
        forks = forksOf(letters);
    /** @type {(i: number, mark: string) => string} */
    const label = (i, mark) => {
        const fits = (/** @type {string} */ words) => textWidth(words + mark, strong) <= width;
        return (fits(names[i]) ? names[i] : abridged(letters[i], forks[i], fits)) + mark;
    };
    const labels = names.map((_, i) => label(i, "")),
        uses = new Map();
    for (const words of labels) uses.set(words, (uses.get(words) || 0) + 1);
    return new Map(names.map((name, i) => [name, uses.get(labels[i]) > 1 ? label(i, ` #${i + 1}`) : labels[i]]));
};

/**
 * Returns a function that shortens one of `names` to a width in pixels, distinct from all the others.
 * @type {(names: string[], strong?: boolean) => Shortener}
 */
export const shortener = (names, strong = false) => {
    let last = { width: NaN, labels: new Map() };
    return (name, width) => {
        if (textWidth(name, strong) <= width) return name;
        if (width !== last.width) last = { width, labels: labelsWithin([...new Set(names)], width, strong) };
        return last.labels.get(name);
    };
};

/** Between a row and its name. */
export const NAME_GAP = 7;
/** The room for a name is a quarter of the plot, within these bounds. The minimum fits any IPv4 address. */
const MIN_NAME_ROOM = 100,
    MAX_NAME_ROOM = 220;

/** @type {(plotWidth: number) => number} */
export const nameRoom = plotWidth => Math.max(MIN_NAME_ROOM, Math.min(MAX_NAME_ROOM, Math.round(plotWidth / 4)));

/**
 * The left margin for rows with these names. A pixel is spare, as a glyph can overhang.
 * @type {(labels: string[], least: number) => number}
 */
export const marginFor = (labels, least) =>
    Math.ceil(labels.reduce((most, label) => Math.max(most, textWidth(label) + NAME_GAP + 1), least));

/* Numbers and words, in the units of the text reports. */

/** @type {Units} */
export const SECONDS = [
    ["ns", 1e-9],
    ["µs", 1e-6],
    ["ms", 1e-3],
    ["s", 1],
    ["min", 60],
    ["h", 3600],
    ["d", 86400],
];
/** @type {Units} */
export const BYTES = [
    ["B", 1],
    ["kB", 1e3],
    ["MB", 1e6],
    ["GB", 1e9],
    ["TB", 1e12],
    ["PB", 1e15],
];
/** @type {Units} */
export const BITRATES = [
    ["bit/s", 1],
    ["kbit/s", 1e3],
    ["Mbit/s", 1e6],
    ["Gbit/s", 1e9],
    ["Tbit/s", 1e12],
];
/** @type {Units} */
export const HERTZ = [
    ["mHz", 1e-3],
    ["Hz", 1],
    ["kHz", 1e3],
    ["MHz", 1e6],
];
/** @type {Units} */
const NUMBERS = [
    ["", 1],
    ["k", 1e3],
    ["M", 1e6],
    ["B", 1e9],
    ["T", 1e12],
];

/**
 * The largest unit that leaves at least 1 in front of it.
 * @type {(value: number, units: Units) => Units[0]}
 */
export const unitFor = (value, units) => units.filter(([, size]) => Math.abs(value) >= 0.9995 * size).pop() || units[0];

/** @typedef {(value: number | null, moreDigits?: number) => string} Show */

/**
 * Three significant digits.
 * @type {(units: Units) => Show}
 */
const showIn =
    units =>
    (value, moreDigits = 0) => {
        if (value === null) return "unknown";
        const [name, size] = unitFor(value || 1, units);
        const scaled = value / size,
            whole = size === 1 && Number.isInteger(scaled);
        const decimals = whole || Math.abs(scaled) >= 99.95 ? 0 : Math.abs(scaled) >= 9.995 ? 1 : 2;
        return `${scaled.toFixed(whole ? 0 : decimals + moreDigits)}\u00a0${name}`.trim();
    };

export const showSeconds = showIn(SECONDS);
export const showBytes = showIn(BYTES);
export const showBitrate = showIn(BITRATES);
export const showHertz = showIn(HERTZ);
export const showNumber = showIn(NUMBERS);

/** @type {Show} */
export const showCount = count => (count === null ? "unknown" : count.toLocaleString("en-US"));
/** @type {Show} */
export const showShare = share => (share === null ? "unknown" : `${showCount(Math.round(100 * share) + 0)}%`);
/**
 * For small shares such as a loss rate, which must not round to zero.
 * @type {Show}
 */
export const showSmallShare = (share, moreDigits = 0) =>
    share === null
        ? "unknown"
        : `${(100 * share).toLocaleString("en-US", { maximumSignificantDigits: (share < 1 ? 2 : 3) + moreDigits })}%`;
/** @type {Show} */
export const showBits = bits => (bits === null ? "unknown" : bits.toFixed(2));

/** A time after the start, with enough digits to tell it from one `near` seconds away. */
export const showMoment = (/** @type {number} */ seconds, near = 1) =>
    `${seconds.toFixed(Math.min(9, Math.max(0, 2 - Math.floor(Math.log10(near || 1)))))}\u00a0s`;

/** @type {(start: number, end: number) => string} */
export const showSpan = (start, end) => `${showMoment(start, end - start)} to ${showMoment(end, end - start)}`;

/**
 * A range, with enough digits to tell its ends apart.
 * @type {(show: Show, low: number | null, high: number | null) => string}
 */
export const showRange = (show, low, high) => {
    const digits = [0, 1, 2].find(more => show(low, more) !== show(high, more)) || 0;
    return `${show(low, digits)} to ${show(high, digits)}`;
};

/**
 * A value, and its interval if that has any width.
 * @type {(show: Show, estimate: Interval) => string}
 */
export const showInterval = (show, { value, low, high }) =>
    show(low) === show(high) ? show(value) : `${show(value)} (${showRange(show, low, high)})`;

/**
 * The bits that attackers achieved, and their floor. The top of their interval would read as a cap.
 * @type {(bits: Interval) => string}
 */
export const showAchieved = ({ value, low }) =>
    value === null ? showBits(value) : `${showBits(value)} (at least ${showBits(low)})`;

/**
 * Reads an estimate's fields. Without an interval, both ends are the value.
 * @type {<N extends string>(holder: Partial<Estimate<N>>, name: N) => Interval}
 */
export const intervalOf = (holder, name) => {
    const fields = /** @type {Record<string, number | null>} */ (holder);
    const value = fields[name];
    return { value, low: fields[`${name}_low`] ?? value, high: fields[`${name}_high`] ?? value };
};

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${showCount(count)}\u00a0${noun}${count === 1 ? "" : "s"}`;

/** "a, b and c", or "a, b and 7 more" if `total` says so. */
export const listed = (/** @type {string[]} */ items, total = items.length) => {
    const all = total > items.length ? [...items, `${showCount(total - items.length)} more`] : items;
    return all.length > 1 ? `${all.slice(0, -1).join(", ")} and ${all[all.length - 1]}` : all.join("");
};

/** @type {(text: string) => string} */
export const capitalized = text => text.charAt(0).toUpperCase() + text.slice(1);
/**
 * A first word that is a name or an option keeps its case.
 * @type {(text: string) => string}
 */
export const sentence = text =>
    (/^[a-z][a-z-]*(?:[ ,]|$)/.test(text) ? capitalized(text) : text) + (text.endsWith(".") ? "" : ".");

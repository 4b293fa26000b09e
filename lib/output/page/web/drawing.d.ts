// What the modules that draw hand to each other.

type Child = Node | string | null | undefined | false;
type Tags = HTMLElementTagNameMap;
type Attributes = Record<string, string | number>;

/** Units of one quantity, smallest first. */
type Units = [name: string, size: number][];
type Scale = { from: number; to: number; at(value: number): number; value(pixel: number): number };
/** The part [from, to] of [min, max] that is shown. It is never narrower than `least`. */
type View = { min: number; max: number; from: number; to: number; least: number };

/** The box within the margins of a plot of this `width`. `body` is clipped to it, and lies between the other two layers. */
type Frame = Record<"width" | "left" | "right" | "top" | "bottom", number> &
    Record<"back" | "body" | "front", SVGElement>;
type Band = { top: number; bottom: number };
/** The lines of the tooltip at a point, if there is one. */
type Probe = (x: number, y: number) => (string | null | false)[] | null;
type Margins = Partial<Record<"left" | "right" | "top" | "bottom", number>>;
type PlotSpec = {
    label: string;
    height: number | ((width: number) => number);
    margins?: Margins | ((width: number) => Margins);
    draw(frame: Frame): Probe;
};
type Plot = { node: HTMLElement; redraw(): void; frame: Frame | null };

/** A name as it is drawn in so many pixels. */
type Shortener = (name: string, width: number) => string;

type Interval = { value: number | null; low: number | null; high: number | null };
type Curve = { name: string; points: Interval[] };
type WorkerChart = {
    title: string;
    caption: string;
    key: WorkerSeries;
    /** Draws the left axis for these values, and gives their scale. */
    axis(frame: Frame, values: number[], title: string): (value: number) => number;
    show(value: number | null): string;
};
type Fact = {
    label: string;
    before?: string;
    value: string | null;
    unknown?: boolean;
    detail?: string | false;
    notes?: (string | null | undefined | false)[];
    confidence?: Confidence | null;
};

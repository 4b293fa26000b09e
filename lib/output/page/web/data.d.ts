// The document that lib/output/page/*.c puts into a page. Findings keep the fields of the commands' --json.

/** An estimate under the names x, x_low, x_high and x_reason, with the unit last. */
type Estimate<Name extends string, Unit extends string = ""> =
    Record<`${Name}${"" | "_low" | "_high"}${Unit}`, number | null> & Partial<Record<`${Name}_reason`, string>>;
type Support = { confidence: number | null; evidence: string | null };

/** Bin i covers origin + [i, i + 1) * width, and its value is levels[i] * unit. */
type Series = { origin: number; width: number; unit: number; levels: number[] };
type Spectrum = Series & { peak_hz: number | null; steps: number };

/** A place is a row and a column. It holds `each` of the `members`, or one peer. A cell is [from, to, bytes]. */
type Links = { names: string[]; cells: number[][]; each: number; members: number };
type Matrix = Links & {
    blocks: { role: string | null; from: number; to: number }[];
    /** For each role, the indexes of the cells that hold a link of one of its groups. */
    roles: { role: string; cells: number[] }[];
};
type Group = { role: string; topology: string; partial: boolean; alike: number; step_bytes: number; links: Links };
type Traffic = { rate: Series; spectrum: Spectrum; matrix: Matrix };

/** An item is [start, end, kind, bytes, low, high, step]. */
type Track = { role: string; rank: number; alike: number; items: number[][] };
type Collectives = { tracks: Track[]; kinds: string[]; only: number[] | null; overflowed: boolean };
type Phase = Support & { phase: string; start_s: number; end_s: number; bytes: number; destination: string | null };
type Straggler = Support & Estimate<"lost", "_s"> & { host: string; step_count: number; step_ranges: number[][] };
type TypicalStep = { rate: Series; low: Series; high: Series; senders: (Series & { host: string })[]; each: number };

/** The wording of a job, as in lib/output/job_summary.h. */
type Phrase = [before: string, value: string, after: string];
type Confidence = "sure" | "likely" | "unsure";
type Statement =
    { line: Phrase; brief: Phrase | null; unknown: boolean; confidence: Confidence | null; notes: string[] };
type Topic = { label: string; statements: Statement[] };
type JobSummary = { title: string; cards: Topic[]; remarks: Topic[] };

type Job = Traffic & Support & {
    id: number;
    summary: JobSummary;
    hosts: string[];
    host_count: number;
    cadence: Support & Estimate<"period", "_s"> & Estimate<"step_bytes"> & {
        jitter: number | null;
        typical_step: number | null;
        changes: { step: number; period_before_s: number; period_after_s: number }[];
    };
    phases: Phase[];
    phase_count: number;
    stragglers: Straggler[];
    straggler_count: number;
    hypotheses?: (Support & { answer: string; accepted: boolean })[];
    outside_rate: Series;
    /** An item is [start, end, median time, longest time] of `each` steps in a row. */
    steps: { count: number; each: number; items: number[][] };
    collectives: Collectives;
    typical: TypicalStep | null;
    /** All groups of a small job, or else the heaviest of each role. */
    groups: Group[];
    all_groups: boolean;
};

type Finding = Record<"id" | "severity" | "title" | "evidence" | "remedy", string> & {
    job: number | null;
    hosts: string[];
    host_count: number;
    links: { src: string; dst: string }[];
    link_count: number;
    start_s: number | null;
    end_s: number | null;
    cost: null | Estimate<"lost", "_s"> & Estimate<"throughput_lost"> &
        { slowed_step_count: number; reason: string | null };
};
type Check = { id: string; category: string; status: string; reason: string | null };
type Channel = Record<"traffic" | "carrier" | "protection" | "evidence", string> &
    Record<"encryption" | "authentication" | "integrity", boolean | null> &
    { job: number | null; bytes: number; link_count: number };
/** `judged` is whether any check of the hosts' traffic was clean or found something. */
type Audit = { findings: Finding[]; checks: Check[]; channels: Channel[]; judged: boolean } &
    Record<"finding_count" | "channel_count", number>;

/** Only `leakage` has a range of overhead, as it replays many runs. */
type Priced = Estimate<"slowdown"> & Partial<Estimate<"bandwidth_overhead">> &
    { defense: string; bandwidth_overhead: number | null };
/** One offer for each result. Under each cost are the offers along the front, by index. */
type Tradeoff = { offers: (Estimate<"bits"> & { on_front: boolean })[]; slowdown: number[]; bandwidth_overhead: number[] };
/** For each result a rate, the reason why there is none, or null. */
type Replays = { before: Series; after: (Series | string | null)[]; cut: boolean };

type ScoreBits = Estimate<"size_bits"> & Estimate<"step_time_bits">;
type ScoreRow = Priced & Record<"period" | "size" | "parallelism" | "phases" | "failure", string | null> & {
    capture?: string;
    cap: Record<"window_bits" | "run_bits" | "longest_run_s" | "undefended_bytes", number> | null;
    cap_reason?: string;
    window: ScoreBits;
    run: ScoreBits;
    exposed: string[] | null;
    notes: string[];
    pareto: boolean;
    within_budget: boolean;
    carried: boolean | null;
    deploy: Record<"tcp"|"rdma", string[]>;
    deployable_reason?: string;
};
type Prior = Record<"bits" | "runs" | "run_steps" | "window_s", number> &
    { interval_s: number | null; factors: number[] };
/** Each window has bits for each of `rows`, which are indexes of results. */
type Watches = { rows: number[]; windows: { window_s: number; bits: ScoreBits[] }[] };
type Score = {
    job: { host_count: number; strategy: string; period_s: number; step_wire_bytes: number };
    prior: Prior | null;
    budget: { max_slowdown: number | null; max_overhead: number | null };
    results: ScoreRow[];
    recommended: ScoreRow | null;
    recommended_reason?: string;
    polling?: { answer: string };
    alternatives: { advice: string }[];
    recommended_window_s?: number;
};

type LeakPart = Estimate<"bits"> & { name: string; window_s?: number | null; interval_s?: number | null };
type Leak = Priced & Estimate<"bandwidth_overhead"> & Estimate<"bits"> & Estimate<"accuracy"> & Estimate<"removed"> &
    Estimate<"relative_error"> & Estimate<"blind_relative_error"> & Estimate<"precision"> & Estimate<"recall"> &
    { p_value: number | null } & Record<"attackers" | "features" | "windows" | "observers", LeakPart[]>;
type Leakage = {
    secret: string;
    values: { value: string; runs: number }[];
    value_count: number;
    runs: number;
    training_runs: number | null;
    prior_bits: number;
    chance: number;
    observer: string;
    interval_s: number | null;
    window_s: number | null;
    results: Leak[];
};

/** A worker's series have one item for each of its job's `shown_steps`. */
type WorkerSeries = "norms" | "cosines" | "krum_scores";
type GradientWorker = Record<WorkerSeries, (number | null)[]> &
    { host: string; suspect: boolean; verdict: string; evidence: string; flagged: boolean[] };
type GradientJob = Record<"parameters" | "buckets" | "step_count" | "cosine_error" | "messages_checked", number> & {
    number: number;
    layout: string;
    server: string | null;
    dtype: string;
    sketched: boolean;
    boundary_evidence: string;
    shown_steps: number[];
    /** How many steps were left unread for each reason. */
    unread_steps: Record<string, number>;
    workers: GradientWorker[];
    rules: (Estimate<"distance"> & Estimate<"cosine"> & { rule: string; tolerates: number; reason: string | null })[];
    tampering: { from: string; at: string; to: string; first_step: number | null; altered: number; passed_on: number }[];
    notes: string[];
};
type Gradients = { shown_jobs: GradientJob[]; job_count: number; unread: string[] };

/** `origin` is a sentence, or null for a recording. */
type Page = { version: string; title: string | null; origin: string | null; damage: string[]; notes: string[] };
type Capture = Record<"packets" | "wire_bytes" | "start_unix_s" | "duration_s", number | null> & { hosts: number };
type JobsPage = Page & { capture: Capture; jobs: Job[]; job_count: number; why_no_job?: string; traffic?: Traffic };
type AnalyzePage = JobsPage & { kind: "analyze" };
type AuditPage = JobsPage & { kind: "audit"; audit: Audit; rate: Series };
type ScorePage = Page & { kind: "score"; score: Score; tradeoff?: Tradeoff; watches?: Watches; replays: Replays };
type LeakagePage = Page & { kind: "leakage"; leakage: Leakage; tradeoff?: Tradeoff; replays?: Replays; sample?: string };
type GradientsPage = Page & { kind: "gradients"; capture: Capture; gradients: Gradients };
type AnyPage = AnalyzePage | AuditPage | GradientsPage | ScorePage | LeakagePage;

/* What was found out about a job, in plain words. */
import { bold } from "./dom.js";
import {
    capitalized,
    counted,
    showBytes,
    showCount,
    showInterval,
    showNumber,
    showRange,
    showSeconds,
    showShare,
} from "./format.js";
import { facts } from "./parts.js";

/** @type {Record<string, string | undefined>} */
const STRATEGIES = {
    data: "data parallelism",
    "sharded-data": "sharded data parallelism",
    tensor: "tensor parallelism",
    pipeline: "pipeline parallelism",
    expert: "expert parallelism",
    "parameter-server": "a parameter server",
    hybrid: "hybrid parallelism",
};

/** @type {Record<string, string>} */
const WORKLOADS = { training: "a training job", inference: "an inference job", unknown: "a job of an unknown kind" };

/** @type {(job: Job) => string} */
export const jobName = job => `${WORKLOADS[job.workload]} on ${counted(job.host_count, "host")}`;

/**
 * Whether the gradients that cross the fabric are only a part of the model. The text report draws the same line.
 * @type {(model: Job["model"]) => boolean}
 */
const isPartlyReduced = ({ parameters, reduced_parameters: reduced }) =>
    reduced !== null && (parameters === null || parameters >= 1.1 * reduced);

/** @type {(model: Job["model"]) => Child[]} */
const wholeSizeWords = ({ parameters, parameters_low: low, parameters_high: high, dtype }) => {
    if (parameters === null) return ["The traffic does not show the size of its model."];
    return [
        "Its model has about ",
        bold(`${showNumber(parameters)} parameters`),
        dtype ? "." : `, or ${showRange(showNumber, low, high)} over all types of gradient.`,
    ];
};

/** @type {(model: Job["model"]) => Child[]} */
const sizeWords = model => [
    ...wholeSizeWords(model),
    ...(isPartlyReduced(model)
        ? [" The gradients of ", bold(`${showNumber(model.reduced_parameters)} parameters`), " cross the fabric."]
        : []),
];

/** @type {(job: Job) => Child[]} */
export const jobSentences = ({ cadence, parallelism, model, stragglers }) => {
    const strategy = STRATEGIES[parallelism.strategy],
        worst = stragglers[0];
    return [
        ...(cadence.period_s ? ["It takes a step every ", bold(showSeconds(cadence.period_s))] : ["It shows no steps"]),
        ...(strategy ? [" and uses ", bold(strategy), parallelism.variant && ` (${parallelism.variant})`] : []),
        ". ",
        ...sizeWords(model),
        ...(worst ? [" The host ", bold(worst.host), ` held it up for ${showSeconds(worst.lost_s)}.`] : []),
    ];
};

/** @type {(job: Job) => Fact} */
const stepFact = ({ cadence, steps }) =>
    cadence.period_s === null
        ? { label: "Step time", value: null, notes: [cadence.period_reason] }
        : {
              label: "Step time",
              value: showSeconds(cadence.period_s),
              detail:
                  showRange(showSeconds, cadence.period_low_s, cadence.period_high_s) +
                  `; ${counted(steps.count, "step")}`,
              notes: [cadence.evidence],
              confidence: cadence.confidence,
          };

/** @type {(parallelism: Job["parallelism"]) => Fact} */
const parallelismFact = p => {
    const degrees = Object.entries({ dp: p.dp, tp: p.tp, pp: p.pp }).filter(([, degree]) => degree && degree > 1);
    const several = (/** @type {number | null} */ count, /** @type {string} */ noun) =>
        count && count > 1 && `${showCount(count)} ${noun}`;
    return {
        label: "Parallelism",
        value: p.strategy === "unknown" ? null : capitalized(p.strategy.replace("-", " ")),
        detail: [
            p.variant,
            degrees.map(([name, degree]) => `${name} ${showCount(degree)}`).join(" × "),
            p.schedule,
            several(p.micro_batches, "micro-batches"),
            several(p.rails, "rails"),
        ]
            .filter(Boolean)
            .join(", "),
        notes: [p.evidence, p.reason !== p.evidence && p.reason],
        confidence: p.confidence,
    };
};

/** @type {(model: Job["model"]) => Fact} */
const modelFact = model => {
    if (model.parameters === null) return { label: "Model size", value: null, notes: [model.parameters_reason] };
    const common = { label: "Model size", confidence: model.confidence };
    const likeness = model.nearest && `As large as ${model.nearest}`;
    return model.dtype || isPartlyReduced(model)
        ? {
              ...common,
              value: `${showNumber(model.parameters)} parameters`,
              detail:
                  showRange(showNumber, model.parameters_low, model.parameters_high) +
                  (model.dtype ? `, in ${model.dtype}` : ""),
              notes: [model.evidence, likeness],
          }
        : {
              ...common,
              value: `${showBytes(model.gradient_bytes)} of gradients`,
              detail: showRange(showBytes, model.gradient_bytes_low, model.gradient_bytes_high),
              notes: [model.evidence, likeness, "Give --dtype for one count of parameters"],
          };
};

/** @type {(model: Job["model"]) => Fact | false} */
const reducedFact = model =>
    isPartlyReduced(model) && {
        label: "Reduced",
        value: `${showNumber(model.reduced_parameters)} parameters`,
        detail: showRange(showNumber, model.reduced_parameters_low, model.reduced_parameters_high),
        notes: ["Only their gradients cross the fabric"],
    };

/** @type {(rival: Rival) => string} */
const rivalWords = ({ scheme, weight, gradient_bytes: bytes }) =>
    `${scheme} (${showShare(weight)})${bytes === null ? "" : `, with ${showBytes(bytes)} of gradients`}`;

/** @type {(rivals: Rival[]) => Fact | false} */
const rivalsFact = rivals =>
    rivals.length > 0 && {
        label: "Also fits",
        value: counted(rivals.length, "other answer"),
        notes: rivals.map(rivalWords),
    };

/**
 * A capture mostly begins and ends within a step, and that much is not worth a card.
 * @type {(job: Job) => Fact | false}
 */
const unexplainedFact = ({ unexplained_bytes: bytes, cadence }) =>
    bytes > 2 * (cadence.step_bytes || 0) && {
        label: "Unexplained",
        value: showBytes(bytes),
        notes: ["These bytes cross between its hosts, and fit no scheme"],
    };

/** @type {(checkpoints: Job["checkpoints"]) => Fact | false} */
const checkpointFact = c =>
    c.bytes !== null && {
        label: "Checkpoints",
        value: showBytes(c.bytes),
        detail: c.bytes_low !== c.bytes_high && showRange(showBytes, c.bytes_low, c.bytes_high),
        notes: [
            c.interval_s === null
                ? `How often is unknown: ${c.interval_reason}`
                : "One every " +
                  showInterval(showSeconds, { value: c.interval_s, low: c.interval_low_s, high: c.interval_high_s }),
        ],
    };

/** @type {(job: Job) => Fact | false} */
const stragglerFact = ({ stragglers: [worst], straggler_count: count }) =>
    count > 0 && {
        label: count > 1 ? `Worst of ${count} stragglers` : "Straggler",
        value: worst.host,
        detail:
            showRange(showSeconds, worst.lost_low_s, worst.lost_high_s) +
            ` lost in ${counted(worst.step_count, "step")}`,
        notes: [worst.evidence],
        confidence: worst.confidence,
    };

/** @type {(job: Job) => HTMLElement} */
export const jobFacts = job =>
    facts(
        stepFact(job),
        parallelismFact(job.parallelism),
        modelFact(job.model),
        reducedFact(job.model),
        rivalsFact(job.rivals),
        unexplainedFact(job),
        stragglerFact(job),
        checkpointFact(job.checkpoints),
    );

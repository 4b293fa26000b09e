/* The order in which stages take micro-batches forward and back, and what they hand each other. A job without a
 * pipeline is one stage, for which this is plain accumulation. */
#include "sim/synth/job.h"

#include <stdlib.h>

typedef struct {
    ft_synth_job *job;
    ft_pass common;
    uint32_t micro_batches, stages, chunks, parts;
    uint32_t *done;        /* passes, for each stage */
    uint32_t *sent[2];     /* micro-batches that each part has been handed, in each direction */
    ft_moment *inboxes[2]; /* when they reach each of its ranks */
} pipeline;

static uint32_t warm_up_passes(const pipeline *p, uint32_t stage) {
    uint32_t all = p->micro_batches * p->chunks, later_stages = p->stages - stage - 1;
    if (!p->common.training || p->job->spec->schedule == SCHEDULE_GPIPE) return all;
    uint32_t passes = p->chunks == 1 ? later_stages : 2 * later_stages + (p->chunks - 1) * p->stages;
    return passes < all ? passes : all;
}

/* A stage warms up with forward passes, then alternates, then drains. With several chunks, it takes as many
 * micro-batches as there are stages through one chunk before it turns to the next. */
static ft_pass pass_number(const pipeline *p, uint32_t stage, uint32_t number) {
    uint32_t all = p->micro_batches * p->chunks, warm_up = warm_up_passes(p, stage), turn = number;
    ft_pass pass = p->common;
    if (number >= 2 * all - warm_up) {
        pass.direction = PASS_BACKWARD;
        turn = number - all;
    } else if (number >= warm_up) {
        pass.direction = (number - warm_up) % 2 ? PASS_BACKWARD : PASS_FORWARD;
        turn = (number - warm_up) / 2 + (pass.direction == PASS_FORWARD ? warm_up : 0);
    }
    uint32_t chunk = turn / p->stages % p->chunks;
    pass.chunk = pass.direction == PASS_FORWARD ? chunk : p->chunks - 1 - chunk;
    pass.micro_batch = turn / p->parts * p->stages + turn % p->stages;
    return pass;
}

static ft_moment *inbox(const pipeline *p, const ft_pass *pass, uint32_t part) {
    return p->inboxes[pass->direction] + ((size_t)part * p->micro_batches + pass->micro_batch) * p->job->width;
}

/* Runs the stage's next pass, unless the pass that feeds it has yet to be run. */
static bool try_pass(pipeline *p, ft_pipeline_stage *stage) {
    ft_synth_job *job = p->job;
    if (p->done[stage->index] == p->micro_batches * p->chunks * (p->common.training ? 2 : 1)) return false;
    ft_pass pass = pass_number(p, stage->index, p->done[stage->index]);
    bool forward = pass.direction == PASS_FORWARD;
    uint32_t part = pass.chunk * p->stages + stage->index, last = p->parts - 1;
    if (part != (forward ? 0 : last)) {
        if (p->sent[pass.direction][part] <= pass.micro_batch) return false;
        ft_stage_clocks(job, stage);
        for (uint32_t i = 0; i < job->width; i++) ft_await(job, stage->first_rank + i, inbox(p, &pass, part)[i]);
    }
    ft_run_pass(job, stage, &pass);
    if (part != (forward ? last : 0)) {
        uint32_t next = forward ? part + 1 : part - 1, first_peer = next % p->stages * job->width;
        ft_op op = {OP_SEND, .communicator = BETWEEN_STAGES,
                    .bytes = ft_activation_elements(job, &pass) * job->spec->activation_bytes};
        const ft_moment *clocks = ft_stage_clocks(job, stage);
        for (uint32_t i = 0; i < job->width; i++)
            inbox(p, &pass, next)[i] = ft_send(job, op, stage->first_rank + i, first_peer + i, clocks[i]);
        p->sent[pass.direction][next]++;
    }
    p->done[stage->index]++;
    return true;
}

void ft_run_pipeline(ft_synth_job *job, bool training, uint32_t micro_batches, uint64_t tokens) {
    const ft_job_spec *spec = job->spec;
    pipeline p = {job,          {.training = training, .tokens = tokens}, micro_batches, spec->pp,
                  spec->chunks, .parts = spec->pp * spec->chunks};
    size_t slots = p.parts == 1 ? 1 : (size_t)p.parts * micro_batches * job->width;
    uint32_t *counts = calloc(3 * (size_t)p.parts, sizeof *counts);
    ft_moment *moments = calloc(2 * slots, sizeof *moments);
    if (ft_net_allocated(&job->net, counts && moments)) {
        p.done = counts, p.sent[PASS_FORWARD] = p.done + p.parts,
        p.sent[PASS_BACKWARD] = p.sent[PASS_FORWARD] + p.parts;
        p.inboxes[PASS_FORWARD] = moments, p.inboxes[PASS_BACKWARD] = moments + slots;
        for (bool moved = true; moved && ft_net_ok(&job->net);) {
            moved = false;
            FOR_EACH_STAGE(stage, job) moved |= try_pass(&p, stage);
        }
    }
    free(counts);
    free(moments);
}

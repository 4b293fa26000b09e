/* A sample of a large job: a few of its hosts, joined into a small job that costs what the large one does.
 *
 * Each host of the sample sends exactly what it sent in the trace. Where it sent to a host that is left out, it sends
 * to a host of the sample that received the same from another, so a ring of a thousand becomes a ring of four. Every
 * link of the job is compared with those of the sample, and a link that is like none of them is added. */
#ifndef FT_SIM_DEFENSE_SAMPLE_SAMPLE_H
#define FT_SIM_DEFENSE_SAMPLE_SAMPLE_H

#include "sim/defense/replay.h"

typedef struct {
    uint32_t src, dst; /* in the sample's trace */
    double copies;     /* the paths of the job that it stands for */
} ft_sampled_path;

typedef struct {
    ft_arena arena;
    ft_trace *trace; /* on the clock of the whole trace, so that the analysis of the whole job applies */
    size_t host_count;
    FT_LIST(ft_sampled_path) paths;

    /* Of the whole job. */
    size_t job_path_count;
    double job_bytes, undefended_bytes;
    double whole_bytes;   /* the memory of its trace */
    double rounds_each_s; /* of its collectives, on one path; 0 if the trace shows only whole collectives */
    uint16_t frame_bytes; /* of a full packet */
} ft_host_sample;

/* A step waits for the slowest host, and chance makes the slowest of many slower than the slowest of few. So costs
 * come from an ample sample. */
typedef enum { FT_SAMPLE_SMALLEST, FT_SAMPLE_AMPLE } ft_sample_size;

/* sample.c. `*result` stays NULL if the job has no steps, or if its hosts differ too much. */
ft_status ft_sample_job(const ft_trace *trace, const ft_job *job, ft_sample_size size, ft_host_sample **result,
                        ft_error *err);
void ft_sample_free(ft_host_sample *sample);

/* Why no sample can stand for a job under this chain, or NULL. The text is static. */
const char *ft_sample_obstacle(const ft_defense *defense);
/* Why the sample would underprice this chain, or NULL. The text is static. */
const char *ft_sample_underprices(const ft_host_sample *sample, const ft_defense *defense);

/* Turns the cost of a finished replay of the sample into that of the whole job. */
void ft_extend_cost(const ft_host_sample *sample, const ft_replay *replay);

/* defend.c. Whether the trace is small enough to be replayed whole in good time, and within its limit on memory. */
bool ft_is_cheap_to_replay(const ft_trace *trace);
/* ft_defend() for a sample. `options` are filled in, and hold the analysis of the whole trace. */
ft_status ft_defend_sample(const ft_host_sample *sample, const ft_defense *defense, const ft_defend_options *options,
                           ft_defended **defended, ft_error *err);

#endif

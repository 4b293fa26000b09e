/* On a slow link each frame is a transfer, and the gaps between frames outnumber real pauses many times over. */
#include "cadence/pauses.h"

/* With fewer pulses there is little to gain. */
enum { FEWEST_PULSES = 1024, SAMPLES = 63 };

/* What two of the largest offloaded frames take at 100 Mbit/s. A longer gap is more likely work. */
static const double LONGEST_PACE_S = 0.01;

/* A step has a least size, so only a share of the gaps can lie between steps. The pace is twice the median of the rest.
 */
double ft_link_pace(const ft_link *link) {
    const ft_pulses data = link->data;
    if (data.count < FEWEST_PULSES || link->flags & (FT_TRANSFER_DECLARED | FT_TRANSFER_COUNTER | FT_TRANSFER_SAMPLED))
        return 0;
    const double within_steps = 1 - link->bytes / FT_SMALLEST_STEP / (double)data.count;
    if (within_steps < 0.25) return 0;
    double gaps_s[SAMPLES];
    for (uint32_t i = 0; i < SAMPLES; i++) {
        const ft_pulse *pulse = &data.at[ft_spread_evenly(i + 1, data.count - 1)];
        gaps_s[i] = pulse[1].start_s - pulse->end_s;
    }
    return ft_lower(ft_higher(2 * ft_quantile(gaps_s, SAMPLES, within_steps / 2), 0), LONGEST_PACE_S);
}

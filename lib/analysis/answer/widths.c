/* Traffic shows only parameters x bytes. Which width is the likeliest depends on the size and on the scheme. */
#include "analysis/answer/explanation.h"

/* From about this many parameters on, few jobs can afford gradients of 32 bits throughout. */
static const double LARGE_MODEL = 4e9;

static const double EIGHT_BITS = 0.01;

/* Where gradients are wider than parameters, this share of operators name the type that the model trains in. */
static const double NAMES_THE_PARAMETERS = 0.25;

static double share_of_width(const ft_fit *fit, double gradient_bytes, size_t index) {
    if (fit->layout.narrow_parameters) return index == 0 ? 0.995 : index == 1 ? 0.005 : 0;
    if (index == 2) return EIGHT_BITS;
    double wide = fit->backend->wide_gradients / (1 + gradient_bytes / ft_width_at(index) / LARGE_MODEL);
    if (fit->layout.volume[FT_OP_ALL_GATHER] > 0)
        wide *= 1 - fit->backend->mixed_precision; /* parameters are as wide */
    return (1 - EIGHT_BITS) * (index == 0 ? wide : 1 - wide);
}

double ft_usual_width(double gradient_bytes) { return gradient_bytes / ft_width_at(0) < LARGE_MODEL / 2 ? 4 : 2; }

double ft_width_odds(const ft_fit *fit, double gradient_bytes, ft_dtype said, double odds[FT_WIDTHS]) {
    const double misnamed = fit->layout.narrow_parameters ? NAMES_THE_PARAMETERS : 0;
    double sum = 0;
    for (size_t i = 0; i < FT_WIDTHS; i++) {
        const double ratio = ft_width_at(i) / ft_width_of(said);
        odds[i] = share_of_width(fit, gradient_bytes, i);
        if (said) odds[i] *= ratio == 1 ? 1 - misnamed : ratio == 2 ? misnamed : 0;
        sum += odds[i];
    }
    return sum;
}

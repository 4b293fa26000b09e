/* Turns the attackers' evidence into probabilities: a temperature for each, and then a mixture of them all. */
#include "leakage/validation.h"

enum { SEARCH_STEPS = 12, MIXING_STEPS = 50 };
static const double LOG2_MIN_INVERSE_TEMPERATURE = -10, LOG2_MAX_INVERSE_TEMPERATURE = 3;

/* The weight of the prior in every belief. After n runs without a surprise, the chance of one is still about 1 in n
 * + 1. */
double ft_prior_weight(const ft_cross_validation *c) {
    return 1 / (double)(c->labels->runs - c->labels->test_runs + 1);
}

void ft_posterior(const ft_cross_validation *c, const float *evidence, double inverse_temperature, double *posterior) {
    const size_t values = c->labels->values;
    float top = -INFINITY;
    double sum = 0;
    for (size_t v = 0; v < values; v++)
        if (c->prior[v] > 0 && evidence[v] > top) top = evidence[v];
    for (size_t v = 0; v < values; v++)
        sum += posterior[v] = c->prior[v] > 0 ? c->prior[v] * exp(inverse_temperature * (evidence[v] - top)) : 0;
    for (size_t v = 0; v < values; v++) posterior[v] /= sum;
}

/* The probability of the truth, over its prior. */
static double lift(const ft_cross_validation *c, const ft_prediction *prediction, size_t attacker,
                   double inverse_temperature) {
    double posterior[FT_MAX_SECRET_VALUES];
    ft_posterior(c, prediction->evidence[attacker], inverse_temperature, posterior);
    return posterior[prediction->label] / c->prior[prediction->label];
}

static double gain_at(const ft_cross_validation *c, const ft_prediction *predictions, size_t count, size_t attacker,
                      double log2_inverse_temperature) {
    const double prior_weight = ft_prior_weight(c), inverse_temperature = exp2(log2_inverse_temperature);
    double gain = 0;
    for (size_t i = 0; i < count; i++)
        gain += predictions[i].weight *
                log(prior_weight + (1 - prior_weight) * lift(c, &predictions[i], attacker, inverse_temperature));
    return gain;
}

/* A golden-section search. */
static double best_inverse_temperature(const ft_cross_validation *c, const ft_prediction *predictions, size_t count,
                                       size_t attacker) {
    const double golden = (3 - sqrt(5)) / 2;
    double near = LOG2_MIN_INVERSE_TEMPERATURE, far = LOG2_MAX_INVERSE_TEMPERATURE, best = near + golden * (far - near);
    double best_gain = gain_at(c, predictions, count, attacker, best);
    for (int step = 0; step < SEARCH_STEPS; step++) {
        const double tried = best + golden * (far - best), gain = gain_at(c, predictions, count, attacker, tried);
        if (gain > best_gain) {
            near = best;
            best = tried;
            best_gain = gain;
        } else {
            far = near;
            near = tried;
        }
    }
    return exp2(best);
}

/* Expectation-maximisation, with the prior as one more attacker. */
static void fit_shares(const ft_cross_validation *c, ft_calibration *how, const ft_prediction *predictions,
                       const double *lifts, size_t count) {
    for (size_t a = 0; a < c->attackers; a++) how->share[a] = 1 / (double)(c->attackers + 1);
    for (int step = 0; step < MIXING_STEPS; step++) {
        double credit[FT_ATTACKER_COUNT] = {0}, total = 0;
        for (size_t i = 0; i < count; i++) {
            const double *own = lifts + i * FT_ATTACKER_COUNT;
            double joint = 1;
            for (size_t a = 0; a < c->attackers; a++) joint += how->share[a] * (own[a] - 1);
            for (size_t a = 0; a < c->attackers; a++) credit[a] += predictions[i].weight * own[a] / joint;
            total += predictions[i].weight;
        }
        for (size_t a = 0; a < c->attackers && total > 0; a++) how->share[a] *= credit[a] / total;
    }
}

ft_calibration ft_calibrate(const ft_cross_validation *c, const ft_prediction *predictions, size_t count,
                            ft_arena *scratch) {
    ft_calibration how = {.prior_weight = ft_prior_weight(c)};
    double *lifts = FT_NEW(scratch, double, (count * FT_ATTACKER_COUNT));
    for (size_t a = 0; a < c->attackers; a++) {
        how.inverse_temperature[a] = best_inverse_temperature(c, predictions, count, a);
        for (size_t i = 0; i < count; i++)
            lifts[i * FT_ATTACKER_COUNT + a] =
                how.prior_weight + (1 - how.prior_weight) * lift(c, &predictions[i], a, how.inverse_temperature[a]);
    }
    fit_shares(c, &how, predictions, lifts, count);
    return how;
}

void ft_add_beliefs(const ft_cross_validation *c, const ft_calibration *how, const ft_prediction *prediction,
                    double weight, ft_beliefs *sum) {
    for (size_t v = 0; v < c->labels->values; v++) sum->of[FT_JOINT][v] += weight * c->prior[v];
    for (size_t a = 0; a < c->attackers; a++) {
        double posterior[FT_MAX_SECRET_VALUES];
        ft_posterior(c, prediction->evidence[a], how->inverse_temperature[a], posterior);
        for (size_t v = 0; v < c->labels->values; v++) {
            const double shift = (1 - how->prior_weight) * (posterior[v] - c->prior[v]);
            sum->of[a][v] += weight * (c->prior[v] + shift);
            sum->of[FT_JOINT][v] += weight * how->share[a] * shift;
        }
    }
}

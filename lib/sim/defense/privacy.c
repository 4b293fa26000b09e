#include "sim/defense/privacy.h"

#include <math.h>

enum { HALVINGS = 100, FAR_TAIL = 40 };

static double normal_below(double x) { return erfc(-x / M_SQRT2) / 2; }

/* Where the second term underflows, delta comes out too large, which is the safe side. */
static double delta_of(double mu, double epsilon) {
    return normal_below(mu / 2 - epsilon / mu) - exp(epsilon + log(normal_below(-mu / 2 - epsilon / mu)));
}

double ft_gaussian_mu(double epsilon, double delta) {
    double safe = 0, unsafe = FAR_TAIL + 2 * sqrt(epsilon);
    for (int i = 0; i < HALVINGS; i++) {
        double mu = (safe + unsafe) / 2;
        *(delta_of(mu, epsilon) <= delta ? &safe : &unsafe) = mu;
    }
    return safe;
}

double ft_gaussian_epsilon(double mu, double delta) {
    double unsafe = 0, safe = mu * (mu / 2 + FAR_TAIL);
    for (int i = 0; i < HALVINGS && mu > 0; i++) {
        double epsilon = (safe + unsafe) / 2;
        *(delta_of(mu, epsilon) <= delta ? &safe : &unsafe) = epsilon;
    }
    return safe;
}

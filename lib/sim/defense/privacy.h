/* The privacy of Gaussian noise, counted exactly (Balle and Wang, 2018).
 *
 * `mu` is a query's sensitivity over the deviation of its noise. n queries together have sqrt(n) times the mu of one.
 */
#ifndef FT_SIM_DEFENSE_PRIVACY_H
#define FT_SIM_DEFENSE_PRIVACY_H

/* The largest mu that is (epsilon, delta)-private. */
double ft_gaussian_mu(double epsilon, double delta);
/* The smallest epsilon at which it is. */
double ft_gaussian_epsilon(double mu, double delta);

#endif

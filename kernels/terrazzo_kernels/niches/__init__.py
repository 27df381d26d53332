"""The hidden Potts mixture of niches: mean-field and Gibbs sweeps over a list of sites."""

"""Markov chain updates of the hidden Potts mixture. `chain.advance` runs them in turn."""

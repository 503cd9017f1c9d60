"""The latent Dirichlet Markov random field: evidence, belief propagation, EM and the model."""

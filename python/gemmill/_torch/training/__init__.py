"""Training in low precision: recipes, their casts and GEMMs, and the layers made of those."""

"""Training in low precision: recipes, their casts and products, and the layers made of those."""

"""A sweep file of Weights & Biases."""

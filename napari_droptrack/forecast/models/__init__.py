"""The forecast models, and the baselines that they should beat."""

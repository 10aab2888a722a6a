"""The inputs, settings, results and corrections that a widget holds, and the actions on them."""

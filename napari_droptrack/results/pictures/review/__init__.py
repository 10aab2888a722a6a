"""How sure a result is, what to ask the user, and what their answers change."""

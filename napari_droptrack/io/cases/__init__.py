"""Read simulation cases from tables, as solvers and people write them."""

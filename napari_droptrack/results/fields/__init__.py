"""What is particular to the results of 3-D fields."""

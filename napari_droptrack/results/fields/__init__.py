"""What is particular to the results of fields."""

"""What is particular to the results of pictures and movies."""

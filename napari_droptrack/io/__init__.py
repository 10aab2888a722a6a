"""Reading and writing: pictures, cases, results, models and projects."""

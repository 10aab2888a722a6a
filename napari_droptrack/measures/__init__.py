"""The field's measures of single droplets and of populations."""

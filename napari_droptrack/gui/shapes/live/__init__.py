"""Live: following a camera's layer, with its figures against time and their alarms."""

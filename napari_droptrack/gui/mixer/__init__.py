"""The Mixer Forecast widget and its parts."""

"""From droplets in frames to tracks, events and flow."""

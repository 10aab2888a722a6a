"""Link droplets from frame to frame into tracks, and find breakups, coalescences and the flow."""

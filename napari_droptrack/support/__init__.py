"""What every layer needs: errors, options, progress, devices and workers."""

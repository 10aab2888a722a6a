"""What only a movie shows: its tracks, their direction, and the sightings and frames it lacks."""

"""What only a movie shows: its tracks, their direction, and the frames that it lost."""

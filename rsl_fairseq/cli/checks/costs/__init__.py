"""What a run's steps will take: time, from a few timed updates, and disk space."""

"""Statistics from stored scores: `bench compare` and `bench leaderboard`."""

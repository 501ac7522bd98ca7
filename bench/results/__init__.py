"""The record of a run, its folder, and its leaderboards. Nothing here fits anything."""

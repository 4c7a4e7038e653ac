"""The faults to plant. Each module here has a list, `FAULTS`, for one area."""

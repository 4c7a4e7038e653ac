"""Where the current code is: for whom it runs, and under which Guards."""

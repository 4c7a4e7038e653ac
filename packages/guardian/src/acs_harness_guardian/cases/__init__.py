"""Tests a policy with a file of cases."""

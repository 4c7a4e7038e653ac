"""The harness's half of `mask`: it remembers masked values, keeps them masked, and puts them back."""

"""Reads the formats that have no codec. Their strings are text, and their figures go by usual names."""

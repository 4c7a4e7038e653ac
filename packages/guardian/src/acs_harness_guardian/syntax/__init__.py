"""Reads the YAML files that users write, and says where each mistake is."""

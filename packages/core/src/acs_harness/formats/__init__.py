"""Codecs: each provider API described for the Guardian, and edited as it says. No I/O."""

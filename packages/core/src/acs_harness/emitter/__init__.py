"""Carries steps to a Guardian: transports, sessions, the handshake and the records."""

"""The keys that a server accepts, and what each may do."""

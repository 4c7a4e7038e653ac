"""The kinds of rule, and what they make of a step."""

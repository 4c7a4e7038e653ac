"""The `when` of a rule: CEL expressions over the variables of a step."""

"""The hooks, and the Run that they belong to. All verdict logic is here."""

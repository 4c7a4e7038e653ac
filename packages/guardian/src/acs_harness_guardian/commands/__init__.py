"""One module per `acs-harness` subcommand."""

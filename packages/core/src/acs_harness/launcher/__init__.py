"""`acs-harness run`: guards an unchanged program and its Python child processes."""

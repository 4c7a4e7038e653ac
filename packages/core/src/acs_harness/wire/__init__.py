"""The wire gate: judges each model request as it leaves an HTTP client."""


def install_wire_gate() -> None:
    pass

from tests.guardian.conftest import cleanup, serve, write_policy

__all__ = ["cleanup", "serve", "write_policy"]

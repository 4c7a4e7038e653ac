"""Keeps the table of wrapped names on a framework's page equal to the patches that its adapter declares."""

import argparse
import importlib
import pkgutil
import sys

from conformance.matrix import ADAPTERS, ROOT, Block, update
from tests.support.offline import go_offline

PAGES = ROOT / "docs" / "frameworks"
_WHEN = {"install": "", "optional": ", once it is imported", "import": ", as the adapter is imported"}


def declared_patches(framework):
    package = importlib.import_module(f"acs_harness_{framework.replace('-', '_')}")
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
    return package.patches.PATCHES.declared


def table_of(patches):
    """Names that are patched for one reason share a row."""
    rows = {}
    for patch in sorted(patches, key=lambda patch: (patch.action == "reads", patch.target)):
        name = f"`{patch.target.partition('(')[0]}`"
        rows.setdefault((patch.action + _WHEN[patch.when], patch.why.rstrip(".")), {})[name] = None
    lines = [f"| {'<br>'.join(names)} | {action} | {why} |" for (action, why), names in rows.items()]
    return "\n".join(["| Name | The adapter | Why |", "|---|---|---|", *lines, ""])


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m conformance.wrapped_names", description=__doc__)
    parser.add_argument("framework", choices=ADAPTERS.columns)
    parser.add_argument("--write", action="store_true", help="update the page; else fail if it is stale")
    args = parser.parse_args(argv)
    go_offline()
    table = table_of(declared_patches(args.framework))
    return 0 if update(PAGES / f"{args.framework}.md", Block("patches", {}), table, write=args.write) else 1


if __name__ == "__main__":
    sys.exit(main())

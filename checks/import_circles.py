"""An import-linter contract: no module imports itself, however long the way round.

The linter's own `acyclic_siblings` misses a circle through a package's `__init__.py`.
"""

from graphlib import CycleError, TopologicalSorter

from grimp import ImportGraph
from importlinter import Contract, ContractCheck, output


class NoCircles(Contract):
    def check(self, graph: ImportGraph, verbose: bool) -> ContractCheck:
        importers = {module: graph.find_modules_that_directly_import(module) for module in graph.modules}
        try:
            TopologicalSorter(importers).prepare()
        except CycleError as error:
            return ContractCheck(kept=False, metadata={"circle": error.args[1]})
        return ContractCheck(kept=True)

    def render_broken_contract(self, check: ContractCheck) -> None:
        output.print_error(" -> ".join(check.metadata["circle"]))

"""Runs an unchanged script with the back end on in PyTorch and JAX, whichever it imports."""

from __future__ import annotations

import argparse
import atexit
import importlib
import importlib.abc
import os
import runpy
import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from ._report import jax_report, pytorch_report


class _AfterImport(importlib.abc.MetaPathFinder):
    """A script may set the environment before it imports a framework, so nothing is imported ahead of it."""

    def __init__(self, actions: dict[str, Callable[[Any], object]]) -> None:
        self.actions = actions

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self.actions:
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.loader:
            spec.loader.exec_module = partial(self._execute, spec.loader.exec_module)
        return spec  # type: ignore[no-any-return]

    def _execute(self, execute: Callable[[ModuleType], None], module: ModuleType) -> None:
        execute(module)
        if action := self.actions.pop(module.__name__, None):
            action(module)


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m linalg_backend", description=__doc__, allow_abbrev=False)
    parser.add_argument("--report", action="store_true", help="end with a table of the calls, timed beside stock's")
    parser.add_argument("--always", action="store_true", help="also serve the calls that would be no faster")
    parser.add_argument(
        "--batch-invariant", action="store_true", help="make PyTorch's products independent of the batch"
    )
    parser.add_argument("-m", dest="is_module", action="store_true", help="the script is a module's name")
    parser.add_argument("script", nargs=argparse.PARSER, help="the script, and its own arguments")
    options = parser.parse_args()
    if not options.is_module and not os.path.exists(options.script[0]):
        parser.error(f"there is no file {options.script[0]}")
    return options


def _print_report(process: int) -> None:
    if os.getpid() != process:  # a forked child
        return
    tables = []
    if glue := sys.modules.get(f"{__package__}._torch_glue"):
        tables.append(pytorch_report(glue.report()))
    if switch := sys.modules.get(f"{__package__}.jax"):
        tables.append(jax_report(switch.stats()))
    sys.stdout.flush()
    print("", *tables or ["The script imported neither PyTorch nor JAX."], sep="\n", file=sys.stderr)


def main() -> None:
    options = _parse()

    def enable_pytorch(switch: Any) -> None:
        switch._apply(switch.Settings(True, options.always, options.batch_invariant, options.report))

    # The script may import a switch first, which then imports its framework.
    actions: dict[str, Callable[[Any], object]] = {
        "torch": lambda _: importlib.import_module(f"{__package__}.torch"),
        "jax": lambda _: importlib.import_module(f"{__package__}.jax"),
        f"{__package__}.torch": enable_pytorch,
        f"{__package__}.jax": lambda switch: switch.enable(always=options.always),
    }
    sys.meta_path.insert(0, _AfterImport(actions))
    if options.report:
        atexit.register(_print_report, os.getpid())
    sys.argv = options.script
    if options.is_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()

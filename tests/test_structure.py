"""Imports run one way, and each heavy library has one home."""

import ast
from pathlib import Path

import pytest

import sampler_cli

PACKAGE = Path(sampler_cli.__file__).parent
LAYERS = [
    "errors",
    "arrays",
    "words",
    "files",
    "program",
    "functions",
    "formula",
    "model",
    "survey",
    "laws",
    "boxes",
    "stream",
    "diagnostics",
    "joint",
    "methods",
    "mcmc",
    "fit",
    "plots",
    "cli",
]
HOMES = {"click": "cli", "matplotlib": "plots", "numexpr": "program"}
MODULES = sorted(path for path in PACKAGE.rglob("*.py") if path.parent != PACKAGE or path.stem in LAYERS)


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield node.module.split(".")
        elif isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)


@pytest.mark.parametrize("path", MODULES, ids=lambda path: str(path.relative_to(PACKAGE)))
def test_imports_run_forward(path):
    layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
    for top, *rest in imports(path):
        assert HOMES.get(top, layer) == layer
        if top == "sampler_cli" and rest:
            assert LAYERS.index(rest[0]) <= LAYERS.index(layer)

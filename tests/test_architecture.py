"""Imports run one way, as docs/extending.md draws them."""

import ast

from conftest import ROOT

LAYERS = [
    "errors plumbing",
    "data",
    "models embedding scoring corpus",
    "measures",
    "training",
    "page figures results widgets",
    "build cli __main__ __init__",
]
LAYER_OF = {name: number for number, names in enumerate(LAYERS) for name in names.split()}
LIBRARY = ROOT / "lib/biasbook"


def imports():
    for path in LIBRARY.rglob("*.py"):
        own = path.relative_to(LIBRARY).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                start = node.module.split(".") if isinstance(node, ast.ImportFrom) else []
                yield from ((own, [*start, *alias.name.split(".")]) for alias in node.names)


def test_no_module_imports_from_a_later_layer():
    ours = {(own, name[1]) for own, name in imports() if name[0] == "biasbook" and name[1:]}
    assert len(ours) > 30 and [(own, other) for own, other in ours if LAYER_OF[other] > LAYER_OF[own]] == []
    assert {other for own, other in ours if own == "build"}.isdisjoint(["corpus", "measures", "training"])


def test_only_the_model_layers_touch_torch():
    assert {own for own, name in imports() if name[0] == "torch"} == {
        "models",
        "scoring",
        "embedding",
        "training",
    }


def test_few_modules_are_loose():
    assert len(list(LIBRARY.glob("*.py"))) <= 8

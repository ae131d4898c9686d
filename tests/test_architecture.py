"""Imports run one way, as docs/extending.md draws them."""

import ast

from conftest import ROOT

LAYERS = [
    "errors record progress data catalogue folders tables sentences sheets wordlist published download"
    " decoding hub hardware models",
    "scoring embedding corpus profiles stimuli splits",
    "measures debias training results replication",
    "page figures widgets terminal",
    "build serve arguments cli __main__ __init__",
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
    assert len(ours) > 50 and [(own, other) for own, other in ours if LAYER_OF[other] > LAYER_OF[own]] == []
    assert {other for own, other in ours if own == "build"}.isdisjoint(LAYERS[1].split() + LAYERS[2].split())


def test_only_the_model_layers_touch_torch():
    assert {own for own, name in imports() if name[0] == "torch"} == {
        "models",
        "hardware",
        "scoring",
        "embedding",
        "training",
        "debias",  # LEACE comes from a library that takes tensors.
    }

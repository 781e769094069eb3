"""Dependencies read their telemetry switches on import, so the order of imports matters."""

import ast
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import dissensus

PROJECT = Path(__file__).parents[1]
LIBRARIES_WITH_TELEMETRY = {
    *("datasets", "huggingface_hub", "model2vec", "onnxruntime", "ray"),
    *("sentence_transformers", "setfit", "transformers"),
}
# The hook fails the import, so that a regression can't start ONNX Runtime's uploader.
WORKER_SCRIPT = """
import os, pickle, sys

def check_import(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        assert os.environ.get("ORT_DISABLE_TELEMETRY") == "1"

sys.addaudithook(check_import)
pickle.load(sys.stdin.buffer).predict(["thanks"])
assert "onnxruntime" in sys.modules

from huggingface_hub import constants
from ray._common.usage.usage_lib import usage_stats_enabled

print(constants.HF_HUB_DISABLE_TELEMETRY, usage_stats_enabled())
"""


def test_process_that_receives_pickled_model_has_telemetry_off():
    """A Ray worker starts like this: without the driver's environment, and with a pickle."""
    model = dissensus.load(PROJECT / "tests/models/fixtures/format-1/ordinal/model")
    environment = {
        name: value
        for name, value in os.environ.items()
        if not any(word in name for word in ("TELEMETRY", "USAGE_STATS", "DO_NOT_TRACK"))
    }
    command = [sys.executable, "-c", WORKER_SCRIPT]
    output = subprocess.check_output(command, input=pickle.dumps(model), env=environment)
    assert output.split() == [b"True", b"False"]


def list_top_level_imports(path):
    packages = []
    for node in ast.parse(path.read_bytes()).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            module = getattr(node, "module", None) or node.names[0].name
            packages.append(module.partition(".")[0])
    return packages


@pytest.mark.parametrize("path", sorted(PROJECT.glob("benchmarks/*.py")), ids=lambda p: p.stem)
def test_benchmark_imports_dissensus_before_libraries_with_telemetry(path):
    packages = [*list_top_level_imports(path), "dissensus"]
    assert not LIBRARIES_WITH_TELEMETRY.intersection(packages[: packages.index("dissensus")])

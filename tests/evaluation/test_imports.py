import subprocess
import sys

SCRIPT = """
import sys
from dissensus.cli.app import main

for arguments in (["inspect", "votes.csv"], ["score", "predictions.csv", "votes.csv"]):
    try:
        main(arguments)
    except SystemExit as exit:
        assert not exit.code
assert not {"onnxruntime", "torch", "dissensus.models"} & sys.modules.keys()
"""


def test_inspect_and_score_do_not_import_model_runtimes(tmp_path):
    (tmp_path / "votes.csv").write_text("id,annotator,label\n1,a,x\n1,b,y\n2,a,x\n2,b,x\n")
    (tmp_path / "predictions.csv").write_text("id,p_x,p_y\n1,0.5,0.5\n2,0.9,0.1\n")
    command = [sys.executable, "-c", SCRIPT]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert "cross_entropy" in process.stdout

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import simulate_corpus, simulate_texts

import dissensus
from dissensus import InputError, ModelError
from dissensus.core import files
from dissensus.encoders.runtime import OnnxEncoder

TEXTS = simulate_texts(5, seed=3)[0]


@pytest.fixture(scope="module")
def model(tiny_encoder):
    corpus = simulate_corpus(100, ("zed", "Äb", "10"), biases=(-2, 0, 2))
    return dissensus.fit(corpus, encoders=tiny_encoder, annotator_effects=True)


@pytest.fixture
def saved(model, tmp_path):
    model.save(tmp_path / "model")
    return tmp_path / "model"


def read_files(directory):
    files = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}


def test_loaded_model_predicts_and_saves_identically(model, saved):
    loaded = dissensus.load(saved)
    assert loaded.classes_ == ["zed", "Äb", "10"]
    options = {"panel": ["a0"], "panel_size": 3}
    assert loaded.predict(TEXTS, **options).equals(model.predict(TEXTS, **options))
    assert np.array_equal(loaded.training.out_of_fold, model.training.out_of_fold)
    before = read_files(saved)
    loaded.save(saved)
    assert read_files(saved) == before


def test_directory_has_no_pickle_text_or_path(saved, tiny_encoder):
    files = read_files(saved)
    assert {Path(name).suffix for name in files} == {".json", ".safetensors", ".onnx", ".md"}
    all_bytes = b"".join(files.values())
    for private in *simulate_texts(100)[0], str(Path(tiny_encoder).parent), sys.prefix:
        assert private.encode() not in all_bytes


def test_prediction_imports_no_training_library(saved):
    script = (
        "import sys, dissensus; dissensus.load(sys.argv[1]).predict(['x']);"
        "print({'torch', 'transformers', 'sklearn', 'huggingface_hub'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, saved]).strip() == b"set()"


@pytest.mark.parametrize("damage", ["remove", "truncate", "flip"])
def test_error_names_damaged_file(saved, tmp_path, damage):
    for name, content in read_files(saved).items():
        if name == "README.md" or (name, damage) == ("dissensus.json", "flip"):
            continue
        copy = Path(shutil.copytree(saved, tmp_path / "copy", dirs_exist_ok=True))
        (copy / name).unlink()
        if damage != "remove":
            (copy / name).write_bytes(content[:-9] + (b"1" * 9 if damage == "flip" else b""))
        with pytest.raises(ModelError, match=name):
            dissensus.load(copy)


def test_newer_format_version_asks_for_upgrade(saved):
    manifest = json.loads((saved / "dissensus.json").read_text())
    (saved / "dissensus.json").write_text(json.dumps(manifest | {"format_version": 99}))
    with pytest.raises(ModelError, match="Upgrade"):
        dissensus.load(saved)


def test_edited_card_loads_and_is_replaced_only_with_overwrite(model, saved):
    model.save(saved)
    (saved / "README.md").write_text("Our notes")
    with pytest.raises(InputError, match="was edited"):
        dissensus.load(saved).save(saved)
    assert (saved / "README.md").read_text() == "Our notes"
    model.save(saved, overwrite=True)
    assert "A Dissensus model" in (saved / "README.md").read_text()


@pytest.mark.parametrize("step", ["writing", "renaming"])
def test_interrupted_save_keeps_earlier_model(model, saved, monkeypatch, step):
    before, rename = read_files(saved), Path.rename

    def raise_interrupt(*arguments):
        raise KeyboardInterrupt

    def interrupt_final_rename(path, target):
        return raise_interrupt() if path.parent.name.startswith(".model.") else rename(path, target)

    if step == "writing":
        monkeypatch.setattr(OnnxEncoder, "write_files", raise_interrupt)
    else:
        monkeypatch.setattr(Path, "rename", interrupt_final_rename)
    with pytest.raises(KeyboardInterrupt):
        model.save(saved)
    assert read_files(saved) == before
    assert list(saved.parent.iterdir()) == [saved]


def test_kill_between_renames_loses_nothing(model, saved):
    saved.rename(files.get_backup_path(saved))
    assert dissensus.load(saved).predict(TEXTS).equals(model.predict(TEXTS))


@pytest.mark.parametrize("existing", ["file", "directory", "model/notes.txt"])
def test_save_replaces_only_a_model(model, saved, tmp_path, existing):
    user_file = tmp_path / (f"{existing}/notes.txt" if existing == "directory" else existing)
    user_file.parent.mkdir(exist_ok=True)
    user_file.write_text("keep me")
    with pytest.raises(InputError, match=r"not a Dissensus model|holds notes\.txt"):
        model.save(tmp_path / existing.partition("/")[0])
    assert user_file.read_text() == "keep me"

import re
import tomllib


def test_documented_tree_matches_import_linter_layers(request):
    root = request.config.rootpath
    contracts = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))["tool"]["importlinter"]
    expected = [set(layer.split(" | ")) for layer in contracts["contracts"][0]["layers"][1:]]
    document, actual = (root / "docs" / "architecture.md").read_text("utf-8"), []
    for number, name in re.findall(r"^([ \d]{2})  (\w+)(?:/|\.py) ", document, re.MULTILINE):
        if number.strip():
            actual.append(set())
        actual[-1].add(name)
    assert actual == expected
    for path in re.findall(r"`((?:\w+/)+[a-z_]+\.py)`", document):
        assert (root / "src" / "dissensus" / path).is_file()

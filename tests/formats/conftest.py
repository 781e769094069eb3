import json

import pytest


@pytest.fixture
def write_file(tmp_path):
    """Write a string as it is, and anything else as JSON, or as JSON Lines for `.jsonl`."""

    def write_content(content, name="votes.csv", encoding="utf-8"):
        if not isinstance(content, str):
            lines = content if name.endswith(".jsonl") else [content]
            content = "".join(json.dumps(line) + "\n" for line in lines)
        path = tmp_path / name
        path.write_bytes(content.encode(encoding))
        return path

    return write_content

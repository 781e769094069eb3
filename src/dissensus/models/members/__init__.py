"""The members of a stack. A new kind is one module here, plus one line in `registry.py`."""

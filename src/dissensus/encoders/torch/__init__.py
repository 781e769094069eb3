"""The only package that imports PyTorch: export, fine-tuning and the GPU runtime.

It is imported on demand, and raises `MissingExtraError` without the `torch` extra.
"""

from dissensus.core.errors import import_extra

_PURPOSE = "Fine-tuning (--preset best, distill), a published method, a GPU or a non-BERT encoder"

for _module in "torch", "transformers", "onnxscript":
    import_extra(_module, extra="torch", purpose=_PURPOSE)

"""The peers' inference code, as a module and as a command with each peer's own imports only.

    python benchmarks/peer_runtimes.py NAME MODEL INPUT_FILE OUTPUT_FILE

Each loader returns a function from a list of texts to a matrix with a row per text.
"""

import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import numpy as np

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MAX_TOKENS = 256


def download_published_int8():
    from huggingface_hub import snapshot_download

    files = ["onnx/model_quantized.onnx", "tokenizer.json"]
    return snapshot_download("Xenova/all-MiniLM-L6-v2", allow_patterns=files)


def load_published_int8(directory, batch_size=8, thread_count=1):
    """Mean-pooled embeddings, in batches sorted by length.

    With a `thread_count` of 1, ONNX Runtime spreads each batch over all cores. Otherwise that many
    batches run at once, on one core each.
    """
    import onnxruntime
    from tokenizers import Tokenizer

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1 if thread_count > 1 else os.process_cpu_count()
    session = onnxruntime.InferenceSession(Path(directory, "onnx/model_quantized.onnx"), options)
    tokenizer = Tokenizer.from_file(str(Path(directory, "tokenizer.json")))
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)

    def encode_batch(id_lists):
        lengths = np.array([len(ids) for ids in id_lists])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.zeros(mask.shape, np.int64)
        ids[mask] = np.concatenate(id_lists)
        inputs = {"input_ids": ids, "attention_mask": mask * 1, "token_type_ids": ids * 0}
        return np.einsum("btw,bt->bw", session.run(None, inputs)[0], mask) / lengths[:, None]

    def encode(texts):
        id_lists = [encoding.ids for encoding in tokenizer.encode_batch_fast(texts)]
        order = np.argsort([len(ids) for ids in id_lists])
        row_batches = np.split(order, range(batch_size, len(order), batch_size))
        batches = [[id_lists[row] for row in rows] for rows in row_batches]
        with ThreadPoolExecutor(thread_count) as pool:
            return np.concatenate(list(pool.map(encode_batch, batches)))[np.argsort(order)]

    return encode


def load_sentence_transformer(directory):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(str(directory), local_files_only=True, device="cpu").encode


def load_model2vec(directory):
    from model2vec import StaticModel

    return StaticModel.from_pretrained(str(directory)).encode


def normalize_for_fasttext(text):
    return " ".join(re.findall(r"\w+|[^\w\s]", text.lower()))


def load_fasttext(path):
    """Log-probabilities of the classes, in the order of their labels."""
    import fasttext

    model = fasttext.load_model(str(path))

    def predict(texts):
        labels, probabilities = model.predict(list(map(normalize_for_fasttext, texts)), k=-1)
        return np.log(np.take_along_axis(np.array(probabilities), np.argsort(labels), axis=1))

    return predict


LOADERS = {
    "int8 MiniLM, batches of 8": load_published_int8,
    "int8 MiniLM, a text per core": partial(
        load_published_int8, batch_size=1, thread_count=os.process_cpu_count()
    ),
    "sentence-transformers": load_sentence_transformer,
    "model2vec": load_model2vec,
    "fastText": load_fasttext,
}

if __name__ == "__main__":
    name, model_path, input_file, output_file = sys.argv[1:]
    outputs = LOADERS[name](model_path)(Path(input_file).read_text("utf-8").splitlines())
    np.savetxt(output_file, outputs[:, :2], "%.6f")  # As many columns as a binary classifier.

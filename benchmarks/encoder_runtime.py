"""The CPU runtime at each depth, against the published int8 export of the same MiniLM.

    python benchmarks/encoder_runtime.py DATA

DATA holds lewidi2023/. Rates are texts per CPU second on one thread, tokenization included, at the
best of three rounds. A long text is twelve tweets, truncated to one window of 256 tokens.
"""

import os
import sys
import time
from functools import partial

import dissensus

# isort: split
import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from measuring import find_lewidi_files, print_table
from tokenizers import Tokenizer

from dissensus.encoders.loading import load_encoder

ENCODER, PEER = "sentence-transformers/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2"
ROUND_COUNT = 3


def encode_with_peer(session, tokenizer, batch_size, texts):
    """Run batches of texts that are sorted by token count, so that little is padding."""
    rows = sorted((encoding.ids for encoding in tokenizer.encode_batch_fast(texts)), key=len)
    for start in range(0, len(rows), batch_size):
        batch = rows[start : start + batch_size]
        ids = np.array([row + [0] * (len(batch[-1]) - len(row)) for row in batch])
        mask = (ids > 0).astype(np.int64)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids * 0}
        (session.run(None, inputs)[0] * mask[..., None]).sum(axis=1)


def measure_rate(encode, texts):
    start_time = time.process_time()
    encode(texts)
    return len(texts) / (time.process_time() - start_time)


def main(data):
    os.environ.update(OMP_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")
    tokenizer = Tokenizer.from_file(hf_hub_download(PEER, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(
        hf_hub_download(PEER, "onnx/model_quantized.onnx"), options
    )
    systems = {
        f"Published int8, batches of {size}": partial(encode_with_peer, session, tokenizer, size)
        for size in (1, 8)
    }
    encoder = load_encoder(ENCODER)
    systems |= {f"Ours, {n} layers": encoder.select_outputs([n, 0]).encode for n in (6, 3, 2, 1)}

    (path,) = find_lewidi_files(data, "MD-Agreement", ["dev"])
    tweets = dissensus.read(path).items.judged.unique(maintain_order=True).to_list()
    joined = [" ".join(tweets[start : start + 12]) for start in range(0, 16 * 12, 12)]
    long_texts = [text[: tokenizer.encode(text).offsets[-2][1]] for text in joined]
    inputs = tweets[:128], long_texts
    rounds = [
        [[measure_rate(encode, texts) for texts in inputs] for encode in systems.values()]
        for _ in range(ROUND_COUNT)
    ]
    rates = np.max(rounds, axis=0)
    ratios = rates / rates[:2].max(axis=0)
    rows = [
        [name, *map("{:.1f} ({:.2f}x)".format, rates[row], ratios[row], strict=True)]
        for row, name in enumerate(systems)
    ]
    print_table(["System", "Tweets", "256 tokens"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""The whole of `predict` on a GPU and on many cores.

    python benchmarks/device.py gpu MODEL TEST_FILE [--encoder NAME]
    python benchmarks/device.py shares MODEL TEST_FILE
    python benchmarks/device.py cores MODEL TEST_FILE

`gpu` needs CUDA, and compares the speed with sentence-transformers and the shares with the CPU's.
`shares` runs the GPU's module on the CPU in float16, which shows the difference in precision.
`cores` needs Linux. Each rate is the median of three calls, after one to warm up.
"""

import argparse
import os
import statistics
import subprocess
import sys
import warnings
from dataclasses import replace
from functools import partial
from itertools import cycle, islice

import numpy as np
from measuring import print_table, time_call

import dissensus
from dissensus.metrics import cross_entropy

PEER_BATCH_SIZES = 128, 256, 512, 1024, 2048, 4096
TEXTS_PER_CORE = 4000


def build_texts(test, count, part_count=1):
    """Join `part_count` test texts into each text, with a number that makes it distinct."""
    parts = cycle(test.items.judged.to_list())
    return [f"{' '.join(islice(parts, part_count))} {index}" for index in range(count)]


def measure_rate(predict, texts):
    predict(texts)
    return len(texts) / statistics.median(time_call(partial(predict, texts)) for _ in range(3))


def compare_shares(models, test):
    expected, rows = models["CPU"].predict_blocks(test).shares, []
    for name, model in models.items():
        shares = model.predict_blocks(test).shares
        loss = cross_entropy(shares, test.compute_targets().shares).mean()
        differences = np.abs(shares - expected)
        rows.append([name, *(f"{x:.4f}" for x in (loss, differences.mean(), differences.max()))])
    print_table(["Device", "Cross-entropy", "Mean difference", "Largest difference"], rows)


def rebuild_in_float16(model):
    from dissensus.encoders.torch.batch_runner import BatchRunner
    from dissensus.encoders.torch.gpu_runtime import TorchEncoder

    encoders = {}
    for key, encoder in model.encoders.items():
        rebuilt = TorchEncoder.from_encoder(encoder, "cpu")
        runner = BatchRunner(rebuilt.runner.network, rebuilt.runner.device, use_float16=True)
        encoders[key] = replace(rebuilt, runner=runner)
    return replace(model, encoders=encoders)


def compare_with_peer(model, test, encoder_name):
    import torch
    from sentence_transformers import SentenceTransformer

    gpu_model, rows = model.on("cuda"), []
    compare_shares({"CPU": model, torch.cuda.get_device_name(): gpu_model}, test)
    peer = SentenceTransformer(encoder_name, device="cuda").half()
    for count, part_count in (100_000, 1), (20_000, 8):
        texts = build_texts(test, count, part_count)
        encoders = {size: partial(peer.encode, batch_size=size) for size in PEER_BATCH_SIZES}
        sample = texts[: count // 10]
        best_size = max(encoders, key=lambda size: measure_rate(encoders[size], sample))
        rate, peer_rate = (measure_rate(f, texts) for f in (gpu_model.predict, encoders[best_size]))
        name = f"{count:,} of {statistics.mean(map(len, texts)):,.0f} characters"
        rows.append(
            [name, f"{rate:,.0f}", f"{peer_rate:,.0f}", str(best_size), f"{rate / peer_rate:.1f}x"]
        )
    print_table(["Texts", "Dissensus/s", "Peer/s", "Its batch size", "Ratio"], rows)


def compare_core_counts(model_directory, test_file):
    cores, rates = sorted(os.sched_getaffinity(0)), {}
    command = sys.executable, __file__, "rate", model_directory, test_file
    for count in sorted({1, min(4, len(cores)), len(cores)}):
        os.sched_setaffinity(0, cores[:count])  # The child inherits it.
        rates[count] = float(subprocess.check_output(command))
    rows = [[str(n), f"{rate:,.0f}", f"{rate / rates[1]:.1f}x"] for n, rate in rates.items()]
    print_table(["Cores", "Texts/s", "Ratio"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["gpu", "shares", "cores", "rate"])
    parser.add_argument("model")
    parser.add_argument("test_file")
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", dissensus.DissensusWarning)
    if arguments.mode == "cores":
        compare_core_counts(arguments.model, arguments.test_file)
        return
    model = dissensus.load(arguments.model)
    test = dissensus.read(arguments.test_file, remembered=model.reading)
    test = test.convert_to_scale(model.scale)
    if arguments.mode == "gpu":
        compare_with_peer(model, test, arguments.encoder)
    elif arguments.mode == "shares":
        compare_shares({"CPU": model, "PyTorch in float16": rebuild_in_float16(model)}, test)
    else:
        texts = build_texts(test, TEXTS_PER_CORE * len(os.sched_getaffinity(0)))
        print(measure_rate(model.predict, texts))


if __name__ == "__main__":
    main()

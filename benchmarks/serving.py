"""The server under 32 clients for 30 seconds, beside the library on the same texts.

    python benchmarks/serving.py MODEL FILE

The clients share the machine with the server. Exits with 1 if a request fails, if an answer
differs from the library's, or if throughput is under 70% of the library's.
"""

import asyncio
import itertools
import subprocess
import sys
import time

import aiohttp
import numpy as np
from measuring import COMMAND, time_call

import dissensus
from dissensus.formats import read_items

CLIENTS, SECONDS, TEXTS_PER_REQUEST = 32, 30, 16


async def run_load_test(url, texts, expected, columns):
    starts = itertools.cycle(range(0, len(texts) - TEXTS_PER_REQUEST, TEXTS_PER_REQUEST))
    latencies, health_latencies, differences, deadline = [], [], [], time.perf_counter() + SECONDS

    async def time_request(request, times):
        started = time.perf_counter()
        async with request as response:
            body = await response.json()
        times.append(time.perf_counter() - started)
        return body

    async def run_client(session):
        while time.perf_counter() < deadline:
            rows = slice(start := next(starts), start + TEXTS_PER_REQUEST)
            body = await time_request(
                session.post("/predict", json={"texts": texts[rows]}), latencies
            )
            shares = [[row[name] for name in columns] for row in body["predictions"]]
            differences.append(np.abs(shares - expected[rows]).max())

    async def poll_health(session):
        while time.perf_counter() < deadline:
            await time_request(session.get("/health"), health_latencies)
            await asyncio.sleep(0.1)

    async with aiohttp.ClientSession(url, raise_for_status=True) as session:
        await asyncio.gather(poll_health(session), *(run_client(session) for _ in range(CLIENTS)))
    speed = len(latencies) * TEXTS_PER_REQUEST / (time.perf_counter() - deadline + SECONDS)
    print(
        f"{len(latencies):,} requests, none failed. Median latency {np.median(latencies):.2f} s, "
        f"slowest health check {max(health_latencies) * 1000:.0f} ms, "
        f"largest difference {max(differences):.0e}."
    )
    return speed, max(differences)


def main(directory, file):
    model = dissensus.load(directory)
    batches = read_items(file, fields=model.fields, remembered=model.reading)
    texts = [row for items in batches for row in items.texts.rows()]
    expected = model.predict_proba(texts)
    library = len(texts) / time_call(lambda: model.predict(texts))
    command = [*COMMAND, "serve", directory, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url, columns = server.stderr.readline().split()[2], [f"p_{c}" for c in model.classes_]
            served, max_difference = asyncio.run(run_load_test(url, texts, expected, columns))
        finally:
            server.terminate()
    print(f"{served:.0f} texts a second, against {library:.0f} in one call: {served / library:.0%}")
    return max_difference < 1e-6 and served >= 0.7 * library


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)

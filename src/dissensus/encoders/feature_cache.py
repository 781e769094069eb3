"""Features that earlier fits computed, keyed by a hash of the encoder and the text."""

import hashlib
from collections.abc import Sequence
from itertools import batched

import diskcache
import numpy as np

from dissensus.core.key_value_cache import open_key_value_cache
from dissensus.core.progress import log_info, track_progress
from dissensus.encoders.protocol import EncodedTexts, Encoder
from dissensus.encoders.tokens import TextInput

MAX_BYTES = 2 * 2**30
# Each chunk is stored once it is computed, so an interrupted fit loses at most one.
_TEXTS_PER_CHUNK = 16_384


def encode_cached(encoder: Encoder, texts: Sequence[TextInput], description: str) -> EncodedTexts:
    """Return `encoder.encode(texts, description)`, computing only the rows that are not cached.

    Beyond `MAX_BYTES`, the oldest rows are evicted. A cache that can't be used is skipped.
    """
    try:
        with open_key_value_cache(
            "features",
            size_limit=MAX_BYTES,
            cull_limit=0,  # `cull` evicts once per chunk, instead of on every write.
            sqlite_journal_mode="delete",  # WAL writes each row twice, and fails on network drives.
        ) as cache:
            return _encode_with_cache(cache, encoder, texts, description)
    except OSError as error:
        log_info(f"Continuing without the feature cache: {str(error).partition('\n')[0]}")
        return encoder.encode(texts, description)


def _encode_with_cache(
    cache: diskcache.Cache, encoder: Encoder, texts: Sequence[TextInput], description: str
) -> EncodedTexts:
    prefix = hashlib.sha256(encoder.digest.encode()).digest()
    keys = [hashlib.sha256(prefix + ascii(text).encode()).digest()[:16] for text in texts]
    features = np.empty((len(keys), encoder.width), np.float32)
    truncated, missing_rows = np.empty(len(keys), bool), list[int]()
    # An entry is a row of float32 features, and then one byte for `truncated`.
    entry_size = features.itemsize * encoder.width + 1
    with cache.transact():
        for row, key in enumerate(keys):
            if len(entry := cache.get(key, b"")) == entry_size:
                features[row], truncated[row] = np.frombuffer(entry[:-1], np.float32), entry[-1]
            else:
                missing_rows.append(row)
    missing_rows.sort(key=keys.__getitem__)  # Duplicates then share a chunk, and are run once.
    with track_progress("New texts", len(missing_rows)) as advance:
        for rows in map(list, batched(missing_rows, _TEXTS_PER_CHUNK, strict=False)):
            features[rows], truncated[rows] = encoder.encode([texts[r] for r in rows], description)
            with cache.transact():
                for row in rows:
                    cache.set(keys[row], features[row].tobytes() + truncated[row].tobytes())
            cache.cull()
            advance(len(rows))
    return EncodedTexts(features, truncated)

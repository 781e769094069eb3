"""Padded batches of token sequences."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from dissensus.core.arrays import Ints
from dissensus.encoders.tokens import Tokens

_BATCHES_PER_BUCKET = 50
# Kernels are compiled and cached per shape, so fewer distinct lengths use less memory.
_LENGTH_MULTIPLE = 4


def sample_bucketed_batches(lengths: Ints, batch_size: int, rng: np.random.Generator) -> list[Ints]:
    """Return shuffled batches of indices with similar `lengths`, which minimizes padding."""
    order, bucket_size = rng.permutation(len(lengths)), batch_size * _BATCHES_PER_BUCKET
    buckets = np.split(order, range(bucket_size, len(order), bucket_size))
    order = np.concatenate([rows[np.argsort(lengths[rows], kind="stable")] for rows in buckets])
    batches = np.split(order, range(batch_size, len(order), batch_size))
    return [batches[index] for index in rng.permutation(len(batches))]


def pad_batch(sequences: Sequence[Tokens], max_length: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return the ids, segments and attention mask of a batch, at most `max_length` wide."""
    lengths = np.array([len(tokens.ids) for tokens in sequences])
    width = min(max_length, _LENGTH_MULTIPLE * math.ceil(lengths.max() / _LENGTH_MULTIPLE))
    mask = np.arange(width) < lengths[:, None]
    ids, segments = np.zeros((2, *mask.shape), np.int64)
    ids[mask] = np.concatenate([tokens.ids for tokens in sequences])
    segments[mask] = np.concatenate([tokens.segments for tokens in sequences])
    return torch.from_numpy(ids), torch.from_numpy(segments), torch.from_numpy(mask).long()

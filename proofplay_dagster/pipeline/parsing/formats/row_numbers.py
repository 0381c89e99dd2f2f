"""The header of an upload from a file that gives each line's row there: rising, as in `3,7-145,150`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

HEADER = "rows"


def written(rows: NDArray[np.uint32], firsts: NDArray[np.intp]) -> list[str]:
    """The headers of uploads whose lines have these rows. Each begins at one of `firsts`."""
    begins_run = np.diff(rows, prepend=0) != 1
    begins_run[firsts] = True
    runs = np.flatnonzero(begins_run)
    low, high = rows[runs], rows[np.append(runs, len(rows))[1:] - 1]
    ends = pa.array(low).cast(pa.string()), pa.array(high, mask=high == low).cast(pa.string())
    texts = pc.binary_join_element_wise(*ends, "-", null_handling="skip")
    bounds = pa.array(np.append(runs.searchsorted(firsts), len(runs)), pa.int32())
    return list(pc.binary_join(pa.ListArray.from_arrays(bounds, texts), ",").to_pylist())


def read(headers: pa.Array) -> pa.ListArray:
    """The rows of each upload's lines."""
    runs = pc.split_pattern(headers, ",")
    ends = pc.split_pattern(runs.flatten(), "-").cast(pa.list_(pa.uint32()))
    numbers, bounds = ends.values.to_numpy(), ends.offsets.to_numpy()
    low, sizes = numbers[bounds[:-1]], numbers[bounds[1:] - 1] - numbers[bounds[:-1]] + 1
    before = np.concatenate([[0], np.cumsum(sizes)]).astype(np.uint32)
    rows = np.arange(before[-1], dtype=np.uint32) + np.repeat(low - before[:-1], sizes)
    return pa.ListArray.from_arrays(before[runs.offsets.to_numpy()].astype(np.int32), rows)

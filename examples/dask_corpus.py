"""Decode a folder of .npy files of logits on a Dask cluster. Needs `dask[distributed]`.

Each file is `[T, V]`. With a CTC decoder it becomes text, and otherwise a list of hypotheses.
"""

import argparse
from pathlib import Path

import numpy as np
from dask.distributed import Client

import hornbeam


def decode(path, decoder=None):
    """Runs on a worker. The file is mapped and read in place, and only the result travels."""
    logits = np.load(path, mmap_mode="r")
    if decoder is None:
        return hornbeam.beam_search(logits, k=4, kind="logits")
    return decoder.decode(logits)[0].text


def decode_corpus(paths, address=None, decoder=None):
    local = {"n_workers": 2, "host": "127.0.0.1", "dashboard_address": None}
    with Client(address) if address else Client(**local) as client:
        # Each worker gets the decoder once. Its language model travels as a path, which the
        # workers must be able to open.
        [shared] = client.scatter([decoder], broadcast=True)
        return client.gather(client.map(decode, paths, decoder=shared))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("scheduler", nargs="?", help="its address; or else two local workers start")
    parser.add_argument(
        "--decoder",
        type=hornbeam.CtcDecoder.from_folder,
        help="a folder that Wav2Vec2ProcessorWithLM saved",
    )
    arguments = parser.parse_args()
    paths = sorted(arguments.folder.resolve().glob("*.npy"))
    results = decode_corpus(paths, arguments.scheduler, arguments.decoder)
    for path, result in zip(paths, results, strict=True):
        print(path.name, result)

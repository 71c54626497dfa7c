"""Beam search on an ONNX model, without torch. Needs the tokenizers package too.

A folder to try it on: optimum-cli export onnx --model distilbert/distilgpt2 FOLDER
"""

import argparse
import json
from pathlib import Path

from onnxruntime import InferenceSession
from tokenizers import Tokenizer

import hornbeam
from hornbeam.runners import onnx

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="holds model.onnx, tokenizer.json and config.json")
parser.add_argument("prompt", nargs="?", default="The oldest tree in the forest")
arguments = parser.parse_args()

session = InferenceSession(arguments.folder / "model.onnx")
tokenizer = Tokenizer.from_file(str(arguments.folder / "tokenizer.json"))
config = json.loads((arguments.folder / "config.json").read_text())

search = hornbeam.BeamSearch(
    [tokenizer.encode(arguments.prompt).ids],
    k=4,
    stop=hornbeam.Stop(max_tokens=20, eos=config["eos_token_id"], strings="\n"),
    penalties=hornbeam.Penalties(no_repeat_ngram=2),
    vocabulary=hornbeam.Vocabulary.from_tokenizer(tokenizer),
)
for completion in onnx.generate(session, search)[0]:
    print(f"{completion.score:6.2f}  {arguments.prompt}{completion.text}")

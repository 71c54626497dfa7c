"""Translate a batch with T5 on ONNX Runtime, without torch. Needs the tokenizers package too.

A folder to try it on: optimum-cli export onnx --model google-t5/t5-small FOLDER
"""

import argparse
import json
from pathlib import Path

from onnxruntime import InferenceSession
from tokenizers import Tokenizer

import hornbeam
from hornbeam.runners import onnx

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("texts", nargs="*", default=["The house is small.", "Where is the station?"])
arguments = parser.parse_args()

encoder = InferenceSession(arguments.folder / "encoder_model.onnx")
session = InferenceSession(arguments.folder / "decoder_model_merged.onnx")
config = json.loads((arguments.folder / "config.json").read_text())
tokenizer = Tokenizer.from_file(str(arguments.folder / "tokenizer.json"))
tokenizer.enable_padding(pad_id=config["pad_token_id"])

batch = tokenizer.encode_batch([f"translate English to German: {text}" for text in arguments.texts])
inputs = {
    "input_ids": [each.ids for each in batch],
    "attention_mask": [each.attention_mask for each in batch],
}
search = hornbeam.BeamSearch(
    [[config["decoder_start_token_id"]]] * len(batch),
    k=4,
    n_best=2,
    stop=hornbeam.Stop(max_tokens=100, eos=config["eos_token_id"]),
)
for completions in onnx.generate(session, search, encoder=encoder, encoder_inputs=inputs):
    for completion in completions:
        print(f"{completion.score:6.2f}  {tokenizer.decode(completion.tokens)}")

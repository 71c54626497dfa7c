"""Print the best replies of any GGUF model to a chat message, by beam search in llama.cpp.

python examples/llama_chat.py model.gguf "Name a tree that keeps its leaves." -n 4
"""

import argparse

from llama_cpp import Llama
from llama_cpp.llama_chat_format import Jinja2ChatFormatter

import hornbeam
from hornbeam.runners import llama


def chat_prompt(llm, message):
    """The message in the file's own chat template. A model without one just continues it."""
    if (template := llm.metadata.get("tokenizer.chat_template")) is None:
        return llm.tokenize(message.encode())
    eos, bos = (
        llm.detokenize([token], special=True).decode() if token >= 0 else ""
        for token in (llm.token_eos(), llm.token_bos())
    )
    chat = Jinja2ChatFormatter(template, eos, bos)(messages=[{"role": "user", "content": message}])
    tokens = llm.tokenize(chat.prompt.encode(), special=True)
    has_two_starts = tokens[:2] == [llm.token_bos()] * 2  # the tokenizer's and the template's
    return tokens[1:] if has_two_starts else tokens


parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("model", help="a GGUF file")
parser.add_argument("message", nargs="?", default="What is the capital of France?")
parser.add_argument("-n", type=int, default=4, help="how many replies")
parser.add_argument("--max-tokens", type=int, default=100)
arguments = parser.parse_args()

llm = Llama(arguments.model, verbose=False)
search = hornbeam.BeamSearch(
    [chat_prompt(llm, arguments.message)],
    k=arguments.n,
    stop=hornbeam.Stop(arguments.max_tokens, eos=llama.eos(llm)),
    vocabulary=llama.vocabulary(llm),
    distinct=True,
)
for reply in llama.generate(llm, search)[0]:
    print(f"{reply.score:7.3f}  {reply.text!r}")

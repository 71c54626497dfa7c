"""Beam search for JSON that follows a schema. Needs the hf extra and llguidance."""

import llguidance.hf
import llguidance.numpy
from llguidance import LLMatcher
from transformers import AutoModelForCausalLM, AutoTokenizer

import hornbeam
from hornbeam.runners import hf

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
SCHEMA = {
    "type": "object",
    "properties": {
        "tree": {"enum": ["oak", "pine", "birch", "hornbeam"]},
        "evergreen": {"type": "boolean"},
        "metres": {"type": "integer", "minimum": 1, "maximum": 99},
    },
    "required": ["tree", "evergreen", "metres"],
    "additionalProperties": False,
}


class Grammar:
    """Keeps a matcher for each row, and gives the masks of a step."""

    def __init__(self, schema, tokenizer, size, prompts):
        spacing = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
        grammar = LLMatcher.grammar_from_json_schema(schema, defaults=spacing)
        start = LLMatcher(llguidance.hf.from_tokenizer(tokenizer, size), grammar)
        self.matchers, self.size = [start] * prompts, size

    def __call__(self, step):
        if step is not None:  # a matcher is forked and dropped with its row, as a cache is
            self.matchers = [self.matchers[parent].deep_copy() for parent in step.parents]
            for matcher, token in zip(self.matchers, step.tokens.tolist(), strict=True):
                matcher.consume_token(token)
        masks = llguidance.numpy.allocate_token_bitmask(len(self.matchers), self.size)
        for row, matcher in enumerate(self.matchers):
            llguidance.numpy.fill_next_token_bitmask(matcher, masks, row)
        return masks


model = AutoModelForCausalLM.from_pretrained(NAME, dtype="float32")
tokenizer = AutoTokenizer.from_pretrained(NAME)

chat = [{"role": "user", "content": "As JSON: the pine is an evergreen tree, 30 metres tall."}]
search = hornbeam.BeamSearch(
    [tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]],
    k=4,
    stop=hornbeam.Stop(max_tokens=60, eos=tokenizer.eos_token_id),
    vocabulary=hornbeam.Vocabulary.from_tokenizer(tokenizer),
)
grammar = Grammar(SCHEMA, tokenizer, model.config.vocab_size, prompts=1)
results = hf.generate(model, search, allowed=grammar)
for record in results[0]:
    print(f"{record.score:6.2f}  {record.text}")

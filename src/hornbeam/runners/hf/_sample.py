"""Greedy search and sampling for `decode`."""

from typing import Any

import numpy as np
import torch

from hornbeam import Sampler, Stop
from hornbeam.runners.hf._call import Call, HandBack, within_limits
from hornbeam.runners.hf._rows import Rows
from hornbeam.runners.hf._versions import CACHE

_NEVER = Stop(2**31 - 1, eos=())  # the stopping criteria end the rows


def sample(call: Call, rows: Rows) -> dict[str, Any]:
    """Extend the rows until the criteria have stopped them all; return the fields of the result."""
    config, streamer, everyone = call.config, call.extras.get("streamer"), np.arange(len(rows.ids))
    with within_limits():
        sampler = _sampler(rows, config)
    # Without an end token, transformers lets a stopped row go on for as long as any other does.
    pads = any(hasattr(each, "eos_token_id") for each in call.criteria)
    expected = live = everyone  # the sampler expects the rows of its last step, stopped or not
    stopped = np.zeros(len(everyone), bool)
    while True:
        step = rows.step(sampler, expected)
        if step is None or len(step.tokens) < len(live):
            raise HandBack("a step at which every token is banned")
        tokens = np.full(len(everyone), int(config._pad_token_tensor) if pads else 0)
        tokens[live] = step.tokens
        rows.extend(everyone, tokens)
        if streamer is not None:
            streamer.put(torch.tensor(tokens))
        stopped |= call.criteria(rows.ids, rows.scores).cpu().numpy().astype(bool)
        if stopped.all():
            break
        if pads:
            for row in live[stopped[live]]:
                sampler.cancel(row)
            expected, live = live, np.flatnonzero(~stopped)
        rows.run(live)
    if streamer is not None:
        streamer.end()
    return {"sequences": rows.ids, CACHE: rows.model.cache if len(everyone) == 1 else None}


def _sampler(rows: Rows, config: Any) -> Sampler:
    options: dict[str, Any] = {"temperature": 0}
    if config.do_sample:  # torch.manual_seed governs the samples
        options = rows.rules.filters | {"seed": int(torch.randint(2**62, ()))}
    prompts, penalties = rows.rules.prompts(every=1), rows.rules.penalties
    return Sampler(prompts, stop=_NEVER, penalties=penalties, kind="logits", **options)

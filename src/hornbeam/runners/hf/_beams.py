"""Beam search for `decode`."""

from typing import Any

import numpy as np
import torch

from hornbeam import BeamSearch, Completion, Step, Stop
from hornbeam.runners._padded import Ints
from hornbeam.runners.hf._call import Call, HandBack, end_tokens, within_limits
from hornbeam.runners.hf._rows import Rows

_EARLY_STOPPING: Any = {False: "heuristic", True: "eager", "never": "exact"}
_FILLER = -1e9  # the score of the beams that transformers makes up when it has fewer than k

# For each step: the row that a hypothesis went on in, by the row that it came from and its token.
Moves = list[dict[tuple[int, int], int]]


def beam_search(call: Call, rows: Rows) -> dict[str, Any]:
    """Search until every prompt has finished, and return the fields of the result."""
    config, k, count = call.config, call.config.num_beams, call.config.num_return_sequences
    eos = [token for token in end_tokens(config) if 0 <= token < rows.size]
    with within_limits():
        search = BeamSearch(  # n_best stays at k: transformers waits for k, however few it returns
            rows.rules.prompts(every=k),
            k,
            stop=Stop(max(1, config.max_length - rows.ids.shape[1]), eos=eos),
            alpha=config.length_penalty,
            length_norm="power",
            early_stopping=_EARLY_STOPPING[config.early_stopping],
            penalties=rows.rules.penalties,
            kind="logits" if rows.is_raw else "log_probs",
        )
    live, moves = np.arange(0, len(rows.ids), k), Moves()
    while step := rows.step(search, live):
        parents = live[step.parents]
        live = _advance(rows, step, parents, k, eos)
        origins = zip(parents.tolist(), step.tokens.tolist(), strict=True)
        moves.append(dict(zip(origins, live.tolist(), strict=True)))

    results = search.results()
    if any(_needs_filler(found, prompt, moves, config) for prompt, found in enumerate(results)):
        raise HandBack("bans that leave too few hypotheses, which transformers makes up for")
    best = [(prompt * k, each) for prompt, found in enumerate(results) for each in found[:count]]
    # transformers takes a pad token of 0 for a missing one.
    filler = int(config._pad_token_tensor or end_tokens(config)[0]) if end_tokens(config) else -1
    outputs = _padded([each.tokens for _, each in best], filler).to(rows.ids.device)
    fields = {"sequences": torch.cat([call.input_ids[[row for row, _ in best]], outputs], dim=1)}
    if config.return_dict_in_generate:
        paths = [_path(row, each.tokens, moves) for row, each in best]
        fields["beam_indices"] = _padded(paths, -1).to(outputs.device, torch.int32)
        if config.output_scores:
            scores = [each.score for _, each in best]
            fields["sequences_scores"] = outputs.new_tensor(scores, dtype=torch.float32)
    return fields


def _advance(rows: Rows, step: Step, origins: Ints, k: int, eos: list[int]) -> Ints:
    """Put each hypothesis in the row of its rank, fill the other rows, and run the model."""
    everyone = np.arange(len(rows.ids))
    ranks = np.arange(len(step.tokens)) - np.searchsorted(step.prompt_index, step.prompt_index)
    live = step.prompt_index * k + ranks
    parents, tokens = everyone.copy(), np.zeros_like(everyone)
    finished = np.flatnonzero(~np.isin(everyone // k, step.prompt_index))
    if rows.shows_all and len(finished):
        # A processor may reject a text that it did not allow, so these go on as it would have them.
        scores = rows.last_scores[finished].cpu()
        scores[:, eos] += _FILLER
        tokens[finished] = scores.argmax(dim=1).numpy()
    parents[live], tokens[live] = origins, step.tokens
    twins = everyone // k * k  # the spare rows of a live prompt repeat its best hypothesis
    twins[live], twins[finished] = live, finished
    rows.extend(parents[twins], tokens[twins])
    rows.run(live, twins)
    return live


def _needs_filler(found: list[Completion], prompt: int, moves: Moves, config: Any) -> bool:
    """Whether transformers' made-up beams would show in its result for a prompt."""
    lengths = [
        len(each.tokens)
        for each in found
        if each.finish_reason != "dead_end"
        and each.score * max(1, len(each.tokens) ** config.length_penalty) > _FILLER / 2
    ]
    if len(lengths) < config.num_return_sequences:
        return True
    if config.early_stopping is not True or min(lengths) == max(lengths):
        return False
    # They last until the beam is first full. Any that end by then count towards an early stop.
    last_row = (prompt + 1) * config.num_beams - 1
    return not any(last_row in step.values() for step in moves[: min(lengths)])


def _path(row: int, tokens: list[int], moves: Moves) -> list[int]:
    """The row whose scores each token was taken from."""
    path = [row]
    for step, token in zip(moves, tokens[:-1], strict=False):
        path.append(step[path[-1], token])
    return path


def _padded(rows: list[list[int]], filler: int) -> torch.Tensor:
    width = max(map(len, rows))
    return torch.tensor([row + [filler] * (width - len(row)) for row in rows])

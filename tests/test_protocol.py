"""What BeamSearch and Sampler have in common."""

import contextlib
import gc
import sys
import threading
import tracemalloc
import weakref

import numpy as np
import pytest
from inputs import softmax
from tables import NEVER, constant, decode, drive, log, markov, summary

import hornbeam
from hornbeam import Choices, Penalties, Stop

FIVE = Stop(5, eos=())
ROWS = np.random.default_rng(0).normal(0, 2, (2, 40))


@pytest.fixture(params=["BeamSearch", "Sampler"])
def greedy(request, hb):
    """Makes a decoder of either class that takes the best token."""
    fixed = {"k": 1} if request.param == "BeamSearch" else {"temperature": 0}
    return lambda prompts=((),), stop=FIVE, **options: getattr(hb, request.param)(
        prompts, stop=stop, **fixed, **options
    )


def test_a_mask_that_leaves_nothing_is_a_dead_end(greedy):
    decoder = greedy([[], []])
    step = decoder.step([[2, NEVER, NEVER], [0, 1, 2]], allowed=[[False, True, True]] * 2)
    assert (step.tokens.tolist(), step.parents.tolist()) == ([2], [1])
    assert summary(decoder.results()[0]) == [([], "dead_end")]


@pytest.mark.parametrize("width", [1, 31, 32, 33, 200])
def test_a_packed_mask_is_read_from_the_lowest_bit(greedy, width):
    for token in {0, width // 2, width - 1}:
        bits = np.zeros((1, 2 * -(-width // 32)), np.uint32)[:, ::2]
        bits[0, -1] = (0xFFFFFFFF << (width - 1) % 32 + 1) & 0xFFFFFFFF  # past V, and meaningless
        bits[0, token // 32] |= 1 << token % 32
        assert greedy().step(np.zeros((1, width)), allowed=bits.view(np.int32)).tokens == [token]


def test_end_tokens_are_banned_until_min_tokens(greedy):
    found = decode(greedy(stop=Stop(9, eos=(0, 1), min_tokens=2)), constant([3.0, 2.0, 1.0]))
    assert summary(found) == [([2, 2, 0], "eos")]


def test_scores_outside_the_choices_are_not_read(greedy):
    options = {"choices": Choices([[1], [2]]), "kind": "log_probs"}
    assert summary(decode(greedy(**options), constant([np.nan, -2, -1]))) == [([2], "choice")]
    with pytest.raises(ValueError, match="NaN at row 0, column 2"):
        greedy(**options).step([[np.nan, -2, np.nan]])


def test_a_cancelled_prompt_is_not_read_again(greedy):
    decoder = greedy([[], [], []])
    decoder.cancel(0)
    decoder.step([[np.nan, np.nan], [0, -1], [-1, 0]])
    decoder.cancel(1)
    decoder.cancel(1)
    assert decoder.step([[np.nan, np.nan], [0, -1]]).prompt_index.tolist() == [2]
    decoder.cancel(2)
    assert decoder.step([[np.nan, np.nan]]) is None
    found = [summary(each) for each in decoder.results()]
    assert found == [[([], "cancelled")], [([0], "cancelled")], [([1, 0], "cancelled")]]


def test_no_prompts_and_no_steps(greedy):
    assert greedy([]).step(np.empty((0, 5))) is None
    assert greedy([]).results() == []
    assert summary(greedy().results()[0]) == [([], None)]


@pytest.mark.parametrize(
    ("logits", "allowed", "error", "message"),
    [
        (
            np.where(np.arange(80).reshape(2, 40) == 43, np.nan, ROWS),
            None,
            ValueError,
            "row 1, column 3",
        ),
        (np.full((2, 40), np.inf), None, ValueError, r"\+inf at row 0"),
        (ROWS[:1], None, ValueError, "2 rows, .* got 1"),
        (ROWS[:, :39], None, ValueError, "V=39 .* 40"),
        (ROWS[:, None], None, ValueError, r"logits\[:, -1\]"),
        (ROWS, np.ones((2, 39), bool), ValueError, "allowed .* \\(2, 39\\)"),
        (ROWS, np.ones((2, 40), np.int32), ValueError, "allowed"),
        (ROWS, np.ones((2, 40)), TypeError, "allowed .* float64"),
    ],
)
def test_a_step_that_raises_changes_nothing(greedy, logits, allowed, error, message):
    penalties = Penalties(frequency=1, no_repeat_ngram=2)
    calm, upset = (greedy([[1], [2, 2]], penalties=penalties) for _ in range(2))
    while calm.step(ROWS):
        upset.step(ROWS)
        with pytest.raises(error, match=message):
            upset.step(logits, allowed=allowed)
        assert upset.results() == calm.results()
    assert upset.step(ROWS) is None
    assert upset.results() == calm.results()


def test_a_first_step_that_raises_does_not_fix_v(greedy):
    options = {"prompts": [[0, 1, 0]], "penalties": Penalties(repetition=9, no_repeat_ngram=2)}
    upset = greedy(**options)
    with pytest.raises(ValueError, match="NaN"):
        upset.step([[np.nan, 0]])
    assert decode(upset, constant(ROWS[0])) == decode(greedy(**options), constant(ROWS[0]))


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"stop": Stop(5, eos=(1, 40))}, "eos"),
        ({"penalties": Penalties(bias={40: 1})}, "bias"),
        ({"choices": Choices([[0, 40]])}, "choices"),
        ({"prompts": [[40]], "penalties": Penalties(repetition=2)}, r"prompts\[0\]"),
    ],
)
def test_an_id_out_of_range_is_named(greedy, options, name):
    with pytest.raises(ValueError, match=f"{name} has the id 40, out of range .* V=40"):
        greedy(**options).step(ROWS[:1])


def test_probabilities_are_refused_as_logits_on_the_first_step_only(greedy):
    decoder = greedy([[], []])
    with pytest.raises(ValueError, match="kind="):
        decoder.step(softmax(ROWS))
    assert decoder.step(ROWS)
    assert decoder.step(softmax(ROWS))
    assert greedy(kind="logits").step(softmax(ROWS[:1]))


def test_rows_of_zeros_put_off_the_judgement_of_kind(greedy):
    decoder = greedy([[], []])
    assert decoder.step(np.zeros((2, 40)))
    with pytest.raises(ValueError, match="kind="):
        decoder.step(softmax(ROWS))
    decoder.cancel(0)
    assert decoder.step([softmax(ROWS[0]), ROWS[1]])


def test_the_kinds_agree(greedy):
    inputs = {"logits": ROWS[0], "probs": softmax(ROWS[0]), "log_probs": log(softmax(ROWS[0]))}
    penalties = Penalties(frequency=1)
    found = [decode(greedy(kind=k, penalties=penalties), constant(x))[0] for k, x in inputs.items()]
    for each in found[1:]:
        assert each.tokens == found[0].tokens
        assert each.token_log_probs == pytest.approx(found[0].token_log_probs)


def test_two_threads_in_one_decoder_get_an_error(greedy):
    decoder, inside, leave = greedy(), threading.Event(), threading.Event()

    class Slow:
        def __array__(self, dtype=None, copy=None):
            inside.set()
            leave.wait()
            return ROWS[:1]

    thread = threading.Thread(target=decoder.step, args=(Slow(),))
    thread.start()
    inside.wait()
    try:
        for call in lambda: decoder.step(ROWS[:1]), decoder.results, lambda: decoder.cancel(0):
            with pytest.raises(RuntimeError, match="another thread"):
                call()
    finally:
        leave.set()
        thread.join()
    assert len(decoder.results()[0][0].tokens) == 1


def with_a_rival(call):
    """What a call returns, and what it gives a rival who tries before each of its bytecodes."""
    returned, before = [], sys.gettrace()

    def cut_in(frame, *_):
        frame.f_trace_opcodes = True
        with contextlib.suppress(RuntimeError):
            returned.append(call())
        return cut_in

    sys.settrace(cut_in)
    try:
        returned.append(call())
    finally:
        sys.settrace(before)
    return returned


def test_a_second_thread_is_never_given_the_same_step_or_text():
    stop, vocabulary = Stop(10**6, eos=()), hornbeam.Vocabulary(["a"])
    sampler = hornbeam.Sampler([[]], stop=stop, vocabulary=vocabulary)
    steps = with_a_rival(lambda: sampler.step([[0.0]]))
    assert len(sampler.results()[0][0].tokens) == len(steps) > 1
    texts = with_a_rival(lambda: (sampler.step([[0.0]]), sampler.new_text()[0][0])[1])
    assert "".join(texts) + sampler.new_text()[0][0] == sampler.results()[0][0].text


@pytest.mark.parametrize(
    ("name", "options"), [("BeamSearch", {"k": 4}), ("Sampler", {"n": 4, "seed": 1})]
)
def test_workers_change_nothing(name, options):
    table = np.random.default_rng(0).normal(0, 3, (3, 5, 70_000)).astype(np.float32)
    results = []
    for workers in 1, 3:
        decoder = getattr(hornbeam, name)(
            [[p] for p in range(5)],
            stop=FIVE,
            penalties=Penalties(presence=1),
            workers=workers,
            **options,
        )
        drive(decoder, lambda text: markov(table)([token % 5 for token in text]))
        results.append(decoder.results())
    assert results[0] == results[1]


def test_the_last_position_of_a_huge_view_is_not_copied(greedy):
    outputs = np.broadcast_to(np.linspace(0, 1, 100_000, dtype=np.float32), (1, 2048, 100_000))
    tracemalloc.start()
    step = greedy().step(outputs[:, -1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert step.tokens == [99_999]
    assert peak < 20 * 100_000 * 8


def test_a_decoder_does_not_keep_the_logits_alive(greedy):
    decoder, logits = greedy(), ROWS[:1].copy()
    watch = weakref.ref(logits)
    decoder.step(logits)
    del logits
    gc.collect()
    assert watch() is None


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"prompts": [1, 2]}, TypeError, r"prompts\[0\] is 1"),
        ({"prompts": "text"}, TypeError, "prompts"),
        ({"prompts": [[1.5]]}, TypeError, r"prompts\[0\]"),
        ({"prompts": [[0, -1]]}, ValueError, r"prompts\[0\]\[1\] .* -1"),
        ({"stop": 5}, TypeError, "stop must be a Stop, got 5"),
        ({"stop": Stop(5, eos=(), strings="a")}, ValueError, "vocabulary"),
        ({"penalties": {"frequency": 1}}, TypeError, "penalties"),
        ({"choices": [[1]]}, TypeError, "choices"),
        ({"choices": Choices([[1] * 6])}, ValueError, "max_tokens is 5, .* 6"),
        ({"vocabulary": ["a"]}, TypeError, "vocabulary"),
        ({"kind": "scores"}, ValueError, "kind"),
        ({"workers": -2}, ValueError, "workers"),
    ],
)
def test_bad_settings_are_named(greedy, options, error, message):
    with pytest.raises(error, match=message):
        greedy(**options)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("BeamSearch", {"k": 0}, "k must"),
        ("BeamSearch", {"k": 2, "n_best": 3}, "n_best must be at most 2"),
        ("BeamSearch", {"k": 2, "early_stopping": True}, "early_stopping"),
        ("BeamSearch", {"k": 2, "stop": Stop(5, eos=(), budget=1, costs=[1])}, "Sampler only"),
        ("Sampler", {"n": 0}, "n must"),
        ("Sampler", {"n": 10**9}, "n must be at most"),
        ("Sampler", {"seed": -1}, "seed"),
        ("Sampler", {"seed": [1, 2]}, "seed has 2 entries for 1 prompts"),
        ("Sampler", {"top_p": [0.5, 0.5]}, "top_p has 2 entries"),
    ],
)
def test_bad_settings_of_one_decoder_are_named(hb, name, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(hb, name)([[]], **{"stop": FIVE, **options})


def test_cancel_checks_its_index(greedy):
    with pytest.raises(ValueError, match="prompt_index"):
        greedy().cancel(1)


@pytest.mark.parametrize("seed", range(20))
def test_steps_tell_a_plain_cache_all_that_it_needs(hb, seed):
    """The twins share the protocol, so here a caller's own books are the oracle."""
    rng = np.random.default_rng(seed)
    model, prompts = markov(rng.normal(0, 2, (3, 6, 6))), [[1], [2, 3], [4], []]
    options = {"stop": [Stop(int(n), eos=0) for n in rng.integers(1, 8, 4)], "kind": "log_probs"}
    is_beam = seed % 2
    decoder = (
        hb.BeamSearch(prompts, 3, alpha=0, **options)
        if is_beam
        else hb.Sampler(prompts, n=3, seed=seed, **options)
    )
    rows, cancelled = [(prompt, [], 0.0) for prompt in range(4)], set()
    while True:
        logits = np.stack([model(prompts[prompt] + tokens) for prompt, tokens, _ in rows])
        logits[[prompt in cancelled for prompt, _, _ in rows]] = np.nan
        step = decoder.step(logits)
        assert decoder.started
        if step is None:
            break
        assert step.reordered == (step.parents.tolist() != list(range(len(rows))))
        rows = [
            (rows[at][0], [*rows[at][1], token], rows[at][2] + logits[at, token])
            for at, token in zip(step.parents, step.tokens.tolist(), strict=True)
        ]
        assert step.prompt_index.tolist() == [row[0] for row in rows] == sorted(step.prompt_index)
        assert step.scores.tolist() == [row[2] for row in rows]
        assert rows == [
            (prompt, each.tokens, each.score)
            for prompt, found in enumerate(decoder.results())
            for each in found
            if each.finish_reason is None
        ]
        if rng.random() < 0.3:
            cancelled.add(prompt := int(rng.integers(4)))
            decoder.cancel(prompt)
    for prompt, found in zip(prompts, decoder.results(), strict=True):
        for each in found:
            own = [model(prompt + each.tokens[:at])[token] for at, token in enumerate(each.tokens)]
            assert (each.token_log_probs, each.score) == (own, pytest.approx(sum(own)))
            assert each.finish_reason is not None


@pytest.mark.parametrize("n", [1, 2, 3, 30])
def test_each_prompt_is_kept_from_its_own_ngrams_only(greedy, n):
    prompts = np.random.default_rng(n).integers(0, 2, (20, 40)).tolist()
    prompts += [[0, 1] * 40, [2] * n, [2] * (n - 1)]
    decoder = greedy(prompts, stop=Stop(30, eos=()), penalties=Penalties(no_repeat_ngram=n))
    drive(decoder, constant([2.0, 1, 3, 0]))
    for prompt, [found] in zip(prompts, decoder.results(), strict=True):
        text = bytes(prompt)
        while len(text) < len(prompt) + 30:
            grams = [(token, (text + bytes([token]))[-n:]) for token in (2, 0, 1, 3)]
            free = [token for token, gram in grams if len(gram) < n or gram not in text]
            if not free:
                break
            text += bytes(free[:1])
        assert found.tokens == list(text[len(prompt) :])

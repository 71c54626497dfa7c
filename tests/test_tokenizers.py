"""A vocabulary's text against each tokenizer's own `decode`, for every family of tokenizers."""

import inspect
import json
from pathlib import Path

import numpy as np
import pytest
from tables import decode, log

from hornbeam import Stop, Vocabulary

pytestmark = pytest.mark.frameworks

SENTENCES = [
    "The rain in Spain isn't plain, is it? It costs 3.50 (or more).",
    "Schöne Grüße, voilà: 天天好 🦜 and  two spaces",
    " a space at each end ",
]
CORPUS = inspect.getdoc(np.fft).splitlines()  # any page of English will do
WORDS = ["the", "rain", "bow", "in", "plain", "a", "fades", ".", ","]


def text_of(hb, vocabulary, tokens):
    stream = hb.TextStream(vocabulary)
    return "".join(map(stream.push, tokens)) + stream.flush()


def own_text(tokenizer, tokens):
    return tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False)


def sequences(ids, count=300):
    """Each id once, then short runs of the lowest ids, where the odd tokens are."""
    rng = np.random.default_rng(0)
    everything = np.array_split(rng.permutation(ids), max(len(ids) // 12, 1))
    return [tokens.tolist() for tokens in (*everything, *rng.choice(ids[:40], (count, 4)))]


def save(path, content):
    path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return str(path)


def train(path, lines=CORPUS, **options):
    """Write a small sentencepiece model, and return its pieces."""
    import sentencepiece

    with path.open("wb") as file:
        options = {"vocab_size": 300, "hard_vocab_limit": False, "minloglevel": 2} | options
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines), model_writer=file, num_threads=1, **options
        )
    model = sentencepiece.SentencePieceProcessor(str(path))
    return model.id_to_piece(list(range(len(model))))


def numbered(tokens):
    return {token: index for index, token in enumerate(dict.fromkeys(tokens))}


def build(family, folder):
    """A real tokenizer class on a small vocabulary, laid out as that family's is."""
    import transformers

    first, second, vocab = folder / "first.spm", folder / "second.spm", folder / "vocab.json"
    services = ["<s>", "<pad>", "</s>", "<unk>"]
    if family.startswith("Marian"):
        source = [*services[1:], ">>deu<<", *train(first)[3:]]
        target = [*services[1:], *train(second, map(str.upper, CORPUS), vocab_size=400)[3:]]
        if family == "Marian":
            return transformers.MarianTokenizer(
                str(first), str(second), save(vocab, numbered(source + target))
            )
        vocabs = save(vocab, numbered(source)), save(folder / "target.json", numbered(target))
        return transformers.MarianTokenizer(str(first), str(second), *vocabs, separate_vocabs=True)
    make = getattr(transformers, f"{family}Tokenizer")
    if family in ("M2M100", "Speech2Text"):
        return make(save(vocab, numbered(services + train(first))), str(first))
    if family in ("Siglip", "SpeechT5", "PLBart", "BertGeneration", "GPTSw3"):
        options = {"byte_fallback": True, "vocab_size": 500} if family == "GPTSw3" else {}
        train(first, **options)
        return make(str(first))
    if family in ("BlenderbotSmall", "CTRL", "XLM", "FSMT"):
        mark = "@@" if family in ("BlenderbotSmall", "CTRL") else "</w>"
        words = [*services, "__unk__", *WORDS, *(word + mark for word in WORDS)]
        files = [save(vocab, numbered(words))]
        files.append(save(folder / "merges.txt", "#version: 0.2\n"))
        return make(["en", "de"], files[0], *files) if family == "FSMT" else make(*files)
    if family == "ProphetNet":
        lines = ["[PAD]", "[SEP]", "[UNK]", *WORDS, *(f"##{word}" for word in WORDS)]
        return make(save(folder / "vocab.txt", "\n".join(lines)))
    if family == "Wav2Vec2CTC":
        return make(save(vocab, numbered([*services, *"|ABC"])))
    return make()


@pytest.mark.parametrize(
    "name",
    [
        "distilbert/distilgpt2",
        "google-t5/t5-small",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "dslim/bert-base-NER",
        "openai/whisper-tiny",
        "openai-community/openai-gpt",
    ],
)
def test_published_tokenizers(hb, name, tmp_path):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    backend, vocabulary = tokenizer.backend_tokenizer, Vocabulary.from_tokenizer(tokenizer)
    backend.save(str(tmp_path / "tokenizer.json"))
    assert vocabulary == Vocabulary.from_tokenizer(backend)
    assert vocabulary == Vocabulary.from_tokenizer(tmp_path / "tokenizer.json")
    for special in tokenizer.all_special_tokens:
        assert vocabulary._special_ids[special] == (tokenizer.convert_tokens_to_ids(special),)
    # Whisper takes what follows <|startofprev|> for a prompt.
    odd = tokenizer.get_vocab().get("<|startofprev|>")
    ids = [token for token in range(len(vocabulary) + 20) if token != odd]
    for tokens in [*sequences(ids), *map(tokenizer.encode, SENTENCES)]:
        assert text_of(hb, vocabulary, tokens) == own_text(tokenizer, tokens)


def test_whispers_timestamps_have_no_text(hb):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("openai/whisper-tiny")
    tokens = tokenizer.encode("<|0.00|> Hello.<|1.50|>")
    assert text_of(hb, Vocabulary.from_tokenizer(tokenizer), tokens) == " Hello."


def test_openai_gpt_keeps_line_ends_at_both_ends_of_a_text(hb):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("openai-community/openai-gpt")
    tokens = tokenizer.convert_tokens_to_ids(["\n</w>", "a</w>", "\n</w>"])
    text = text_of(hb, Vocabulary.from_tokenizer(tokenizer), tokens)
    assert text == own_text(tokenizer, tokens) == "\n a \n"


def test_clip_ends_words_with_a_mark(hb, tmp_path):
    from tokenizers.pre_tokenizers import ByteLevel
    from transformers import CLIPTokenizer

    letters = sorted(ByteLevel.alphabet())
    names = [*letters, *(f"{letter}</w>" for letter in letters), "at</w>", "cat</w>"]
    vocab = numbered([*names, "<|startoftext|>", "<|endoftext|>"])
    tokenizer = CLIPTokenizer(vocab, [("a", "t</w>"), ("c", "at</w>")])
    tokenizer.save_pretrained(tmp_path)
    vocabulary = Vocabulary.from_tokenizer(tokenizer)
    assert vocabulary == Vocabulary.from_tokenizer(tmp_path / "tokenizer.json")
    for tokens in [*sequences(range(len(vocab))), *map(tokenizer.encode, SENTENCES)]:
        assert text_of(hb, vocabulary, tokens) == own_text(tokenizer, tokens)

    tokens = tokenizer.encode("a cat", add_special_tokens=False)
    sampler = hb.Sampler([[]], stop=Stop(2, eos=()), vocabulary=vocabulary)
    (reply,) = decode(sampler, lambda text: log(np.arange(len(vocab)) == tokens[len(text)]))
    assert reply.text == "a cat"


@pytest.mark.parametrize(
    "family",
    ["Marian", "Marian, two vocabularies", "M2M100", "Speech2Text", "Siglip", "SpeechT5", "PLBart"],
)
def test_tokenizers_on_sentencepiece(hb, family, tmp_path):
    tokenizer = build(family, tmp_path)
    vocabulary = Vocabulary.from_tokenizer(tokenizer)
    assert vocabulary._special_ids["</s>"] == (tokenizer.eos_token_id,)
    names = getattr(tokenizer, "target_encoder", tokenizer.get_vocab())
    assert len(vocabulary) == len(names | getattr(tokenizer, "lang_token_to_id", {}))
    for tokens in sequences(range(len(vocabulary))):
        assert text_of(hb, vocabulary, tokens) == own_text(tokenizer, tokens)


@pytest.mark.parametrize("special", [False, True])
def test_the_language_codes_of_m2m100(hb, special, tmp_path):
    tokenizer = build("M2M100", tmp_path)
    if special:
        tokenizer.add_special_tokens({"extra_special_tokens": [*tokenizer.lang_token_to_id]})
    tokens = tokenizer.encode("the sum")
    text = text_of(hb, Vocabulary.from_tokenizer(tokenizer), tokens)
    assert text == own_text(tokenizer, tokens) == ("the sum" if special else "__en__ the sum")


@pytest.mark.parametrize("family", ["ByT5", "Perceiver", "GPTSw3"])
def test_tokenizers_that_spell_characters_in_bytes(hb, family, tmp_path):
    tokenizer = build(family, tmp_path)
    tokenizer.add_tokens(["plain"])
    vocabulary = Vocabulary.from_tokenizer(tokenizer)
    assert b"\xf0" in vocabulary
    assert "🦜" in own_text(tokenizer, tokenizer.encode(SENTENCES[1]))
    for tokens in map(tokenizer.encode, SENTENCES):
        assert text_of(hb, vocabulary, tokens) == own_text(tokenizer, tokens)


@pytest.mark.parametrize("family", ["BlenderbotSmall", "CTRL", "XLM", "ProphetNet"])
def test_tokenizers_with_marks_between_words(hb, family, tmp_path):
    tokenizer = build(family, tmp_path)
    vocabulary = Vocabulary.from_tokenizer(tokenizer)
    for tokens in sequences(range(len(vocabulary))):
        # These print the mark of a word that is cut off at either end.
        expected = own_text(tokenizer, tokens).removeprefix("##").removesuffix("@@")
        assert text_of(hb, vocabulary, tokens) == expected


@pytest.mark.parametrize("family", ["FSMT", "Wav2Vec2CTC"])
def test_rules_that_span_tokens_are_refused(family, tmp_path):
    with pytest.raises(ValueError, match="span tokens"):
        Vocabulary.from_tokenizer(build(family, tmp_path))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"add_dummy_prefix": False},
        {"add_dummy_prefix": False, "remove_extra_whitespaces": False},
        {"treat_whitespace_as_suffix": True},
        {"user_defined_symbols": ["<tool>", "▁▁"], "control_symbols": ["<turn>"]},
        {"model_type": "bpe", "byte_fallback": True, "remove_extra_whitespaces": False},
    ],
    ids=str,
)
def test_a_sentencepiece_model(hb, options, tmp_path):
    from sentencepiece import SentencePieceProcessor

    path = tmp_path / "tokenizer.model"
    train(path, vocab_size=500, **options)
    model, vocabulary = SentencePieceProcessor(str(path)), Vocabulary.from_tokenizer(path)
    assert vocabulary == Vocabulary.from_tokenizer(model)
    assert (vocabulary[model.unk_id()], vocabulary._special_ids["</s>"]) == (b"", (2,))
    whole = [token for token in range(1, len(model)) if not model.is_byte(token)]
    for tokens in [*sequences(whole, 2000), *model.encode(SENTENCES)]:
        known = [token for token in tokens if token != model.unk_id()]
        assert text_of(hb, vocabulary, tokens) == model.decode(known)


def test_a_file_that_is_no_sentencepiece_model_is_named(tmp_path):
    for content in "IQ== 0\nIg== 1\n", "":
        with pytest.raises(ValueError, match=r"tokenizer\.model is neither"):
            Vocabulary.from_tokenizer(save(tmp_path / "tokenizer.model", content))


def test_byte_fallback_in_tokenizers(hb):
    from transformers import LlamaTokenizer

    tokens = ["▁a", "b", "▁", "▁▁", *(f"<0x{byte:02X}>" for byte in "€ ".encode())]
    tokenizer = LlamaTokenizer(numbered(tokens), [])
    vocabulary, parts = Vocabulary.from_tokenizer(tokenizer), [[0], [1], [2], [3], [4, 5, 6], [7]]
    for picks in np.random.default_rng(0).integers(0, 6, (300, 4)):
        ids = [token for pick in picks for token in parts[pick]]
        assert text_of(hb, vocabulary, ids) == own_text(tokenizer, ids)


@pytest.mark.parametrize("family", ["Llama 2", "uncased", "cased", "NFKC"])
def test_added_tokens_are_decoded_as_normalized(hb, family, tmp_path):
    from tokenizers import Tokenizer, decoders, models, normalizers

    tokenizer = Tokenizer(models.BPE(numbered("a▁"), []))
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.normalizer, expected = {
        "Llama 2": (
            normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]),
            "a Café²",
        ),
        "uncased": (normalizers.BertNormalizer(), "acafe²"),
        "cased": (normalizers.BertNormalizer(lowercase=False), "aCafé²"),
        "NFKC": (normalizers.NFKC(), "aCafé2"),
    }[family]
    tokenizer.add_tokens(["Café²"])
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    assert tokenizer.decode([0, 2]) == expected
    assert text_of(hb, Vocabulary.from_tokenizer(tokenizer), [0, 2]) == expected
    assert text_of(hb, Vocabulary.from_tokenizer(tmp_path / "tokenizer.json"), [0, 2]) == expected


def test_a_tokenizer_without_a_decoder_parts_tokens_with_spaces(hb):
    from tokenizers import Tokenizer, decoders, models

    tokenizer = Tokenizer(models.WordLevel(numbered(WORDS), "a"))
    assert text_of(hb, Vocabulary.from_tokenizer(tokenizer), [0, 1, 1]) == "the rain rain"
    tokenizer.decoder = decoders.CTC()
    with pytest.raises(ValueError, match="decoder 'CTC'"):
        Vocabulary.from_tokenizer(tokenizer)


def test_mistrals_own_tokenizer(hb):
    mistral_common = pytest.importorskip("mistral_common")  # which would hold NumPy back
    from transformers import MistralCommonBackend

    tokenizer = MistralCommonBackend(Path(*mistral_common.__path__, "data/tekken_240911.json"))
    vocabulary = Vocabulary.from_tokenizer(tokenizer)
    assert (vocabulary._special_ids["<unk>"], vocabulary._special_ids["[INST]"]) == ((0,), (3,))
    ids = range(1000, len(tokenizer), 7)
    for tokens in [*sequences(ids), *map(tokenizer.encode, SENTENCES)]:
        assert text_of(hb, vocabulary, tokens) == own_text(tokenizer, tokens)

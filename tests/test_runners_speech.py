"""Batches of clips of unequal length, on each of transformers' architectures for speech to text."""

import wave

import numpy as np
import pytest
from models import (
    EXAMPLES,
    assert_same_lists,
    assert_same_output,
    decoded,
    hypotheses,
    n_best,
    padded,
    pretrained,
    surveyed,
)

from hornbeam import BeamSearch, Stop

pytestmark = pytest.mark.frameworks

WHISPER = "openai/whisper-tiny"
AUDIO = 39  # the token that stands for audio in a prompt
EOS = [2, 3, 4, 6, 13]  # many, so that clips finish at different steps
OPTIONS = {"max_new_tokens": 8, "eos_token_id": EOS, "pad_token_id": 0}

# A config and its parts take those of these values that they have a setting for.
SMALL = {
    **dict.fromkeys(["hidden_size", "d_model", "hidden_dim", "output_hidden_size"], 32),
    **dict.fromkeys(["output_dim", "encoder_hidden_size", "intermediate_size", "d_ff"], 32),
    **dict.fromkeys(["ffn_dim", "encoder_ffn_dim", "decoder_ffn_dim", "conv_channels"], 32),
    **dict.fromkeys(["speech_encoder_intermediate_size", "projector_hidden_size"], 32),
    **dict.fromkeys(["num_mel_bins", "input_feat_per_channel", "input_dim"], 16),
    **dict.fromkeys(["feature_projection_input_dim", "num_conv_pos_embeddings"], 16),
    **dict.fromkeys(["head_dim", "dim_head", "d_kv", "subsampling_conv_channels"], 8),
    **dict.fromkeys(["downsample_hidden_size", "num_filters"], 2),
    **dict.fromkeys(["num_heads", "speech_encoder_attention_heads"], 4),
    **dict.fromkeys(["num_layers", "num_decoder_layers", "speech_encoder_layers"], 2),
    **{
        f"{side}{name}": size
        for side in ("", "encoder_", "decoder_")
        for name, size in [("layers", 2), ("num_hidden_layers", 2), ("attention_heads", 4)]
        + [(f"num_{kind}_heads", 4) for kind in ("attention", "key_value")]
    },
    **dict.fromkeys(["audio_token_id", "audio_token_index"], AUDIO),
    **dict.fromkeys(["bos_token_id", "decoder_start_token_id"], 1),
    **{"vocab_size": 40, "pad_token_id": 0, "eos_token_id": 2, "layer_types": None},
    **{"conv_dim": (8,) * 7, "num_timestamp_prediction_layers": 1},
    **{"word_timestamp_layer": 1, "word_boundary_layer": 1, "vae_std": 0.0},
}
CHANGES = {
    "whisper": {"max_source_positions": 50, "begin_suppress_tokens": None},
    "moonshine_streaming": {"num_key_value_heads": 4},
    "pop2piano": {"composer_vocab_size": 1},
    "kyutai_speech_to_text": {"sliding_window": 8, "num_codebooks": 2, "audio_pad_token_id": 38},
}
CHANGED_PARTS = {
    "fun_asr_nano": {"adaptor_config": {"intermediate_size": 8}},
    "kyutai_speech_to_text": {"codec_config": {"upsample_groups": 32, "num_quantizers": 2}},
    "voxtral": {"audio_config": {"max_source_positions": 50}},
}


def shrunk(settings):
    return {
        name: shrunk(value) if isinstance(value, dict) else SMALL.get(name, value)
        for name, value in settings.items()
    }


@surveyed()
def speech_model(model_type):
    import torch
    from transformers import CONFIG_MAPPING, AutoConfig, AutoModelForSpeechSeq2Seq

    if model_type not in CONFIG_MAPPING:
        pytest.skip("not in this version of transformers")
    parts = {}
    if model_type == "speech-encoder-decoder":
        decoder = {"model_type": "bert", "is_decoder": True, "add_cross_attention": True}
        parts = {"encoder": {"model_type": "wav2vec2"}, "decoder": decoder}
    config = AutoConfig.for_model(model_type, **parts)
    settings = shrunk(config.to_dict()) | CHANGES.get(model_type, {})
    for part, changes in CHANGED_PARTS.get(model_type, {}).items():
        settings[part] |= changes
    config = type(config).from_dict(settings)
    torch.manual_seed(0)
    model = AutoModelForSpeechSeq2Seq.from_config(config).eval()
    for weights in model.parameters():
        if weights.ndim > 1:  # wide enough for the audio, and its padding, to matter
            torch.nn.init.normal_(weights, std=1.5 * weights[0].numel() ** -0.5)
    model.generation_config.update(decoder_start_token_id=1)
    return model


def clips(name, lengths, *features, mask="attention_mask"):
    import torch

    real = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    values = torch.randn(*real.shape, *features)
    values[~real] = 0
    return {name: values, mask: real.long()}


def samples():
    return clips("input_values", [2000, 16000, 7040])


def frames(mask="attention_mask"):
    return clips("input_features", [24, 100, 56], 16, mask=mask)


def one_channel(lengths):
    inputs = clips("input_values", lengths, mask="padding_mask")
    return inputs | {"input_values": inputs["input_values"][:, None]}


def bins_first(inputs):
    return inputs | {"input_features": inputs["input_features"].mT}


ENCODER_DECODERS = {
    **dict.fromkeys(["moonshine", "moonshine_streaming", "speecht5"], samples),
    "speech-encoder-decoder": samples,
    **dict.fromkeys(["canary", "cohere_asr", "cohere_asr_v2", "speech_to_text"], frames),
    **dict.fromkeys(["seamless_m4t", "seamless_m4t_v2"], frames),
    "whisper": lambda: bins_first(frames()),
}
# These read audio among the tokens of a prompt. With each: its inputs, and each clip's tokens.
DECODERS = {
    "fun_asr_nano": (
        lambda: clips("input_features", [3, 9, 5], 7 * 16, mask="input_features_mask"),
        [3, 9, 5],
    ),
    **dict.fromkeys(
        ["granite_speech", "granite_speech_plus"],
        (
            lambda: (
                clips("input_features", [15, 45, 30], 16, mask="unused")
                | {"input_features_mask": clips("", [3, 9, 6])["attention_mask"].bool()}
            ),
            [3, 9, 6],
        ),
    ),
    "omniasr": (lambda: one_channel([720, 2000, 1040]), [2, 6, 3]),
    "qwen3_asr": (lambda: bins_first(frames("input_features_mask")), [3, 13, 7]),
    "vibevoice_asr": (lambda: one_channel([3200, 9600, 6400]), [1, 3, 2]),
    "voxtral": (lambda: bins_first(frames("unused")), [50] * 3),
}
SEARCHES = pytest.mark.parametrize(
    "search", [{}, {"num_beams": 3, "num_return_sequences": 3}], ids=["greedy", "beams"]
)


def assert_as_generate(model, options, handed_back=None):
    with surveyed():  # that the shrunk model takes these inputs
        expected = model.generate(**options)
    assert_same_output(decoded(model.generate, **options, handed_back=handed_back), expected)


@surveyed()
def test_each_architecture_is_here():
    from transformers.models.auto.modeling_auto import MODEL_FOR_SPEECH_SEQ_2_SEQ_MAPPING_NAMES

    others = {"pop2piano", "kyutai_speech_to_text", "voxtral_realtime"}
    speakers = {"dia", "vibevoice"}  # from text to speech
    tested = {*ENCODER_DECODERS, *DECODERS, *others}
    assert {*MODEL_FOR_SPEECH_SEQ_2_SEQ_MAPPING_NAMES} - speakers - tested == set()


@SEARCHES
@pytest.mark.parametrize("model_type", ENCODER_DECODERS)
def test_a_model_with_an_encoder(model_type, search):
    import torch
    from transformers import GenerationMixin

    from hornbeam.runners import hf

    model, inputs = speech_model(model_type), ENCODER_DECODERS[model_type]()
    options = inputs | OPTIONS | search
    if model_type == "cohere_asr_v2":
        options["decoder_input_ids"] = torch.ones(3, 1, dtype=torch.long)
    assert_as_generate(model, options)
    if search:
        expected = hypotheses(GenerationMixin.generate(model, **options | n_best(3)), 1, EOS, 3)
        beams = BeamSearch([[1]] * 3, 3, stop=Stop(8, eos=EOS), alpha=1, length_norm="power")
        assert_same_lists(hf.generate(model, beams, encoder_inputs=inputs), expected)


@SEARCHES
@pytest.mark.parametrize("model_type", DECODERS)
def test_a_model_with_audio_in_its_prompt(model_type, search):
    model, (audio, counts) = speech_model(model_type), DECODERS[model_type]
    options = audio() | padded([[5, *[AUDIO] * count, 7] for count in counts]) | OPTIONS | search
    options = {name: each for name, each in options.items() if name != "unused"}
    options["suppress_tokens"] = [AUDIO]
    assert_as_generate(model, options)


@SEARCHES
def test_pop2piano(search):
    model, inputs = speech_model("pop2piano"), clips("input_features", [3, 9, 5], 32)
    model.generation_config.composer_to_feature_token = {"composer1": 20}
    options = inputs | OPTIONS | search
    assert_as_generate(model, options)


def test_kyutai_which_reads_audio_at_each_step():
    model, options = speech_model("kyutai_speech_to_text"), one_channel([3840, 15360]) | OPTIONS
    model.generation_config.update(audio_window_size=1, allow_custom_entries=True)
    assert_as_generate(model, options)


def test_voxtral_realtime_which_has_a_loop_of_its_own():
    model, inputs = speech_model("voxtral_realtime"), clips("input_features", [40, 80], 16)
    options = bins_first(inputs) | padded([[1, 5], [1, 7]]) | OPTIONS | {"num_delay_tokens": 1}
    assert_as_generate(model, options, handed_back="the loop of Voxtral")


def test_features_are_given_the_precision_of_the_model():
    from hornbeam.runners import hf

    model, inputs = speech_model("speech_to_text"), frames()
    expected, found = (
        hf.generate(
            precision(), BeamSearch([[1]] * 3, 2, stop=Stop(4, eos=2)), encoder_inputs=inputs
        )
        for precision in (model.float, model.double)
    )
    assert_same_lists(found, expected)


def speech(*pauses):
    """A spoken sentence after each pause, in seconds."""
    with wave.open(str(EXAMPLES / "speech.wav")) as file:
        sentence = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 2**15
    return np.concatenate(
        [part for pause in pauses for part in (np.zeros(16000 * pause), sentence)]
    )


@pytest.mark.parametrize("num_beams", [1, 2])
def test_whisper_times_long_audio_and_falls_back(num_beams):
    from transformers import AutoFeatureExtractor

    model, _ = pretrained(WHISPER)
    inputs = AutoFeatureExtractor.from_pretrained(WHISPER)(
        [speech(1, 29), speech(0)],
        sampling_rate=16000,
        truncation=False,
        padding="longest",
        return_attention_mask=True,
        return_tensors="pt",
    )
    options = {"return_timestamps": True, "return_segments": True, "num_beams": num_beams}
    options |= {"language": "en", "condition_on_prev_tokens": True, "max_new_tokens": 12}
    # No log-probability reaches 0, so each segment falls back, to draws that are all but greedy.
    options |= {"temperature": (0.0, 1e-4), "logprob_threshold": 0.0 if num_beams == 1 else -1.0}

    def segments(output):
        return [
            [(float(each["start"]), float(each["end"]), each["tokens"].tolist()) for each in clip]
            for clip in output["segments"]
        ]

    found = segments(decoded(model.generate, **inputs, **options))
    assert found == segments(model.generate(**inputs, **options))
    assert found[0][-1][1] > 30


@pytest.mark.parametrize(("timestamps", "reason"), [(True, None), ("word", "output_attentions")])
def test_whisper_in_a_pipeline(timestamps, reason):
    from transformers import pipeline

    listener = pipeline("automatic-speech-recognition", WHISPER)

    def listen(**options):
        options |= {"language": "en", "num_beams": 2}
        return listener(speech(0), return_timestamps=timestamps, generate_kwargs=options)

    found = decoded(listen, handed_back=reason)
    assert found == listen()
    assert "trees" in found["text"]

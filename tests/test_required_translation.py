"""Glossary terms in a real translation."""

import re

import pytest

import hornbeam

pytestmark = pytest.mark.frameworks

# Model-written. Few of the terms are what t5-small would choose.
GLOSSARY = {
    "The house is small.": "Gebäude",
    "I bought a new car yesterday.": "Wagen",
    "The children are playing in the garden.": "Park",
    "She reads a book every evening.": "Roman",
    "The doctor will see you now.": "Mediziner",
    "We need more time to finish the work.": "Aufgabe",
    "The train leaves at nine.": "Bahn",
    "Please close the door.": "Tor",
    "The company has many employees.": "Firma",
    "He lives in a big city.": "Metropole",
    "The weather is nice today.": "herrlich",
    "This computer is very fast.": "Rechner",
    "They are waiting for an answer.": "Rückmeldung",
    "The price is too high.": "Kosten",
    "I do not understand the question.": "Problem",
    "The meeting begins on Monday.": "Konferenz",
    "My friend works in a hospital.": "Klinik",
    "The government has passed a new law.": "beschlossen",
    "You can pay with a credit card.": "bezahlen",
    "The shop is closed on Sundays.": "Laden",
}


@pytest.mark.parametrize("k", [4, 8])
def test_each_translation_holds_its_term_and_is_one_sentence(hb, k):
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    from hornbeam.runners import hf

    tokenizer = AutoTokenizer.from_pretrained("google-t5/t5-small")
    model = AutoModelForSeq2SeqLM.from_pretrained("google-t5/t5-small")
    sources = [f"translate English to German: {sentence}" for sentence in GLOSSARY]
    terms = tokenizer(list(GLOSSARY.values()), add_special_tokens=False).input_ids
    search = hb.BeamSearch(
        [[0]] * len(sources),
        k,
        stop=hornbeam.Stop(40, eos=1),
        n_best=1,
        require=[hornbeam.Required([term]) for term in terms],
        vocabulary=hornbeam.Vocabulary.from_tokenizer(tokenizer),
    )
    inputs = tokenizer(sources, padding=True, return_tensors="pt")
    results = hf.generate(model, search, encoder_inputs=inputs)
    for term, [best] in zip(GLOSSARY.values(), results, strict=True):
        assert term in best.text
        assert best.finish_reason == "eos"
        assert re.fullmatch(r"[^.!?]+[.!?]", best.text)

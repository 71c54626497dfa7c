"""Signatures, which programs come to rely on."""

import inspect

import pytest

import hornbeam
from hornbeam import reference


@pytest.mark.parametrize("name", sorted(set(reference.__all__) - {"NoPathError"}))
def test_a_twin_has_the_same_signature(name):
    assert inspect.signature(getattr(reference, name)) == inspect.signature(getattr(hornbeam, name))

import os

import pytest
from hypothesis import HealthCheck, settings

import hornbeam
import hornbeam.reference
from hornbeam._core.base import kernels

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime reports home by default

# The fixtures below hold no state, so examples may share them.
RELAXED = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", derandomize=True, max_examples=80, **RELAXED)
settings.register_profile("long", max_examples=3000, **RELAXED)  # --hypothesis-profile=long
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def seeded_torch(request):
    """What a test draws must not depend on the tests that ran before it."""
    if request.node.get_closest_marker("frameworks"):
        import torch

        torch.manual_seed(0)


def run_on(instruction_set):
    before = hornbeam.instruction_set()
    kernels.choose(instruction_set)
    yield hornbeam
    kernels.choose(before)


@pytest.fixture(params=kernels.supported())
def core(request):
    """The fast decoders, on each instruction set that this machine has."""
    yield from run_on(request.param)


@pytest.fixture(params=["core", "reference"])
def hb(request):
    """The fast decoders, then their twins."""
    return hornbeam if request.param == "core" else hornbeam.reference


@pytest.fixture(params=[*kernels.supported(), "reference"])
def every(request):
    """As `core`, then the twins."""
    if request.param == "reference":
        yield hornbeam.reference
    else:
        yield from run_on(request.param)

"""Builds the Cython core and the C kernels. Everything else is in pyproject.toml."""

import os
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

CORE = Path("src/hornbeam/_core")
KERNELS = Path("csrc")
CHECKED = os.environ.get("HORNBEAM_CHECKED") == "1"  # bounds checks and assertions, for testing
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")  # free-threaded Python has none

# Fusing a multiplication with an addition would round scores otherwise than the reference does.
if sys.platform == "win32":
    FLAGS = ["/std:c11", "/fp:precise"]
else:
    FLAGS = ["-ffp-contract=off", "-fno-math-errno", "-fvisibility=hidden", "-Wno-unused"]
    FLAGS += ["-fno-plt"] if sys.platform == "linux" else []
    FLAGS += ["-O1", "-g", "-fno-wrapv"] if CHECKED else ["-O3", "-g0"]

# auditwheel tells which libc a module is for by its dependency, so even an unused one is kept.
LINK_FLAGS = ["-Wl,--no-as-needed", "-lm"] if sys.platform == "linux" else []


def extension(source: Path) -> Extension:
    kernels = sorted(KERNELS.rglob("*.c")) if source.stem == "kernels" else []
    return Extension(
        ".".join(source.relative_to("src").with_suffix("").parts),
        [path.as_posix() for path in (source, *kernels)],
        include_dirs=[str(KERNELS)],
        depends=[path.as_posix() for path in KERNELS.glob("*.h")],
        define_macros=[("Py_LIMITED_API", "0x030B0000")] if STABLE_ABI else [],
        extra_compile_args=FLAGS,
        extra_link_args=LINK_FLAGS,
        py_limited_api=STABLE_ABI,
    )


setup(
    ext_modules=cythonize(
        [extension(source) for source in sorted(CORE.rglob("*.pyx"))],
        build_dir="build/checked" if CHECKED else "build/cython",
        include_path=["src"],
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
            "binding": False,
            "freethreading_compatible": True,
        },
    ),
    options={
        "bdist_wheel": {"py_limited_api": "cp311"} if STABLE_ABI else {},
        "build_ext": {"parallel": os.cpu_count()},
    },
)

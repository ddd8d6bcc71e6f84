"""Compiles the numeric kernels once per instruction set and precision."""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

KERNELS = Path("surprise_mf/kernels")
PLATFORM = sysconfig.get_platform()
MSVC = PLATFORM.startswith("win")
# SURPRISE_MF_CHECKED=1 builds with bounds checks, for use under a sanitizer.
CHECKED = os.environ.get("SURPRISE_MF_CHECKED") == "1"
BUILD = Path("build/checked" if CHECKED else "build/cython")

FLAGS = ["-O3", "-fno-math-errno", "-fno-wrapv", "-g" if CHECKED else "-g0"]
# Without this, GCC leaves the triangular loop of coordinate descent rolled up. Clang ignores it.
FLAGS = ["/O2"] if MSVC else [*FLAGS, "--param=max-completely-peeled-insns=2000"]
INSTRUCTION_SETS = {"baseline": []}
if PLATFORM == "win-amd64":
    INSTRUCTION_SETS["avx2"] = ["/arch:AVX2"]
# A macOS build for two processors gets one set of flags, which must suit both.
elif PLATFORM.endswith("x86_64") and "arm64" not in os.environ.get("ARCHFLAGS", ""):
    INSTRUCTION_SETS["avx2"] = ["-mavx2", "-mfma"]
    INSTRUCTION_SETS["avx512"] = ["-mavx512f", "-mavx512vl", "-mavx512dq", "-mfma"]


def extension(name, source, flags=()):
    return Extension(
        f"surprise_mf.kernels.{name}",
        [source.as_posix()],
        include_dirs=[(KERNELS / "simd").as_posix()],
        depends=[(KERNELS / "simd/simd.h").as_posix()],
        extra_compile_args=[*FLAGS, *flags],
    )


def variant(instruction_set, dtype, c_type):
    """A two-line module that fixes the precision and includes the shared source."""
    source = BUILD / f"{instruction_set}_{dtype}.pyx"
    text = f'ctypedef {c_type} real\ninclude "numeric.pxi"\n'
    if not source.exists():
        BUILD.mkdir(parents=True, exist_ok=True)
        source.write_text(text)
    return extension(source.stem, source, [f"-DREAL={c_type}", *INSTRUCTION_SETS[instruction_set]])


extensions = [
    extension(".".join(source.relative_to(KERNELS).with_suffix("").parts), source)
    for source in sorted(KERNELS.rglob("*.pyx"))
]
for instruction_set in INSTRUCTION_SETS:
    extensions.append(variant(instruction_set, "float32", "float"))
    extensions.append(variant(instruction_set, "float64", "double"))

setup(
    ext_modules=cythonize(
        extensions,
        build_dir=str(BUILD),
        include_path=[str(KERNELS)],
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)

"""Which instruction sets were built, and run on this processor and its operating system."""

from importlib.util import find_spec

cdef extern from *:
    """
    #if defined(__GNUC__) && defined(__x86_64__)
    #  define has(feature) __builtin_cpu_supports(feature)
    #elif defined(_M_X64)
    #  include <windows.h>
    #  define has(feature) (!strstr(feature, "512") && IsProcessorFeaturePresent(40 /* AVX2 */))
    #else
    #  define has(feature) 0
    #endif
    #define HAS_AVX2 (has("avx2") && has("fma"))
    #define HAS_AVX512 (HAS_AVX2 && has("avx512f") && has("avx512vl") && has("avx512dq"))
    """
    bint HAS_AVX2
    bint HAS_AVX512


def instruction_sets():
    """Slowest first."""
    offered = {"baseline": True, "avx2": HAS_AVX2, "avx512": HAS_AVX512}
    built = [name for name in offered if find_spec(f"surprise_mf.kernels.{name}_float32")]
    return [name for name in built if offered[name]]

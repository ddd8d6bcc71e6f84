"""Which instruction sets this processor and its operating system support."""

cdef extern from *:
    """
    #if defined(__GNUC__) && defined(__x86_64__)
    #  define has(feature) __builtin_cpu_supports(feature)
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
    return [name for name in offered if offered[name]]

/* What Cython cannot spell: a vector type, lane shuffles, prefetch and flush-to-zero.
   REAL is float or double. The compiler's flags decide the width of a vector. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#if defined(__SSE2__) || defined(_M_X64)
#  include <immintrin.h>
#endif

#if defined(__GNUC__) && !defined(SCALAR_KERNELS)
#  if defined(__AVX512F__)
#    define VECTOR_BYTES 64
#  elif defined(__AVX2__)
#    define VECTOR_BYTES 32
#  else
#    define VECTOR_BYTES 16
#  endif
typedef REAL vec __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(REAL))));
#  define prefetch(address) __builtin_prefetch(address)
/* Makes the compiler load a row again, rather than spill other rows to keep it in registers. */
#  define reload_memory() __asm__ volatile("" ::: "memory")
#  define lowest_bit(bits) __builtin_ctzll(bits)
/* Kernels pass constant sizes to inline functions to get unrolled copies of them. */
#  undef CYTHON_INLINE
#  define CYTHON_INLINE inline __attribute__((always_inline))
#else
#  define VECTOR_BYTES 0
typedef REAL vec;
#  define prefetch(address) ((void)0)
#  define reload_memory() ((void)0)
static int lowest_bit(uint64_t bits) { return bits & 1 ? 0 : 1 + lowest_bit(bits >> 1); }
#endif

enum { LANES = sizeof(vec) / sizeof(REAL), DIAGONALS = LANES / 2 + 1 };

static CYTHON_INLINE vec splat(REAL value) { vec zero = {0}; return value - zero; }

#if VECTOR_BYTES
typedef REAL narrow __attribute__((vector_size(16)));

/* Adds the halves of a vector until 16 bytes are left. */
static CYTHON_INLINE narrow fold(vec v) {
#  if VECTOR_BYTES == 64
    typedef REAL half __attribute__((vector_size(32)));
    union { vec whole; half halves[2]; } wide = {v};
    union { half whole; narrow halves[2]; } split = {wide.halves[0] + wide.halves[1]};
    return split.halves[0] + split.halves[1];
#  elif VECTOR_BYTES == 32
    union { vec whole; narrow halves[2]; } split = {v};
    return split.halves[0] + split.halves[1];
#  else
    return v;
#  endif
}

static CYTHON_INLINE REAL lane_sum(vec v) {
    narrow n = fold(v);
#  if defined(__SSE3__)
    if (sizeof(REAL) == 4) { /* left to itself, GCC moves the lanes through integer registers */
        __m128 two = _mm_add_ps((__m128)n, _mm_movehl_ps((__m128)n, (__m128)n));
        return _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
    }
#  endif
    enum { LAST = 16 / sizeof(REAL) - 1 };
    return LAST == 1 ? n[0] + n[1] : (n[0] + n[LAST - 1]) + (n[1] + n[LAST]);
}
#else
#  define lane_sum(v) (v)
#endif

#if defined(__SSE2__) || defined(_M_X64)
/* Heavily penalised factors decay into denormals, which x86 handles very slowly. */
static CYTHON_INLINE unsigned flush_denormals(void) {
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | 0x8040);
    return mode;
}
#  define restore_denormals(mode) _mm_setcsr(mode)
#else
#  define flush_denormals() 0u
#  define restore_denormals(mode) ((void)(mode))
#endif

/* out[0..3] = the lane sums of a, b, c and d, sharing the shuffles. */
static CYTHON_INLINE void lane_sums(vec a, vec b, vec c, vec d, REAL *out) {
#if VECTOR_BYTES == 64
    if (sizeof(REAL) == 4) {
        __m512 ab = _mm512_unpacklo_ps((__m512)a, (__m512)b) + _mm512_unpackhi_ps((__m512)a, (__m512)b);
        __m512 cd = _mm512_unpacklo_ps((__m512)c, (__m512)d) + _mm512_unpackhi_ps((__m512)c, (__m512)d);
        narrow sums = fold((vec)(_mm512_shuffle_ps(ab, cd, 0x44) + _mm512_shuffle_ps(ab, cd, 0xee)));
        memcpy(out, &sums, 16);
        return;
    }
#elif VECTOR_BYTES == 32
    if (sizeof(REAL) == 4) {
        __m256 ab = _mm256_unpacklo_ps((__m256)a, (__m256)b) + _mm256_unpackhi_ps((__m256)a, (__m256)b);
        __m256 cd = _mm256_unpacklo_ps((__m256)c, (__m256)d) + _mm256_unpackhi_ps((__m256)c, (__m256)d);
        narrow sums = fold((vec)(_mm256_shuffle_ps(ab, cd, 0x44) + _mm256_shuffle_ps(ab, cd, 0xee)));
        memcpy(out, &sums, 16);
        return;
    }
#endif
    out[0] = lane_sum(a), out[1] = lane_sum(b), out[2] = lane_sum(c), out[3] = lane_sum(d);
}

/* The vector of row[places[0]], row[places[1]] and so on. Gather instructions are no quicker. */
static CYTHON_INLINE vec gather(const REAL *row, const int *places) {
#if VECTOR_BYTES
    vec result;
    for (int k = 0; k < LANES; k++) result[k] = row[places[k]];
    return result;
#else
    return row[places[0]];
#endif
}

/* Joins numbers that are in registers, where a load would have to wait for their stores. */
static CYTHON_INLINE vec vector_of(const REAL *numbers) {
    static const int places[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return gather(numbers, places);
}

/* 1 / v in the lanes that are above 0, and 0 in the others. */
static CYTHON_INLINE vec positive_inverses(vec v) {
#if VECTOR_BYTES
    return (vec)((__typeof__(v > 0))(1 / v) & (v > 0));
#else
    return v > 0 ? 1 / v : 0;
#endif
}

/* Lane k of out[d] is lane (k + d) % LANES of the source, for d < DIAGONALS. */
static CYTHON_INLINE void load_rotations(const vec *source, vec *out) {
#if VECTOR_BYTES == 32 /* shuffles across the two halves are slow on some processors */
    const __m128i *halves = (const __m128i *)source;
    __m256i own = (__m256i)*source;
    __m256i swapped = _mm256_set_m128i(_mm_loadu_si128(halves), _mm_loadu_si128(halves + 1));
    out[0] = *source, out[LANES / 2] = (vec)swapped;
    out[LANES / 4] = (vec)_mm256_alignr_epi8(swapped, own, 8);
    if (LANES == 8) {
        out[1] = (vec)_mm256_alignr_epi8(swapped, own, 4);
        out[LANES / 2 - 1] = (vec)_mm256_alignr_epi8(swapped, own, 12);
    }
#elif VECTOR_BYTES && !defined(__clang__)
    __typeof__(*source > 0) lanes;
    for (int k = 0; k < LANES; k++) lanes[k] = k;
    for (int d = 0; d < DIAGONALS; d++) out[d] = __builtin_shuffle(*source, lanes + d);
#else
    for (int d = 0; d < DIAGONALS; d++)
        for (int k = 0; k < LANES; k++) ((REAL *)(out + d))[k] = ((const REAL *)source)[(k + d) % LANES];
#endif
}

/* Bit k is set where lane k is at least the bound. */
static CYTHON_INLINE uint64_t lanes_reaching(vec v, REAL bound) {
#if VECTOR_BYTES == 64
    return sizeof(REAL) == 4 ? _mm512_cmp_ps_mask((__m512)v, (__m512)splat(bound), _CMP_GE_OQ)
                             : _mm512_cmp_pd_mask((__m512d)v, (__m512d)splat(bound), _CMP_GE_OQ);
#elif VECTOR_BYTES == 32
    return sizeof(REAL) == 4 ? _mm256_movemask_ps((__m256)(v >= splat(bound)))
                             : _mm256_movemask_pd((__m256d)(v >= splat(bound)));
#elif VECTOR_BYTES
    unsigned bits = 0;
    for (int k = 0; k < LANES; k++) bits |= (unsigned)(v[k] >= bound) << k;
    return bits;
#else
    return v >= bound;
#endif
}

/* out[i] = start + the dot of item i with the user, modulo 2^16, for 64 items. `codes` has two bytes
   of each item in turn, then their next two. The user's numbers are within 63, so no pair saturates. */
static CYTHON_INLINE void byte_dots(const uint8_t *codes, const int8_t *user, ptrdiff_t pairs, int16_t start, int16_t *out) {
#if defined(__AVX2__)
    __m256i sums[4];
    for (int v = 0; v < 4; v++) sums[v] = _mm256_set1_epi16(start);
    for (ptrdiff_t k = 0; k < pairs; k++, codes += 128) {
        int16_t two;
        memcpy(&two, user + 2 * k, 2);
        prefetch(codes + 1024), prefetch(codes + 1088);
        for (int v = 0; v < 4; v++) {
            __m256i items = _mm256_loadu_si256((const __m256i *)codes + v);
            sums[v] = _mm256_add_epi16(sums[v], _mm256_maddubs_epi16(items, _mm256_set1_epi16(two)));
        }
    }
    for (int v = 0; v < 4; v++) _mm256_storeu_si256((__m256i *)out + v, sums[v]);
#else
    uint16_t sums[64];
    for (int i = 0; i < 64; i++) sums[i] = (uint16_t)start;
    for (ptrdiff_t k = 0; k < pairs; k++, codes += 128, user += 2)
        for (int i = 0; i < 64; i++) sums[i] += codes[2 * i] * user[0] + codes[2 * i + 1] * user[1];
    memcpy(out, sums, sizeof(sums));
#endif
}

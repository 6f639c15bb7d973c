/* The widest build of the kernels that this processor and its operating system can run. */
#if defined(__x86_64__) || defined(_M_X64)
#if defined(_MSC_VER) && !defined(__clang__)
#include <intrin.h>
static void cpuid(unsigned leaf, unsigned r[4]) { __cpuidex((int *)r, (int)leaf, 0); }
static unsigned saved_registers(void) { return (unsigned)_xgetbv(0); }
#else
#include <cpuid.h>
static void cpuid(unsigned leaf, unsigned r[4]) { __cpuid_count(leaf, 0, r[0], r[1], r[2], r[3]); }
static unsigned saved_registers(void) {
    unsigned low, high;
    __asm__("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}
#endif

static int has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

/* 0 for the baseline, 1 for AVX2, 2 for AVX-512. */
static int widest_instruction_set(void) {
    unsigned r[4];
    cpuid(0, r);
    if (r[0] < 7) return 0;
    cpuid(1, r); /* FMA, OSXSAVE, AVX */
    if (!has_all(r[2], 1u << 12 | 1u << 27 | 1u << 28) || !has_all(saved_registers(), 0x06)) return 0;
    cpuid(7, r); /* AVX2; then AVX-512 F, DQ, CD, BW, VL */
    if (!has_all(r[1], 1u << 5)) return 0;
    return 1 + (has_all(r[1], 1u << 16 | 1u << 17 | 1u << 28 | 1u << 30 | 1u << 31) &&
                has_all(saved_registers(), 0xe6));
}
#else
static int widest_instruction_set(void) { return 0; }
#endif

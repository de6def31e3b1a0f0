// The steps' formulas. A program that does not know a step's kind has their code only once.

#define FORMULA INLINE
#if WIDE
#define CONSTANT(value) value
#else
#define CONSTANT(value) value##F
#endif
#include "../../common/norm/step_formulas.h"

#ifdef OPTIONS
#define INLINE_IF_SPECIALIZED INLINE
#else
#define INLINE_IF_SPECIALIZED static __attribute__((noinline))
#endif

INLINE_IF_SPECIALIZED real activate(int kind, real y, real alpha, real beta) {
    return activated(kind, y, alpha, beta);
}

INLINE_IF_SPECIALIZED real pass_back(int kind, real g, real y, real alpha, real beta, real limit) {
    return gradient_through(kind, g, y, alpha, beta, limit);
}

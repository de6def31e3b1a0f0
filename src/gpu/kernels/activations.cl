// The steps' formulas. A program that does not know a step's kind has their code only once.

#define FORMULA INLINE
#if WIDE
#define CONSTANT(value) value
#else
#define CONSTANT(value) value##F
#endif
INLINE real one_plus_exp(real x) { return 1 + exp(x); }
#include "../../common/norm/step_formulas.h"

RARE real activate(int kind, real y, real alpha, real beta) {
    return activated(kind, y, alpha, beta);
}

RARE real pass_back(int kind, real g, real y, real alpha, real beta, real limit) {
    return gradient_through(kind, g, y, alpha, beta, limit);
}

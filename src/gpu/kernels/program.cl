// The one source of every program. The host's defines choose its parts, and the build puts each
// file in the place of its #include.
// clang-format off
#include "../../common/norm/step_kinds.h"
#include "launch.h"
#include "storage.cl"
#include "arithmetic.cl"
#include "activations.cl"

#ifdef REORDER
#define BACKWARD 0
#define LANES 1
#define CHANNELS 1
#endif
#include "chain.cl"

#ifdef REORDER
#include "reorder.cl"
#else
#include "sums.cl"
#include "summary.cl"

#ifdef MOMENTS_MERGE
#include "moments_merge.cl"
#else
#include "operands.cl"
#include "packs.cl"
#include "numbering.cl"
#include "coefficients.cl"
#include "elements.cl"
#include "grid.cl"

#if defined(LOST_VARIANCES)
#include "lost_variances.cl"
#elif defined(ROWS)
#include "rows.cl"
#else
#include "walk.cl"
#include "reduce.cl"
#include "channels.cl"
#endif
#endif
#endif

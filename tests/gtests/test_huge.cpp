// Tensors of more than 2^31 elements. They take 9 GB, so they run only when asked for: "[.huge]".
#include <cmath>

#include "support/catch.hpp"
#include "support/problem.hpp"

using namespace test;

namespace {

constexpr int64_t rows = (int64_t{1} << 17) + 3;
constexpr int64_t width = 1 << 14;
constexpr int64_t elements = rows * width;
using Four = std::array<uint16_t, 4>;

// In bf16: 1 to 4 and what they become; and a diff_dst of 1, 0, 0, 0 and what that becomes.
constexpr Four x4{0x3f80, 0x4000, 0x4040, 0x4080};
constexpr Four y4{0xbfac, 0xbee5, 0x3ee5, 0x3fac};
constexpr Four dy4{0x3f80, 0, 0, 0};
constexpr Four dx4{0x3e89, 0xbeb7, 0xbdb7, 0x3e37};

// Each of the four is repeated for a run of 2^shift elements.
void fill(const bnorm::memory &tensor, const Four &four, int shift) {
    auto *data = static_cast<uint16_t *>(tensor.get_data_handle());
    for (int64_t i = 0; i < elements; ++i) data[i] = four[(i >> shift) & 3];
}

int64_t count_wrong(const bnorm::memory &tensor, const Four &four, int shift) {
    const auto *data = static_cast<const uint16_t *>(tensor.get_data_handle());
    int64_t wrong = 0;
    for (int64_t i = 0; i < elements; ++i) wrong += data[i] != four[(i >> shift) & 3];
    return wrong;
}

}  // namespace

TEST_CASE("More than 2^31 elements", "[.huge]") {
    const std::string kind = GENERATE("one channel", "channels last", "rows");
    INFO(kind);
    const bool channels_last = kind == "channels last";
    Problem problem(kind == "rows"  ? Desc({rows, width}, Type::bf16, Tag::nc)
                    : channels_last ? Desc({rows, 64, width / 64}, Type::bf16, Tag::nwc)
                                    : Desc({rows, 1, width}, Type::bf16, Tag::ncw));
    problem.layer = kind == "rows";
    const int shift = channels_last ? 6 : 0;
    const bnorm::primitive_desc forward = problem.forward_desc();
    const bnorm::memory x(problem.src, engine());
    const bnorm::memory y(problem.src, engine());
    const std::unordered_map<int, bnorm::memory> args{
        {BNORM_ARG_SRC, x},
        {BNORM_ARG_DST, y},
        {BNORM_ARG_DIFF_DST, y},
        {BNORM_ARG_DIFF_SRC, y},
        {BNORM_ARG_MEAN, {forward.arg_desc(BNORM_ARG_MEAN), engine()}},
        {BNORM_ARG_VARIANCE, {forward.arg_desc(BNORM_ARG_VARIANCE), engine()}}};
    fill(x, x4, shift);
    bnorm::primitive(forward).execute(stream(), args);
    CHECK(count_wrong(y, y4, shift) == 0);
    fill(y, dy4, shift);
    bnorm::primitive(problem.backward_desc(forward)).execute(stream(), args);
    CHECK(count_wrong(y, dx4, shift) == 0);
}

#include "common/memory/format_tag.hpp"

#include <string_view>

#include "common/base/error.hpp"

namespace bnorm::impl {
namespace {

struct NamedTag {
    bnorm_format_tag_t tag;
    const char *name;
};

#define BNORM_TAG(name) \
    NamedTag { bnorm_##name, #name }
constexpr NamedTag layout_tags[] = {
    BNORM_TAG(a),         BNORM_TAG(ab),         BNORM_TAG(abc),         BNORM_TAG(abcd),
    BNORM_TAG(abcde),     BNORM_TAG(abcdef),     BNORM_TAG(abcdefg),     BNORM_TAG(abcdefgh),
    BNORM_TAG(abcdefghi), BNORM_TAG(abcdefghij), BNORM_TAG(abcdefghijk), BNORM_TAG(abcdefghijkl),
    BNORM_TAG(ba),        BNORM_TAG(acb),        BNORM_TAG(bac),         BNORM_TAG(bca),
    BNORM_TAG(cab),       BNORM_TAG(cba),        BNORM_TAG(abdc),        BNORM_TAG(acbd),
    BNORM_TAG(acdb),      BNORM_TAG(adbc),       BNORM_TAG(adcb),        BNORM_TAG(bacd),
    BNORM_TAG(bcda),      BNORM_TAG(cdab),       BNORM_TAG(cdba),        BNORM_TAG(dcab),
    BNORM_TAG(abced),     BNORM_TAG(abdec),      BNORM_TAG(acbde),       BNORM_TAG(acdeb),
    BNORM_TAG(adecb),     BNORM_TAG(bacde),      BNORM_TAG(bcdea),       BNORM_TAG(cdeab),
    BNORM_TAG(cdeba),     BNORM_TAG(decab),      BNORM_TAG(abcdfe),      BNORM_TAG(abdefc),
    BNORM_TAG(abdfce),    BNORM_TAG(acbdef),     BNORM_TAG(adefcb),      BNORM_TAG(defcab),
    BNORM_TAG(aBc4b),     BNORM_TAG(aBc8b),      BNORM_TAG(aBc16b),      BNORM_TAG(aBc32b),
    BNORM_TAG(aBcd4b),    BNORM_TAG(aBcd8b),     BNORM_TAG(aBcd16b),     BNORM_TAG(aBcd32b),
    BNORM_TAG(aBcde4b),   BNORM_TAG(aBcde8b),    BNORM_TAG(aBcde16b),    BNORM_TAG(aBcde32b),
    BNORM_TAG(ABc16a16b), BNORM_TAG(ABcd16a16b), BNORM_TAG(ABcde16a16b),
};
#undef BNORM_TAG

}  // namespace

const char *name_of(bnorm_format_tag_t tag) {
    for (const NamedTag &named : layout_tags) {
        if (named.tag == tag) return named.name;
    }
    return nullptr;
}

TagLayout layout_of(bnorm_format_tag_t tag) {
    const char *name = name_of(tag);
    if (name == nullptr) {
        fail(bnorm_invalid_arguments, "tag is ", static_cast<int>(tag),
             "; it must be one of bnorm_format_tag_t");
    }
    TagLayout layout;
    dim_t block = 0;
    for (const char symbol : std::string_view(name)) {
        if (symbol <= '9') {
            block = block * 10 + (symbol - '0');
            continue;
        }
        const int axis = symbol >= 'a' ? symbol - 'a' : symbol - 'A';
        if (block == 0) {
            layout.order[layout.ndims++] = axis;
        } else {
            layout.blocks[layout.nblocks++] = {axis, block};
        }
        block = 0;
    }
    return layout;
}

}  // namespace bnorm::impl

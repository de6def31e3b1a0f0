// Preloaded, this gives a device the worst arithmetic that OpenCL allows. It has no fma, and its
// division, rsqrt and exp are as far off as they may be. Its local memory counts as real, so that a
// CPU runs the large work-groups of a card's plans.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>

#include <regex>
#include <string>

#define REAL(function) \
    reinterpret_cast<decltype(&(function))>(dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), #function))

namespace {

// A divisor that is one ulp off gives a quotient up to 2.5 off, and rsqrt and exp may be 2 and 3
// off. The device's own functions use up one of those.
constexpr const char *coarse_functions = R"(
static float moved(float x, int ulps) {
    const float y = as_float(as_int(x) + (as_uint(x) * 2654435761U >> 31 ? ulps : -ulps));
    return isnormal(x) && isnormal(y) ? y : x;
}
static float coarse_rsqrt(float x) { return moved(rsqrt(x), 1); }
static float coarse_exp(float x) { return moved(exp(x), 2); }
#define IF_FLOAT(x, then, otherwise) \
    __builtin_choose_expr(__builtin_types_compatible_p(__typeof__(x), float), then, otherwise)
#define COARSE_DIVISOR(x) IF_FLOAT(x, moved(x, 1), x)
#define COARSE_rsqrt(x) IF_FLOAT(x, coarse_rsqrt(x), rsqrt(x))
#define COARSE_exp(x) IF_FLOAT(x, coarse_exp(x), exp(x))
)";

// Where the operand that starts here ends.
size_t end_of_operand(const std::string &source, size_t at) {
    for (int depth = 0;; ++at) {
        const char c = source[at];
        depth += static_cast<int>(c == '(' || c == '[') - static_cast<int>(c == ')' || c == ']');
        if (depth < 0 || (depth == 0 && (c == ' ' || c == ';' || c == ',' || c == '\n'))) return at;
    }
}

std::string coarsened(std::string source) {
    source = std::regex_replace(source, std::regex("//.*"), "");
    source = std::regex_replace(source, std::regex(R"(\b(rsqrt|exp)\()"), "COARSE_$1(");
    source = std::regex_replace(source, std::regex(R"( /\s+)"), " / ");
    for (size_t at = source.find(" / "); at != std::string::npos; at = source.find(" / ", at + 1)) {
        source.insert(end_of_operand(source, at + 3), ")");
        source.insert(at + 3, "COARSE_DIVISOR(");
    }
    return coarse_functions + source;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **texts,
                                     const size_t * /*lengths*/, cl_int *code) {
    std::string source;
    for (cl_uint i = 0; i < count; ++i) source += texts[i];
    source = coarsened(source);
    const char *text = source.c_str();
    return REAL(clCreateProgramWithSource)(context, 1, &text, nullptr, code);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t size, void *value,
                       size_t *size_out) {
    const cl_int code = REAL(clGetDeviceInfo)(device, what, size, value, size_out);
    if (what == CL_DEVICE_SINGLE_FP_CONFIG && value != nullptr) {
        *static_cast<cl_device_fp_config *>(value) &=
            ~cl_device_fp_config{CL_FP_FMA | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT};
    }
    if (what == CL_DEVICE_LOCAL_MEM_TYPE && value != nullptr)
        *static_cast<cl_device_local_mem_type *>(value) = CL_LOCAL;
    return code;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

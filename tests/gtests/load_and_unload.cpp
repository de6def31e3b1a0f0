// Loads the library that its argument names, normalizes on several threads and unloads it, over and
// over. The program itself links neither bnorm nor OpenMP.
#include <bnorm.h>

#ifdef _WIN32
#include <windows.h>
#else
#include <dlfcn.h>
#endif

#include <cstdio>
#include <numeric>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#define CALL(function, ...) \
    check(reinterpret_cast<decltype(&(function))>(find(library, #function))(__VA_ARGS__), #function)

namespace {

using Function = void (*)();
#ifdef _WIN32
HMODULE load(const char *path) { return LoadLibraryA(path); }
Function find(HMODULE library, const char *name) {
    return reinterpret_cast<Function>(GetProcAddress(library, name));
}
void unload(HMODULE library) { FreeLibrary(library); }
#else
void *load(const char *path) { return dlopen(path, RTLD_NOW | RTLD_LOCAL); }
Function find(void *library, const char *name) {
    return reinterpret_cast<Function>(dlsym(library, name));
}
void unload(void *library) { dlclose(library); }
#endif

void check(bnorm_status_t status, const char *function) {
    if (status != bnorm_success) throw std::runtime_error(function);
}

std::vector<float> normalize_with(const char *path) {
    auto *const library = load(path);
    if (library == nullptr) throw std::runtime_error(std::string("could not load ") + path);
    const bnorm_dims_t dims = {100000, 3};
    std::vector<float> values(dims[0] * dims[1]);
    std::iota(values.begin(), values.end(), 0.0F);
    bnorm_engine_t engine = nullptr;
    bnorm_stream_t stream = nullptr;
    bnorm_memory_desc_t data = nullptr;
    bnorm_memory_t tensor = nullptr;
    bnorm_primitive_desc_t desc = nullptr;
    bnorm_primitive_t primitive = nullptr;
    CALL(bnorm_engine_create, &engine, bnorm_cpu, 0);
    CALL(bnorm_stream_create, &stream, engine, bnorm_stream_default_flags);
    CALL(bnorm_memory_desc_create_with_tag, &data, 2, dims, bnorm_f32, bnorm_nc);
    CALL(bnorm_memory_create, &tensor, data, engine, values.data());
    CALL(bnorm_batch_normalization_forward_primitive_desc_create, &desc, engine,
         bnorm_forward_inference, data, data, 0, 0, nullptr);
    CALL(bnorm_primitive_create, &primitive, desc);
    const bnorm_exec_arg_t args[] = {{BNORM_ARG_SRC, tensor}, {BNORM_ARG_DST, tensor}};
    CALL(bnorm_primitive_execute, primitive, stream, 2, args);
    CALL(bnorm_primitive_destroy, primitive);
    CALL(bnorm_primitive_desc_destroy, desc);
    CALL(bnorm_memory_destroy, tensor);
    CALL(bnorm_memory_desc_destroy, data);
    CALL(bnorm_stream_destroy, stream);
    CALL(bnorm_engine_destroy, engine);
    unload(library);
    return values;
}

}  // namespace

int main(int /*argc*/, char **argv) try {
    const std::vector<float> first = normalize_with(argv[1]);
    // Evenly spread values end at the square root of 3.
    bool is_right = first.back() > 1.731F && first.back() < 1.733F;
    const auto repeat = [&] { is_right = normalize_with(argv[1]) == first && is_right; };
    for (int i = 0; i < 20; ++i) {
        repeat();
        std::thread(repeat).join();
    }
    return is_right ? 0 : 1;
} catch (const std::exception &failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
}

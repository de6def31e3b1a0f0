// The parts of OpenCL C that the kernels use, in CUDA C++. NVIDIA ships no offline OpenCL compiler,
// and this lets the optimizer that it uses for both languages see them.
#define __global
#define __local
#define __constant const
#define __kernel extern "C" __attribute__((global))
#define BUILT_IN static __device__ __forceinline__

#define CHAR_MIN (-128)
#define CHAR_MAX 127
#define LONG_MIN (-9223372036854775807L - 1)
#define FLT_MAX 0x1.fffffep127F
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fffffff)

using uchar = unsigned char;
using ushort = unsigned short;
using uint = unsigned int;
using ulong = unsigned long;
struct half { ushort bits; };

template <class T, int n>
struct alignas(n * sizeof(T)) Lanes { T lane[n]; };
#define char4 Lanes<signed char, 4>
#define ushort4 Lanes<ushort, 4>
#define uint2 Lanes<uint, 2>
#define float4 Lanes<float, 4>

template <int n, class T, class From>
BUILT_IN Lanes<T, n> gather(const From *from) {
    Lanes<T, n> values;
    for (int i = 0; i < n; ++i) values.lane[i] = from[i];
    return values;
}
BUILT_IN ushort4 vload4(long at, const ushort *from) { return gather<4, ushort>(from + 4 * at); }
BUILT_IN float4 vload4(long at, const float *from) { return gather<4, float>(from + 4 * at); }
BUILT_IN char4 vload4(long at, const char *from) { return gather<4, signed char>(from + 4 * at); }

template <class T, int n>
BUILT_IN void scatter(Lanes<T, n> values, long at, T *to) {
    for (int i = 0; i < n; ++i) to[n * at + i] = values.lane[i];
}
#define vstore2 scatter
#define vstore4 scatter

BUILT_IN float vload_half(long at, const half *from) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(from[at].bits));
    return value;
}
BUILT_IN void vstore_half_rte(float value, long at, half *to) {
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(to[at].bits) : "f"(value));
}
BUILT_IN float4 vloada_half4(long at, const half *from) {
    const Lanes<half, 4> halves = reinterpret_cast<const Lanes<half, 4> *>(from)[at];
    float4 values;
    for (int i = 0; i < 4; ++i) values.lane[i] = vload_half(i, halves.lane);
    return values;
}
BUILT_IN void vstorea_half4_rte(float4 values, long at, half *to) {
    Lanes<half, 4> halves;
    for (int i = 0; i < 4; ++i) vstore_half_rte(values.lane[i], i, halves.lane);
    reinterpret_cast<Lanes<half, 4> *>(to)[at] = halves;
}

#define as_float __uint_as_float
#define as_uint __float_as_uint
#define convert_int_rte __float2int_rn
#define clz __clzll
#define mul_hi __umulhi
BUILT_IN bool isnormal(float value) { return isfinite(value) && fabsf(value) >= 0x1p-126F; }
BUILT_IN int clamp(int value, int low, int high) { return min(max(value, low), high); }

#define get_local_id(axis) size_t{threadIdx.x}
#define get_local_size(axis) size_t{blockDim.x}
#define get_group_id(axis) size_t{blockIdx.x}
#define get_num_groups(axis) size_t{gridDim.x}
#define get_global_id(axis) (get_group_id(0) * blockDim.x + threadIdx.x)
#define mem_fence(flags) __threadfence_block()
#define barrier(flags) __syncthreads()

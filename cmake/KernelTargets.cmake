# Compiles the kernel sources once for each instruction set. src/cpu/impl_list.cpp chooses among
# the builds at run time.
include(Highway)

# bnorm_add_kernel_target(name option... [SOURCES source...])
function(bnorm_add_kernel_target name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" SOURCES)
  if(NOT arg_SOURCES)
    set(arg_SOURCES runs.cpp columns.cpp activating.cpp rows.cpp stages.cpp steps.cpp channels.cpp groups.cpp
      row_math.cpp copies.cpp)
  endif()
  list(TRANSFORM arg_SOURCES PREPEND cpu/kernels/)
  set(target bnorm_kernels_${name})
  add_library(${target} OBJECT ${arg_SOURCES})
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  target_link_libraries(${target} PRIVATE bnorm_internal bnorm_highway bnorm_stack_limits)
  # Highway's targets also want the AES instructions, which no kernel uses; and its debug
  # checks would need its library.
  target_compile_definitions(${target} PRIVATE
    BNORM_TARGET=${name} HWY_COMPILE_ONLY_STATIC HWY_DISABLE_PCLMUL_AES HWY_IS_DEBUG_BUILD=0)
  # Without errno and traps the per-channel loops vectorize. Neither changes a result.
  target_compile_options(${target} PRIVATE
    $<$<NOT:$<CONFIG:Debug>>:-O2> -fno-math-errno -fno-trapping-math ${arg_UNPARSED_ARGUMENTS})
  # Under a sanitizer, optimizing would take minutes.
  target_compile_options(${target} PRIVATE $<$<CONFIG:Sanitized>:-O0>)
  # Or GCC runs out of its budget for inlining, and passes packs through memory.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:--param=inline-unit-growth=300>)
  target_sources(bnorm PRIVATE $<TARGET_OBJECTS:${target}>)
  set_property(GLOBAL APPEND PROPERTY bnorm_kernel_targets ${name})
endfunction()

# Highway's portable vectors, which the compiler maps to whatever the CPU has. Highway avoids
# them on GCC for bugs in operations that no kernel uses.
set(portable -DHWY_BROKEN_EMU128=0 -DHWY_BASELINE_TARGETS=HWY_EMU128)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  # A short loop that touches one more cache line of code runs a tenth slower.
  set(avx2 -falign-loops=64 -mavx2 -mfma -mf16c -mbmi -mbmi2)
  set(avx512 ${avx2} -mavx512f -mavx512vl -mavx512dq -mavx512bw -mavx512cd -mprefer-vector-width=512)
  # Zig's Clang keeps the 512-bit registers off until it is asked for them.
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    check_cxx_compiler_flag("-Werror -mavx512f -mevex512" BNORM_COMPILER_HAS_EVEX512)
  endif()
  if(BNORM_COMPILER_HAS_EVEX512)
    list(APPEND avx512 -mevex512)
  endif()
  if(BNORM_AVX512)
    bnorm_add_kernel_target(avx512_bf16 ${avx512} -mavx512bf16 -DBNORM_ONLY_BF16_RESULTS
      SOURCES runs.cpp columns.cpp activating.cpp rows.cpp row_math.cpp)
    bnorm_add_kernel_target(avx512 ${avx512})
    target_compile_definitions(bnorm PRIVATE BNORM_WITH_AVX512)
  endif()
  bnorm_add_kernel_target(avx2 ${avx2} -mno-avx512f)
  target_compile_definitions(bnorm PRIVATE BNORM_WITH_AVX2)
  # From 1.0.5 on Highway has a target for SSE2, which every x86-64 CPU has.
  set(portable -DHWY_BROKEN_EMU128=0)
elseif(APPLE AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  bnorm_add_kernel_target(neon)
  target_compile_definitions(bnorm PRIVATE BNORM_WITH_NEON)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
  # Highway 1.0.3 does not compile without +crypto.
  bnorm_add_kernel_target(neon -march=armv8-a+crypto)
  target_compile_definitions(bnorm PRIVATE BNORM_WITH_NEON)
  list(APPEND portable -march=armv8-a)
  check_cxx_compiler_flag("-march=armv8.2-a+sve -msve-vector-bits=512" BNORM_COMPILER_HAS_SVE)
  if(BNORM_COMPILER_HAS_SVE AND CMAKE_SYSTEM_NAME STREQUAL Linux)
    # GCC 12.2 crashes in this pass on the kernels that stream.
    set(workaround $<$<AND:$<CXX_COMPILER_ID:GNU>,$<VERSION_LESS:$<CXX_COMPILER_VERSION>,13>>:-fno-ivopts>)
    foreach(bits 512 256 128)
      bnorm_add_kernel_target(sve${bits} -march=armv8.2-a+crypto+sve -msve-vector-bits=${bits} ${workaround})
    endforeach()
    target_compile_definitions(bnorm PRIVATE BNORM_WITH_SVE)
  endif()
endif()
bnorm_add_kernel_target(baseline ${portable} -DBNORM_FEWEST_KERNELS
  SOURCES runs.cpp columns.cpp stages.cpp steps.cpp channels.cpp groups.cpp copies.cpp)

# Their plain loops are for the compiler to vectorize.
set_source_files_properties(cpu/kernels/channels.cpp cpu/kernels/groups.cpp cpu/kernels/row_math.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
# The others have their own vectors, and the compiler would only put their offsets into more.
set_source_files_properties(cpu/kernels/runs.cpp cpu/kernels/columns.cpp cpu/kernels/rows.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fno-tree-slp-vectorize>)
# GCC would put off a band's additions until its end, and spill their terms meanwhile.
set_property(SOURCE cpu/kernels/runs.cpp APPEND
  PROPERTY COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fno-tree-ter>)
# GCC would turn each clamp into branches with constants, and leave long chains in their order.
set_source_files_properties(cpu/kernels/steps.cpp cpu/kernels/activating.cpp PROPERTIES COMPILE_OPTIONS
  "$<$<CXX_COMPILER_ID:GNU>:-fno-thread-jumps;-fno-tree-pre;-fschedule-insns;-fsched-pressure>")
set_property(SOURCE cpu/kernels/activating.cpp APPEND
  PROPERTY COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fno-tree-slp-vectorize>)

add_library(bnorm_bench_shapes STATIC shapes.cpp)
target_include_directories(bnorm_bench_shapes PUBLIC .)

add_executable(bnorm_bench
  contender.cpp main.cpp options.cpp report.cpp stream_loop.cpp tensors.cpp timing.cpp)
target_link_libraries(bnorm_bench PRIVATE bnorm::bnorm bnorm_bench_shapes)
if(BNORM_OPENMP)
  target_link_libraries(bnorm_bench PRIVATE OpenMP::OpenMP_CXX)
endif()
if(TARGET onednn)
  bnorm_add_onednn_twin(bnorm_bench contender.cpp)
  target_compile_definitions(bnorm_bench PRIVATE WITH_ONEDNN)
endif()

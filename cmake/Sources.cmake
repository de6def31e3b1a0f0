# Most of a small source's compile time goes to the standard headers, so each group of sources is
# compiled as one. -DCMAKE_UNITY_BUILD=OFF compiles them apart.
#
# bnorm_add_sources(group [COLD] source...). COLD code runs when a program sets up, or waits for a
# device, and is optimized for size.
function(bnorm_add_sources group)
  cmake_parse_arguments(PARSE_ARGV 1 arg COLD "" "")
  set(target bnorm_${group})
  add_library(${target} OBJECT ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${target} PRIVATE bnorm_internal)
  target_compile_definitions(${target} PRIVATE $<TARGET_PROPERTY:bnorm,COMPILE_DEFINITIONS>)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:$<IF:$<BOOL:${arg_COLD}>,-Os,-O2>>)
  target_link_libraries(${target} PRIVATE bnorm_stack_limits)
  if(NOT DEFINED CMAKE_UNITY_BUILD)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  endif()
  target_sources(bnorm PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

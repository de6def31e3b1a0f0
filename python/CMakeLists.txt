find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB_RECURSE native CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(bnorm_python NB_SUPPRESS_WARNINGS NOMINSIZE ${native})
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set_target_properties(bnorm_python PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
target_include_directories(bnorm_python PRIVATE native)
target_link_libraries(bnorm_python PRIVATE bnorm::bnorm bnorm_quick_clears)
# A C++ runtime that is linked in must not meet another one in the process.
target_link_options(bnorm_python PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs,ALL>)
if(uses_openmp)
  target_link_libraries(bnorm_python PRIVATE OpenMP::OpenMP_CXX)
endif()
set_target_properties(bnorm_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY bnorm)

if(SKBUILD)
  install(TARGETS bnorm_python LIBRARY DESTINATION bnorm)
else()
  # A RUNPATH would hide the interpreter's own runtimes, which PyTorch may need.
  target_link_options(bnorm_python PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--disable-new-dtags>)
  # With links to the sources, the build folder can go on PYTHONPATH.
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} bnorm/*)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bnorm)
  foreach(source IN LISTS sources)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${CMAKE_CURRENT_BINARY_DIR}/${source} COPY_ON_ERROR SYMBOLIC)
  endforeach()
  # torch.compile finds its backends in the metadata that pip would write.
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/bnorm.dist-info/METADATA "Name: bnorm\nVersion: ${PROJECT_VERSION}\n")
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/bnorm.dist-info/entry_points.txt "[torch_dynamo_backends]\nbnorm = bnorm.torch:backend\n")
endif()

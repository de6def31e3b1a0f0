foreach(source inference.c decoder.c training.cpp resnet50.cpp graph_bottleneck.cpp graph_layer_norm.cpp)
  get_filename_component(name ${source} NAME_WE)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE bnorm::bnorm)
endforeach()

if(TARGET OpenCL::OpenCL)
  add_executable(example_opencl opencl.cpp)
  target_link_libraries(example_opencl PRIVATE bnorm::bnorm OpenCL::OpenCL)
endif()

if(MPI_CXX_FOUND)
  add_executable(example_synchronized synchronized.cpp)
  target_link_libraries(example_synchronized PRIVATE bnorm::bnorm MPI::MPI_CXX)
endif()

if(TARGET onednn)
  add_executable(example_beside_onednn beside_onednn.cpp)
  target_link_libraries(example_beside_onednn PRIVATE bnorm::bnorm onednn)
endif()

find_path(BNORM_ONNXRUNTIME_INCLUDE_DIR onnxruntime_cxx_api.h HINTS ${BNORM_ONNXRUNTIME_ROOT}/include
  PATH_SUFFIXES onnxruntime onnxruntime/core/session DOC "The folder that holds ONNX Runtime's headers, for its example")
if(BNORM_ONNXRUNTIME_INCLUDE_DIR)
  add_subdirectory(onnxruntime)
endif()

add_library(bnorm_onnxruntime MODULE kernel.cpp operators.cpp)
target_include_directories(bnorm_onnxruntime SYSTEM PRIVATE ${BNORM_ONNXRUNTIME_INCLUDE_DIR})
target_link_libraries(bnorm_onnxruntime PRIVATE bnorm::bnorm)
# The host hands over its API, so the library links none of ONNX Runtime.
target_compile_definitions(bnorm_onnxruntime PRIVATE ORT_API_MANUAL_INIT)
set_target_properties(bnorm_onnxruntime PROPERTIES CXX_VISIBILITY_PRESET hidden)

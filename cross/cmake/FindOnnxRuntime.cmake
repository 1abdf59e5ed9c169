# Microsoft's build of ONNX Runtime comes without a CMake package.
find_path(OnnxRuntime_INCLUDE_DIR onnxruntime/onnxruntime_cxx_api.h)
find_library(OnnxRuntime_LIBRARY onnxruntime)
include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(OnnxRuntime
  REQUIRED_VARS OnnxRuntime_LIBRARY OnnxRuntime_INCLUDE_DIR)

add_library(OnnxRuntime::onnxruntime INTERFACE IMPORTED)
target_include_directories(OnnxRuntime::onnxruntime INTERFACE "${OnnxRuntime_INCLUDE_DIR}")
target_link_libraries(OnnxRuntime::onnxruntime INTERFACE "${OnnxRuntime_LIBRARY}")

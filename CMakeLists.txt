cmake_minimum_required(VERSION 3.25)
project(Seam VERSION 0.1.0 LANGUAGES C CXX)
include(CTest)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cross/cmake")

find_package(absl REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Protobuf REQUIRED)
find_package(gRPC REQUIRED)
find_package(hwy REQUIRED)
find_package(libzip REQUIRED)
find_package(ONNX REQUIRED)
find_package(OnnxRuntime REQUIRED)
find_package(OpenCVImgproc REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(CODECS REQUIRED IMPORTED_TARGET libexif libturbojpeg libwebpdecoder spng stb)
pkg_check_modules(HTTPLIB REQUIRED IMPORTED_TARGET cpp-httplib)
pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)
# Its CMake package would ask for curl, which only pushing needs.
find_library(PROMETHEUS_CORE prometheus-cpp-core REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)
find_package(yaml-cpp REQUIRED)

set(SEAM_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize takes them")
if(SEAM_SANITIZE)
  add_compile_options(-fsanitize=${SEAM_SANITIZE} -fno-sanitize-recover=all)
  add_compile_definitions(SEAM_SANITIZED)
  add_link_options(-fsanitize=${SEAM_SANITIZE})
endif()
# Vendor libraries bind to their own symbols first, so they would miss a variable that the
# linker had copied into the program. See runtime/device/shared_library.h.
add_link_options(LINKER:-z,nocopyreloc)

include(SeamTargets)
add_subdirectory(proto)

# The layers, each of which may use only some of those above it. scripts/lint holds the includes to
# these lists.
seam_layer(runtime/base
  LINKS absl::absl_check absl::any_invocable absl::cleanup absl::leak_check absl::statusor
        absl::str_format absl::strings absl::time OpenSSL::Crypto PkgConfig::RE2
        protobuf::libprotobuf Threads::Threads)
seam_layer(runtime/tensor USES runtime/base)
seam_layer(runtime/kernels USES runtime/tensor LINKS hwy::hwy)
seam_layer(runtime/io USES runtime/kernels
  LINKS libzip::zip ONNX::onnx OpenCV::imgproc PkgConfig::CODECS seam_runtime_proto)
seam_layer(runtime/device USES runtime/tensor LINKS ${CMAKE_DL_LIBS})
seam_layer(runtime/bundle USES runtime/io)
seam_layer(runtime/cases USES runtime/bundle)
seam_layer(runtime/compare USES runtime/device runtime/kernels LINKS seam_runtime_proto)
seam_layer(runtime/exec USES runtime/bundle runtime/device)
seam_layer(runtime/serve USES runtime/exec)
seam_layer(runtime/capture USES runtime/serve)
seam_layer(runtime/graph USES runtime/bundle runtime/device)
seam_layer(runtime/converter USES runtime/graph)
seam_layer(runtime/verify USES runtime/capture runtime/cases runtime/compare)
seam_layer(runtime/pack USES runtime/capture runtime/cases runtime/compare runtime/converter)

seam_layer(drivers/interface USES runtime/converter)
seam_layer(drivers/cpu USES drivers/interface LINKS OnnxRuntime::onnxruntime)
seam_layer(drivers/ascend USES drivers/interface)
seam_layer(drivers/horizon USES drivers/interface LINKS seam_horizon_proto yaml-cpp::yaml-cpp)
seam_layer(drivers/mslite USES drivers/interface)
seam_layer(drivers/registry USES drivers/ascend drivers/cpu drivers/horizon drivers/mslite)

seam_layer(service/core USES drivers/registry runtime/pack runtime/verify
  LINKS seam_service_proto spdlog::spdlog)
seam_layer(service/grpc USES service/core LINKS seam_rpc_stubs)
seam_layer(service/daemon USES service/grpc
  LINKS PkgConfig::HTTPLIB PkgConfig::SYSTEMD "${PROMETHEUS_CORE}")
seam_layer(service/cli USES service/daemon LINKS absl::synchronization CLI11::CLI11)

seam_proto_library(seam_horizon_proto drivers/horizon/common/horizon_bin.proto)
foreach(layer service_grpc service_cli)
  target_compile_definitions(${layer} PRIVATE SEAM_VERSION="${PROJECT_VERSION}")
endforeach()
# A board's package is to be small, and serving spends no time in these layers.
if(SEAM_CPU STREQUAL "aarch64")
  foreach(layer runtime_graph runtime_pack service_cli)
    target_compile_options(${layer} PRIVATE -Os)
  endforeach()
endif()
# Highway includes these files once for each instruction set.
set_source_files_properties(
  runtime/kernels/copy_plane.cc runtime/kernels/error_sums.cc runtime/kernels/map_bytes.cc
  runtime/kernels/requantize.cc
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# It needs the kernel's TCP header, which clashes with the C library's.
set_source_files_properties(service/daemon/listener.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_custom_target(seam_commit BYPRODUCTS commit.cc VERBATIM COMMAND "${CMAKE_COMMAND}"
  "-DSOURCE=${PROJECT_SOURCE_DIR}" -P "${PROJECT_SOURCE_DIR}/cross/cmake/WriteCommit.cmake")
# The tests link the command line's layer too, and have a main of their own.
get_target_property(cli_sources service_cli SOURCES)
list(REMOVE_ITEM cli_sources service/cli/main.cc)
set_target_properties(service_cli PROPERTIES SOURCES "${cli_sources}")
add_executable(seam "${PROJECT_BINARY_DIR}/commit.cc" service/cli/main.cc)
set_target_properties(seam PROPERTIES UNITY_BUILD OFF)
target_link_libraries(seam PRIVATE service_cli)

add_subdirectory(cross/package)

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()

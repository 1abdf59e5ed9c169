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
pkg_check_modules(CODECS REQUIRED IMPORTED_TARGET libexif libturbojpeg spng)
pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)
# Its CMake package would ask for curl, which only pushing needs.
find_library(PROMETHEUS_CORE prometheus-cpp-core REQUIRED)
find_library(PROMETHEUS_PULL prometheus-cpp-pull REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)

set(SEAM_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize takes them")
if(SEAM_SANITIZE)
  add_compile_options(-fsanitize=${SEAM_SANITIZE} -fno-sanitize-recover=all)
  add_compile_definitions(SEAM_SANITIZED)
  add_link_options(-fsanitize=${SEAM_SANITIZE})
endif()
# Vendor libraries bind to their own symbols first, so they would miss a variable that the
# linker had copied into the program. See runtime/device/shared_library.h.
add_link_options(LINKER:-z,nocopyreloc)

# Adds every source file below the given folders to `target`. In a unity build each folder is one
# translation unit, since most of a file's compile time goes into the same library headers.
function(seam_sources target)
  foreach(folder IN LISTS ARGN)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}"
      "${folder}/*.cc")
    foreach(source IN LISTS sources)
      get_filename_component(group "${source}" DIRECTORY)
      string(MAKE_C_IDENTIFIER "${group}" group)
      set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${group}")
    endforeach()
    target_sources(${target} PRIVATE ${sources})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  target_include_directories(${target} PUBLIC "${PROJECT_SOURCE_DIR}")
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wshadow -Werror -Wthread-safety -Wno-missing-field-initializers)
endfunction()

add_subdirectory(proto)

add_library(seam_runtime STATIC)
seam_sources(seam_runtime runtime)
# Highway includes these files once for each instruction set.
set_source_files_properties(
  runtime/kernels/copy_plane.cc runtime/kernels/error_sums.cc runtime/kernels/map_bytes.cc
  runtime/kernels/requantize.cc
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(seam_runtime
  PUBLIC absl::cleanup absl::statusor absl::str_format absl::strings
         absl::time ONNX::onnx seam_runtime_proto Threads::Threads
  PRIVATE hwy::hwy libzip::zip OpenCV::imgproc OpenSSL::Crypto PkgConfig::CODECS PkgConfig::RE2
          ${CMAKE_DL_LIBS})

add_library(seam_drivers STATIC)
seam_sources(seam_drivers drivers)
target_link_libraries(seam_drivers PUBLIC seam_runtime PRIVATE OnnxRuntime::onnxruntime PkgConfig::RE2)

add_custom_target(seam_commit BYPRODUCTS commit.cc VERBATIM COMMAND "${CMAKE_COMMAND}"
  "-DSOURCE=${PROJECT_SOURCE_DIR}" -P "${PROJECT_SOURCE_DIR}/cross/cmake/WriteCommit.cmake")

add_library(seam_service STATIC)
seam_sources(seam_service service)
target_compile_definitions(seam_service PRIVATE SEAM_VERSION="${PROJECT_VERSION}")
target_link_libraries(seam_service
  PUBLIC seam_drivers seam_service_proto
  PRIVATE CLI11::CLI11 gRPC::grpc++_reflection OpenCV::imgproc PkgConfig::SYSTEMD
          "${PROMETHEUS_CORE}" "${PROMETHEUS_PULL}" spdlog::spdlog)

add_executable(seam "${PROJECT_BINARY_DIR}/commit.cc")
target_link_libraries(seam PRIVATE seam_service)

add_subdirectory(cross/package)

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()

find_package(GTest REQUIRED)

add_library(test_support STATIC)
seam_sources(test_support support)
target_link_libraries(test_support PUBLIC drivers_registry runtime_pack runtime_verify GTest::gmock GTest::gmock_main)

function(seam_test name)
  add_executable(${name})
  seam_sources(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE test_support)
  # The tests take longer to optimise than to run.
  target_compile_options(${name} PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
endfunction()

# The kernels have a program of their own, which is quick enough to run under QEMU every time.
file(GLOB runtime_folders CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" runtime/*)
list(REMOVE_ITEM runtime_folders runtime/kernels)
seam_test(kernel_tests runtime/kernels)
seam_test(driver_tests drivers)
seam_test(runtime_tests ${runtime_folders})
seam_test(service_tests service)
target_sources(service_tests PRIVATE "${PROJECT_BINARY_DIR}/commit.cc")
add_dependencies(service_tests seam_commit)
target_link_libraries(service_tests PRIVATE service_cli)

seam_proto_library(conformance_proto tests/conformance/conformance.proto)
target_link_libraries(conformance_proto PUBLIC seam_runtime_proto)
target_compile_options(conformance_proto PRIVATE -O0)

add_executable(seam-conformance "${PROJECT_BINARY_DIR}/commit.cc")
add_dependencies(seam-conformance seam_commit)
seam_sources(seam-conformance conformance)
target_link_libraries(seam-conformance PRIVATE conformance_proto service_core test_support)
target_compile_definitions(seam-conformance PRIVATE SEAM_VERSION="${PROJECT_VERSION}")
target_compile_options(seam-conformance PRIVATE -O0)

add_executable(example_client "${PROJECT_SOURCE_DIR}/examples/client.cc")
target_link_libraries(example_client PRIVATE seam_rpc_stubs)
target_compile_options(example_client PRIVATE -O0)

# Only scripts/bench, scripts/zoo and scripts/fuzz build these.
add_executable(kernel_bench EXCLUDE_FROM_ALL bench/kernel_bench.cc)
target_link_libraries(kernel_bench PRIVATE test_support)
add_executable(echo_server EXCLUDE_FROM_ALL bench/echo_server.cc)
target_link_libraries(echo_server PRIVATE absl::synchronization seam_rpc_stubs)
add_library(instruction_counter MODULE EXCLUDE_FROM_ALL bench/instruction_counter.cc)
foreach(form neon scalar)
  add_executable(boundary_${form} EXCLUDE_FROM_ALL
    bench/boundary_once.cc ../runtime/kernels/copy_plane.cc ../runtime/kernels/map_bytes.cc
    ../runtime/kernels/requantize.cc)
  set_target_properties(boundary_${form} PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
  target_link_libraries(boundary_${form} PRIVATE runtime_kernels)
  # At a fixed low address, the emulator can trace the program and skip the loader.
  target_link_options(boundary_${form} PRIVATE -no-pie)
endforeach()

target_compile_options(boundary_scalar PRIVATE
  -DHWY_COMPILE_ONLY_SCALAR -fno-vectorize -fno-slp-vectorize)
add_executable(fuzz_parsers EXCLUDE_FROM_ALL fuzz/parsers.cc)
target_link_libraries(fuzz_parsers PRIVATE service_grpc)
target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)

add_subdirectory(sdk)
add_dependencies(driver_tests standins)
target_compile_definitions(driver_tests PRIVATE
  CLASHING_PROTOBUF="$<TARGET_FILE:clashing_protobuf>" STANDIN_SDKS="${PROJECT_BINARY_DIR}/sdk")

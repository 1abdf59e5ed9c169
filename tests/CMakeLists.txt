find_package(GTest REQUIRED)

add_library(test_support STATIC)
seam_sources(test_support support)
target_link_libraries(test_support PUBLIC seam_drivers GTest::gmock GTest::gmock_main)

function(seam_test name)
  add_executable(${name})
  seam_sources(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE test_support)
  # The tests take longer to optimise than to run.
  target_compile_options(${name} PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
endfunction()

seam_test(kernel_tests kernels)
target_link_libraries(kernel_tests PRIVATE hwy::hwy)
seam_test(driver_tests drivers)
seam_test(runtime_tests runtime)

add_executable(seam-conformance)
seam_sources(seam-conformance conformance)
target_link_libraries(seam-conformance PRIVATE test_support)
target_compile_options(seam-conformance PRIVATE -O0)

add_subdirectory(sdk)
add_dependencies(driver_tests standins)
target_compile_definitions(driver_tests PRIVATE
  CLASHING_PROTOBUF="$<TARGET_FILE:clashing_protobuf>" STANDIN_SDKS="${PROJECT_BINARY_DIR}/sdk")

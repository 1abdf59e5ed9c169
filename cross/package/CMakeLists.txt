# The installed tree, which is the same in a tarball, in the .deb and after `cmake --install`.
if(SEAM_SANITIZE OR NOT CMAKE_SYSROOT)
  install(TARGETS seam)
  return()
endif()

add_executable(launcher launcher.c)
target_compile_definitions(launcher PRIVATE SEAM_LOADER="${SEAM_LOADER}")
target_compile_options(launcher PRIVATE -O2 -Wall -Werror)
set_target_properties(launcher PROPERTIES POSITION_INDEPENDENT_CODE OFF UNITY_BUILD OFF)
# Not with the other programs' flags, which name the sysroot's loader.
set(CMAKE_EXE_LINKER_FLAGS "-fuse-ld=lld -static -s -Wl,--gc-sections")
add_dependencies(seam launcher)
# The board's package has to stay small.
target_link_options(seam PRIVATE LINKER:--icf=safe LINKER:-z,pack-relative-relocs)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME seam)
install(PROGRAMS $<TARGET_FILE:launcher> DESTINATION bin RENAME seam)
install(PROGRAMS "${PROJECT_SOURCE_DIR}/scripts/build-mslite-bridge" DESTINATION bin)
install(PROGRAMS seam-service install-service DESTINATION lib/seam)
install(FILES seam.service seam.env "${PROJECT_SOURCE_DIR}/examples/haproxy.cfg"
  "${PROJECT_SOURCE_DIR}/drivers/mslite/bridge/seam_mslite_bridge.cpp" DESTINATION share/seam)
install(DIRECTORY "${PROJECT_SOURCE_DIR}/proto" DESTINATION share/seam
  FILES_MATCHING REGEX "(inference|manifest|reference|report|seam)\\.proto")
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME seam)

# Installs a program in lib/seam, with every library that it needs and their licences.
function(install_with_libraries target)
  install(CODE "
    set(PROGRAM [[$<TARGET_FILE:${target}>]])
    set(SYSROOT [[${CMAKE_SYSROOT}]])
    set(LIBRARIES [[${SEAM_SYSROOT_LIB}]])
    include([[${CMAKE_CURRENT_SOURCE_DIR}/InstallProgram.cmake]])" ${ARGN})
endfunction()

install_with_libraries(seam)
if(BUILD_TESTING)
  set(apart COMPONENT conformance EXCLUDE_FROM_ALL)
  install(PROGRAMS $<TARGET_FILE:launcher> DESTINATION bin RENAME seam-conformance ${apart})
  install_with_libraries(seam-conformance ${apart})
endif()

set(CPACK_PACKAGE_NAME seam)
set(CPACK_PACKAGE_CONTACT "The Seam project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Inference daemon for Ascend and Horizon boards")
set(CPACK_PACKAGE_DESCRIPTION "Serves ONNX models over gRPC, and verifies them tensor by tensor.")
set(CPACK_PACKAGE_FILE_NAME "seam-${PROJECT_VERSION}-linux-${SEAM_CPU}")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE arm64)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA
  "${CMAKE_CURRENT_SOURCE_DIR}/postinst" "${CMAKE_CURRENT_SOURCE_DIR}/prerm")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)

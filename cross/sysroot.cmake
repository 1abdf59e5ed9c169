# Builds with clang against the Debian 13 sysroot that scripts/setup unpacked for SEAM_CPU.
get_filename_component(SEAM_DEPS "${CMAKE_CURRENT_LIST_DIR}/../.deps" ABSOLUTE)
set(CMAKE_SYSROOT "${SEAM_DEPS}/sysroot-${SEAM_CPU}")
set(SEAM_SYSROOT_LIB "${CMAKE_SYSROOT}/usr/lib/${SEAM_CPU}-linux-gnu")

foreach(language C CXX)
  set(CMAKE_${language}_COMPILER_TARGET ${SEAM_CPU}-linux-gnu)
  set(CMAKE_${language}_COMPILER_LAUNCHER ccache)
endforeach()
set(CMAKE_C_COMPILER clang-19)
set(CMAKE_CXX_COMPILER clang++-19)

# Programs run from the build tree on the sysroot's own loader and libraries. An RPATH, unlike a
# RUNPATH, also serves the libraries that those libraries need.
set(CMAKE_SHARED_LINKER_FLAGS_INIT -fuse-ld=lld)
set(CMAKE_MODULE_LINKER_FLAGS_INIT -fuse-ld=lld)
string(JOIN " " CMAKE_EXE_LINKER_FLAGS_INIT -fuse-ld=lld -Wl,--disable-new-dtags
  "\"-Wl,--dynamic-linker=${SEAM_SYSROOT_LIB}/${SEAM_LOADER}\""
  "\"-Wl,-rpath,${SEAM_SYSROOT_LIB}:${SEAM_SYSROOT_LIB}/blas:${SEAM_SYSROOT_LIB}/lapack\"")

set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(ENV{PKG_CONFIG_SYSROOT_DIR} "${CMAKE_SYSROOT}")
set(ENV{PKG_CONFIG_LIBDIR} "${SEAM_SYSROOT_LIB}/pkgconfig")

set(Protobuf_PROTOC_EXECUTABLE "${CMAKE_CURRENT_LIST_DIR}/host-tools/protoc" CACHE FILEPATH "")
set(GRPC_CPP_PLUGIN "${CMAKE_CURRENT_LIST_DIR}/host-tools/grpc_cpp_plugin" CACHE FILEPATH "")

set(SEAM_CPU x86_64)
set(SEAM_LOADER ld-linux-x86-64.so.2)
include("${CMAKE_CURRENT_LIST_DIR}/sysroot.cmake")

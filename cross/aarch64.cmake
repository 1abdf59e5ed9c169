set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(SEAM_CPU aarch64)
set(SEAM_LOADER ld-linux-aarch64.so.1)
include("${CMAKE_CURRENT_LIST_DIR}/sysroot.cmake")

# The RDK X3's Cortex-A53 is the oldest processor that we support.
set(CMAKE_CXX_FLAGS_INIT -march=armv8-a)
set(CMAKE_CROSSCOMPILING_EMULATOR "${SEAM_DEPS}/qemu/qemu-aarch64" -cpu cortex-a53)

# A toolchain file for Debian's cross compiler and its arm64 packages. Those are either installed
# (multiarch), or unpacked in a folder that CMAKE_FIND_ROOT_PATH names, as by scripts/cross-test.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)

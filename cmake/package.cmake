# What `cpack` makes: a Debian package and a tarball.
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_FILE_NAME tracegloss-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The tracegloss authors" CACHE STRING "The Debian package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION
    "It reads the traces of instruction set simulators, RTL simulations and
instrumented programs, and annotates, profiles, compares and replays them.
The package also holds the call recorder, and a C library with its header.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/debian_layout.cmake)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
# objdump disassembles for traces that have no assembly. The last four are for static linking.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS binutils)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libopencsd1, libcapstone4")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "binutils-multiarch, gdb-multiarch, slurm-client, \
libisal-dev, libzstd-dev, liblzma-dev, liblz4-dev, libiberty-dev")

include(CPack)

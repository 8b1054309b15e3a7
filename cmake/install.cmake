# What `cmake --install` puts where. Installed files name each other by relative paths, so the
# prefix can be chosen when installing, and moved afterwards.
include(CMakePackageConfigHelpers)

set(compat_dir ${CMAKE_INSTALL_LIBEXECDIR}/tracegloss/compat)
set(recorder_dir lib/tracegloss)
set(pkgconfig_dir ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tracegloss)

# The way from one installed folder to another, without a slash at its end.
function(path_between result from to)
  cmake_path(ABSOLUTE_PATH from BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
  cmake_path(ABSOLUTE_PATH to BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
  cmake_path(RELATIVE_PATH to BASE_DIRECTORY ${from})
  set(${result} ${to} PARENT_SCOPE)
endfunction()

# The program, and its links.
install(TARGETS tracegloss)
install(PROGRAMS scripts/tracegloss-slurm TYPE BIN)
path_between(compat_to_bin ${compat_dir} ${CMAKE_INSTALL_BINDIR})
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/links_to_install)
foreach(name addr2line annotate.py cyg-resolve.pl dump-trace dump-trace.py extract-samples.pl
        gen_trace.py)
  set(link ${PROJECT_BINARY_DIR}/links_to_install/${name})
  file(CREATE_LINK ${compat_to_bin}/tracegloss ${link} SYMBOLIC)
  install(FILES ${link} DESTINATION ${compat_dir})
endforeach()

# The recorder.
install(TARGETS recorder recorder_static DESTINATION ${recorder_dir})
install(FILES recorder/cygprofile.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/tracegloss)
path_between(bin_to_recorder ${CMAKE_INSTALL_BINDIR} ${recorder_dir})
set_property(SOURCE src/cli/recording.c PROPERTY COMPILE_DEFINITIONS
             RECORDER_FOLDER="${bin_to_recorder}")

# The QEMU plugin.
install(TARGETS plugin DESTINATION ${recorder_dir})
set_property(SOURCE src/cli/run_plugin.c PROPERTY COMPILE_DEFINITIONS
             PLUGIN_FOLDER="${bin_to_recorder}")

# The library.
install(FILES include/tracegloss.h TYPE INCLUDE)
install(TARGETS library_shared library_static EXPORT libraries
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT libraries NAMESPACE tracegloss:: FILE traceglossConfig.cmake
        DESTINATION ${package_dir})
write_basic_package_version_file(traceglossConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/traceglossConfigVersion.cmake DESTINATION ${package_dir})
path_between(pkgconfig_to_include ${pkgconfig_dir} ${CMAKE_INSTALL_INCLUDEDIR})
list(JOIN static_link_flags " " private_libs)
configure_file(cmake/tracegloss.pc.in tracegloss.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tracegloss.pc DESTINATION ${pkgconfig_dir})

# The manual page.
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  set(print_tables ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:tracegloss> __manual)
endif()
add_custom_command(
  OUTPUT tracegloss.1
  COMMAND ${CMAKE_COMMAND} -DINPUT=${PROJECT_SOURCE_DIR}/share/tracegloss.1.in -DOUTPUT=tracegloss.1
          "-DPRINT_TABLES=${print_tables}" -DVERSION=${PROJECT_VERSION} -DCOMPAT_DIR=${compat_dir}
          -DRECORDER_DIR=${recorder_dir} -DDOC_DIR=${CMAKE_INSTALL_DOCDIR}
          -P ${CMAKE_CURRENT_LIST_DIR}/manual.cmake
  DEPENDS tracegloss share/tracegloss.1.in cmake/manual.cmake
  VERBATIM)
add_custom_target(manual ALL DEPENDS tracegloss.1)
install(FILES ${PROJECT_BINARY_DIR}/tracegloss.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

# Completion and documents.
install(FILES share/completion.bash RENAME tracegloss
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES share/completion.zsh RENAME _tracegloss
        DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install(FILES README.md CHANGELOG.md LICENSE share/NOTICE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)
# libiberty's licence must go with the binaries.
install(FILES /usr/share/common-licenses/LGPL-2 TYPE DOC OPTIONAL)

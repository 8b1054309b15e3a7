# The plugin runs inside QEMU, so it needs only the C library, and takes no instrumentation from the
# flags of this build.
add_library(plugin MODULE accesses.c cpus.c images.c maps.c plugin.c spool.c translate.c traps.c)
target_include_directories(plugin PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_compile_options(plugin PRIVATE -fno-sanitize=all)
target_link_options(plugin PRIVATE -fno-sanitize=all)
target_link_libraries(plugin PRIVATE Threads::Threads)
set_target_properties(plugin PROPERTIES OUTPUT_NAME tracegloss-qemu
                                        C_VISIBILITY_PRESET hidden
                                        INTERPROCEDURAL_OPTIMIZATION OFF
                                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# 'tracegloss run' empties the spool from outside.
add_library(plugin_spool STATIC maps.c spool.c)
target_include_directories(plugin_spool PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(tracegloss PRIVATE plugin_spool)
add_dependencies(tracegloss plugin)

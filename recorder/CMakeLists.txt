# The recorder runs inside other people's programs, so it needs only the C library, and takes no
# instrumentation or link-time code from the flags of this build.
add_library(recorder_objects OBJECT clock.c control.c dlclose.c fatal.c hooks.c image_table.c
                                    images.c lines.c log.c spool.c stacks.c)
add_library(recorder_shared_objects OBJECT makecontext.c)
foreach(objects recorder_objects recorder_shared_objects)
  set_target_properties(${objects} PROPERTIES POSITION_INDEPENDENT_CODE ON
                                              C_VISIBILITY_PRESET hidden
                                              INTERPROCEDURAL_OPTIMIZATION OFF)
  target_compile_options(${objects} PRIVATE -fno-sanitize=all -ftls-model=initial-exec)
endforeach()

add_library(recorder SHARED $<TARGET_OBJECTS:recorder_objects>
                            $<TARGET_OBJECTS:recorder_shared_objects>)
add_library(recorder_static STATIC $<TARGET_OBJECTS:recorder_objects>)
# Lazy binding would enter the dynamic linker from signal handlers.
target_link_options(recorder PRIVATE -fno-sanitize=all LINKER:-z,now,-z,nodelete)
target_link_libraries(recorder PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(recorder recorder_static PROPERTIES
                      OUTPUT_NAME tracegloss-recorder
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                      ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# 'tracegloss record' empties the spool from outside.
add_library(recorder_spool STATIC clock.c image_table.c lines.c spool.c)
target_include_directories(tracegloss PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tracegloss PRIVATE recorder_spool)
add_dependencies(tracegloss recorder recorder_static)

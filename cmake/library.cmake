# libtracegloss, shared and static. Nothing is compiled for it: the linker takes from `core` what
# the public calls reach, and joins that into one object in which only they are global. So the
# static library, too, keeps our internal names out of other people's programs.
set(exports ${PROJECT_SOURCE_DIR}/src/library/exports.map)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${exports})
file(READ ${exports} exports_text)
string(REGEX MATCHALL "tracegloss_[a-z_]+" public_calls "${exports_text}")
list(TRANSFORM public_calls PREPEND -Wl,--undefined= OUTPUT_VARIABLE roots)

# Of the user's flags, those that say how to read the objects. Even with -flto, objcopy needs code.
separate_arguments(join_flags UNIX_COMMAND "${CMAKE_C_FLAGS}")
list(FILTER join_flags INCLUDE REGEX "^-(flto|fuse-ld|m32)")
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  list(APPEND join_flags -flinker-output=nolto-rel)
endif()

set(joined ${PROJECT_BINARY_DIR}/libtracegloss.o)
add_custom_command(
  OUTPUT ${joined}
  COMMAND ${CMAKE_C_COMPILER} -r -nostdlib ${join_flags} ${roots} -o ${joined} $<TARGET_FILE:core>
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=tracegloss_* ${joined}
  DEPENDS core ${exports}
  VERBATIM)
add_custom_target(library_object DEPENDS ${joined})

foreach(kind shared static)
  string(TOUPPER ${kind} type)
  add_library(library_${kind} ${type} ${joined})
  add_dependencies(library_${kind} library_object)
  set_target_properties(library_${kind} PROPERTIES
                        OUTPUT_NAME tracegloss EXPORT_NAME ${kind} LINKER_LANGUAGE C)
endforeach()

set_target_properties(library_shared PROPERTIES VERSION ${PROJECT_VERSION}
                                                SOVERSION ${PROJECT_VERSION_MAJOR})
target_link_options(library_shared PRIVATE LINKER:--version-script=${exports})
target_link_libraries(library_shared PRIVATE ${system_libraries})

# By name, since the user's machine may keep them elsewhere.
list(TRANSFORM linked_library_names PREPEND -l OUTPUT_VARIABLE static_link_flags)
list(APPEND static_link_flags -pthread)
target_link_libraries(library_static INTERFACE ${static_link_flags})

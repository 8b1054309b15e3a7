# Finds the libraries. `system_libraries` lists those to link, and `linked_library_names` the same
# by name. -DNAME_LIBRARY and -DNAME_INCLUDE_DIR choose a copy.
find_package(Threads REQUIRED)
set(system_libraries Threads::Threads ${CMAKE_DL_LIBS})
set(linked_library_names)

macro(use_library name prefix)
  include_directories(SYSTEM ${${prefix}_INCLUDE_DIR})
  set(system_libraries ${system_libraries} ${${prefix}_LIBRARY} PARENT_SCOPE)
  set(linked_library_names ${linked_library_names} ${name} PARENT_SCOPE)
endmacro()

function(require_library name header)
  string(TOUPPER ${name} prefix)
  find_library(${prefix}_LIBRARY ${name} REQUIRED)
  find_path(${prefix}_INCLUDE_DIR ${header} REQUIRED)
  use_library(${name} ${prefix})
endfunction()

# Without the library, this says what `consequence` that has, and defines WITHOUT_NAME for the code.
# With NOT_LINKED only the header is needed, for a library that is loaded when it is first used.
function(optional_library name header consequence)
  string(TOUPPER ${name} prefix)
  find_library(${prefix}_LIBRARY ${name})
  find_path(${prefix}_INCLUDE_DIR ${header})
  if(${prefix}_INCLUDE_DIR AND NOT_LINKED IN_LIST ARGN)
    include_directories(SYSTEM ${${prefix}_INCLUDE_DIR})
  elseif(${prefix}_INCLUDE_DIR AND ${prefix}_LIBRARY)
    use_library(${name} ${prefix})
  else()
    message(NOTICE "lib${name} or its ${header} was not found: ${consequence}")
    add_compile_definitions(WITHOUT_${prefix})
  endif()
endfunction()

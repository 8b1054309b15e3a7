cmake_minimum_required(VERSION 3.18)
project(tracegloss VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Turns an execution trace into answers about source code")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Kind of build" FORCE)
endif()

option(TRACEGLOSS_TESTS "Build the tests (needs cmocka and Python)" OFF)
option(TRACEGLOSS_FUZZERS "Build the libFuzzer targets (needs clang)" OFF)
option(TRACEGLOSS_WERROR "Treat warnings as errors" OFF)
set(TRACEGLOSS_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -Wno-missing-field-initializers $<$<BOOL:${TRACEGLOSS_WERROR}>:-Werror>)
# Pairs of fields that were just stored one by one would be loaded as a vector, which stalls.
add_compile_options($<$<C_COMPILER_ID:GNU>:-fno-tree-slp-vectorize>)

find_package(Threads REQUIRED)
find_library(ISAL_LIBRARY isal REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
find_library(LZMA_LIBRARY lzma REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED)

# Everything but main, so that tests and fuzzers link what the program does.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER core_sources EXCLUDE REGEX "/src/(cli|library)/[^/]*$")
add_library(core STATIC ${core_sources})
# These objects also go into the shared library. Hidden, they call each other as directly as ever.
set_target_properties(core PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_include_directories(core PUBLIC src)
target_link_libraries(core PUBLIC Threads::Threads ${ISAL_LIBRARY} ${ZSTD_LIBRARY} ${LZMA_LIBRARY}
                                  ${IBERTY_LIBRARY})
if(TRACEGLOSS_SANITIZE)
  target_compile_options(core PUBLIC -fsanitize=${TRACEGLOSS_SANITIZE} -fno-sanitize-recover=all)
  target_link_options(core PUBLIC -fsanitize=${TRACEGLOSS_SANITIZE})
endif()

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(tracegloss ${cli_sources})
target_compile_definitions(tracegloss PRIVATE TRACEGLOSS_VERSION="${PROJECT_VERSION}")
target_link_libraries(tracegloss PRIVATE core)

include(web/pages.cmake)

add_subdirectory(recorder)

install(TARGETS tracegloss)

if(TRACEGLOSS_TESTS OR TRACEGLOSS_FUZZERS)
  enable_testing()
  add_subdirectory(tests)
endif()

cmake_minimum_required(VERSION 3.20)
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

include(GNUInstallDirs)

include(cmake/dependencies.cmake)
require_library(isal isa-l/igzip_lib.h)
require_library(zstd zstd.h)
require_library(lzma lzma.h)
optional_library(iberty libiberty/demangle.h "C++ and Rust names will stay mangled")
optional_library(lz4 lz4.h "most FST files will not be read")
optional_library(capstone capstone/capstone.h "faults --registers will refuse x86" NOT_LINKED)
optional_library(opencsd opencsd/c_api/opencsd_c_api.h "ETM traces will be refused" NOT_LINKED)

# Everything but the command line, so that tests and fuzzers link what the program does.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER core_sources EXCLUDE REGEX "/src/cli/[^/]*$")
add_library(core STATIC ${core_sources})
# These objects also go into the shared library. Hidden, they call each other as directly as ever.
set_target_properties(core PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_include_directories(core PUBLIC src include)
target_link_libraries(core PUBLIC ${system_libraries})
if(TRACEGLOSS_SANITIZE)
  target_compile_options(core PUBLIC -fsanitize=${TRACEGLOSS_SANITIZE} -fno-sanitize-recover=all)
  target_link_options(core PUBLIC -fsanitize=${TRACEGLOSS_SANITIZE})
  if(TRACEGLOSS_SANITIZE MATCHES address)
    set_property(SOURCE src/formats/coresight/opencsd.c PROPERTY COMPILE_DEFINITIONS WITH_ASAN)
    # OpenCSD throws exceptions, and ASan looks for the function that does so only at start-up.
    target_link_libraries(core PUBLIC -Wl,--push-state,--no-as-needed,-lstdc++,--pop-state)
  endif()
endif()

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(tracegloss ${cli_sources})
target_compile_definitions(tracegloss PRIVATE TRACEGLOSS_VERSION="${PROJECT_VERSION}")
target_link_libraries(tracegloss PRIVATE core)

include(web/pages.cmake)
add_subdirectory(recorder)
add_subdirectory(plugin)
include(cmake/library.cmake)
include(cmake/install.cmake)
include(cmake/package.cmake)

if(TRACEGLOSS_TESTS OR TRACEGLOSS_FUZZERS)
  enable_testing()
  add_subdirectory(tests)
endif()

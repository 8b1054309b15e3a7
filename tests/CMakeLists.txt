if(TRACEGLOSS_TESTS)
  find_library(CMOCKA_LIBRARY cmocka REQUIRED)
  find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

  file(GLOB unit_tests CONFIGURE_DEPENDS unit/*.c)
  foreach(source ${unit_tests})
    get_filename_component(name ${source} NAME_WE)
    add_executable(unit_${name} ${source})
    target_link_libraries(unit_${name} PRIVATE core ${CMOCKA_LIBRARY})
    add_test(NAME unit_${name} COMMAND unit_${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  endforeach()

  # Only for clang-tidy's compile commands: test_install builds these against an installed copy.
  file(GLOB examples ${PROJECT_SOURCE_DIR}/examples/library/*.c)
  add_library(examples OBJECT EXCLUDE_FROM_ALL ${examples})
  target_include_directories(examples PRIVATE ${PROJECT_SOURCE_DIR}/include)

  file(GLOB scenario_tests CONFIGURE_DEPENDS scenario/test_*.py)
  foreach(source ${scenario_tests})
    get_filename_component(name ${source} NAME_WE)
    add_test(NAME ${name} COMMAND Python3::Interpreter -B run.py ${name}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/scenario)
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600 ENVIRONMENT
        "TRACEGLOSS=$<TARGET_FILE:tracegloss>;TRACEGLOSS_SANITIZE=${TRACEGLOSS_SANITIZE}")
  endforeach()
endif()

if(TRACEGLOSS_FUZZERS)
  set(empty_input ${CMAKE_CURRENT_BINARY_DIR}/empty)
  file(TOUCH ${empty_input})
  file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/*.c)
  foreach(source ${fuzzers})
    get_filename_component(name ${source} NAME_WE)
    add_executable(fuzz_${name} ${source})
    target_link_libraries(fuzz_${name} PRIVATE core -fsanitize=fuzzer)
    # Given files, libFuzzer runs each once. An empty one shows that a target without findings starts.
    file(GLOB findings CONFIGURE_DEPENDS fuzz/findings/${name}/*)
    add_test(NAME fuzz_${name} COMMAND fuzz_${name} -close_fd_mask=1 ${empty_input} ${findings}
             WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  endforeach()
endif()

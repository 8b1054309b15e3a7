# A project of its own, which uses the installed library.
cmake_minimum_required(VERSION 3.20)
project(tracegloss_examples LANGUAGES C)

find_package(tracegloss 0.1 REQUIRED)

add_executable(where where.c)
target_link_libraries(where PRIVATE tracegloss::shared)

add_executable(stores stores.c)
target_link_libraries(stores PRIVATE tracegloss::static)

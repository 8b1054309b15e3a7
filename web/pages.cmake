# Compiles the report's two pages, and the flame graph's script and style, into the program.
file(GLOB web_sources CONFIGURE_DEPENDS web/page.* web/common/*.js web/trace/*.js web/jit/*.js
     web/flame_graph/*)
add_custom_command(
  OUTPUT web_pages.c
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=web_pages.c -P ${CMAKE_CURRENT_LIST_DIR}/embed.cmake
  DEPENDS ${web_sources} ${CMAKE_CURRENT_LIST_DIR}/embed.cmake
  VERBATIM)
target_sources(core PRIVATE ${PROJECT_BINARY_DIR}/web_pages.c)

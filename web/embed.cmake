# A script: writes each page, and the parts of the SVG flame graph, to OUTPUT as C strings.
#
# A page's modules are joined into one, without their imports and with main.js last. So names at the
# top level must differ between them, and only main.js may use another module while it loads.
cmake_minimum_required(VERSION 3.18)
set(web ${CMAKE_CURRENT_LIST_DIR})
file(READ ${web}/page.html template)
file(READ ${web}/page.css style)

set(code "#include \"views/export/flame_graph_page.h\"\n#include \"views/report/page.h\"\n")
function(embed name text)
  string(HEX "${text}" digits)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${digits}")
  set(code "${code}const char ${name}[] = \"${escaped}\";\n" PARENT_SCOPE)
endfunction()

foreach(page trace jit)
  file(GLOB modules ${web}/common/*.js ${web}/${page}/*.js)
  list(REMOVE_ITEM modules ${web}/${page}/main.js)
  set(script "")
  foreach(module ${modules} ${web}/${page}/main.js)
    file(READ ${module} text)
    string(REGEX REPLACE "\nimport [^;]*;" "" text "\n${text}")
    string(APPEND script "${text}")
  endforeach()
  string(REPLACE "/* style */" "${style}" html "${template}")
  string(REPLACE "/* script */" "${script}" html "${html}")
  embed(web_${page}_page "${html}")
endforeach()

file(READ ${web}/flame_graph/style.css text)
embed(flame_graph_css "${text}")
file(READ ${web}/flame_graph/main.js text)
embed(flame_graph_js "${text}")
file(WRITE ${OUTPUT} "${code}")

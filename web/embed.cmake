# A script: writes each page to OUTPUT as a C string.
#
# A page's modules are joined into one, without their imports and with main.js last. So names at the
# top level must differ between them, and only main.js may use another module while it loads.
cmake_minimum_required(VERSION 3.18)
set(web ${CMAKE_CURRENT_LIST_DIR})
file(READ ${web}/page.html template)
file(READ ${web}/page.css style)

set(code "#include \"views/report/page.h\"\n")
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
  string(HEX "${html}" digits)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${digits}")
  string(APPEND code "const char web_${page}_page[] = \"${escaped}\";\n")
endforeach()
file(WRITE ${OUTPUT} "${code}")

// What an SVG flame graph holds beside its frames: the files of web/flame_graph/.
#pragma once

extern const char flame_graph_css[], flame_graph_js[];

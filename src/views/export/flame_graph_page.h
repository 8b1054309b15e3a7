// What an SVG flame graph holds beside its frames. Without the script it is still a picture.
#pragma once

extern const char flame_graph_css[], flame_graph_js[];

// Folded stacks, and the flame graph as SVG.
#include "analysis/profile/flame.h"
#include "base/escape.h"
#include "views/export/export.h"
#include "views/export/flame_graph_page.h"
#include "views/profile/figures.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    // In pixels.
    PAGE_WIDTH = 1200,
    MARGIN = 12,
    HEADER_HEIGHT = 44,
    ROW_HEIGHT = 19,
    FOOTER_HEIGHT = 32,
    // As fractions of the whole width.
    NARROWEST_FRAME = 50000,
    NARROWEST_LABEL = 50,
};

// The figures of one flame node, in the chosen unit.
struct weight {
    uint64_t self, total;
    uint64_t start;  // in the picture, from its left edge
    uint64_t cursor; // where its next callee, or its next line of text, begins
};

struct graph {
    struct row_index index;
    struct flame flame;
    struct weight *weights;
    enum metric unit;
    unsigned content;
    uint64_t total;
};

// What lies below the wanted depth counts in the deepest frame that is left.
static bool graph_build(struct graph *graph, const struct profile *profile,
                        const struct export_options *options, struct error *error)
{
    enum grouping grouping = options->shows_inlined ? GROUP_BY_INLINED : GROUP_BY_FUNCTION;
    *graph = (struct graph){{profile, 1U << grouping, .error = error},
                            .unit = options->unit,
                            .content = profile->content};
    if (!metric_choose(&graph->unit, profile->content, error) ||
        !flame_build(&graph->flame, &graph->index))
        return false;
    if (!(graph->weights = calloc(graph->flame.nodes.count + 1, sizeof *graph->weights)))
        return error_no_memory(error);
    for (size_t i = graph->flame.nodes.count; i-- > 0;) {
        const struct flame_node *node = &graph->flame.nodes.items[i];
        struct weight *weight = &graph->weights[i];
        weight->self += metric_figure(graph->unit, node->self, node->calls);
        if (options->depth && node->depth >= options->depth) {
            graph->weights[node->parent].self += weight->self;
            weight->self = 0;
        }
        weight->total += weight->self;
        *(node->depth ? &graph->weights[node->parent].total : &graph->total) += weight->total;
    }
    return true;
}

static void graph_free(struct graph *graph)
{
    flame_free(&graph->flame);
    row_index_free(&graph->index);
    free(graph->weights);
}

static bool write_folded(struct graph *graph, struct output *output, struct error *error)
{
    const struct flame_node *nodes = graph->flame.nodes.items;
    uint64_t frames = 0;
    for (size_t i = 0; i < graph->flame.nodes.count; i++)
        frames += graph->weights[i].self ? nodes[i].depth + 1 : 0;
    if (frames > EXPORT_MAX_FRAMES)
        return error_set(
            error, "the stacks have %" PRIu64 " frames in all; limit them with --depth", frames);
    struct buffer stack = {0};
    bool done = true;
    for (size_t i = 0; done && i < graph->flame.nodes.count; i++) {
        stack.length = nodes[i].depth ? graph->weights[nodes[i].parent].cursor : 0;
        buffer_add(&stack, nodes[i].depth ? ";" : "");
        escape_name(&stack, nodes[i].name, ";");
        graph->weights[i].cursor = stack.length;
        if (graph->weights[i].self == 0)
            continue;
        buffer_add_text(&output->buffer, buffer_text(&stack));
        buffer_add_char(&output->buffer, ' ');
        buffer_add_decimal(&output->buffer, graph->weights[i].self);
        buffer_add_char(&output->buffer, '\n');
        done = stack.failed ? error_no_memory(error) : output_drain(output, error);
    }
    buffer_free(&stack);
    return done;
}

bool export_folded(const struct profile *profile, const struct export_options *options,
                   struct output *output, struct error *error)
{
    struct graph graph;
    bool done = graph_build(&graph, profile, options, error) && write_folded(&graph, output, error);
    graph_free(&graph);
    return done;
}

static bool is_drawn(const struct graph *graph, size_t node)
{
    return graph->weights[node].total > graph->total / NARROWEST_FRAME;
}

static void add_amount(struct buffer *buffer, const struct graph *graph, uint64_t amount)
{
    if (graph->unit == METRIC_TIME) {
        figures_add_time(buffer, amount, graph->content);
        buffer_add(buffer, graph->content & CONTENT_CALLS ? "" : " units of time");
    } else {
        buffer_printf(buffer, "%" PRIu64 " %s", amount, metric_name(graph->unit, graph->content));
        buffer->length -= amount == 1 && !buffer->failed; // the plural's "s"
    }
}

// A name has the same colour everywhere: warm, or cool if it was inlined.
static void add_color(struct buffer *buffer, const struct flame_node *node)
{
    uint32_t hash = 0;
    for (const char *c = node->name; *c; c++)
        hash = (hash + (uint8_t)*c) * 0x9e3779b1;
    unsigned hue = (hash >> 24) % 40, light = (hash >> 16) % 24;
    if (node->function)
        buffer_printf(buffer, "#%02x%02x%02x", 255 - light / 2, 140 + 2 * hue, 88 + light);
    else
        buffer_printf(buffer, "#%02x%02x%02x", 140 + light, 190 + hue, 232);
}

static const char *label_of(struct graph *graph, const struct flame_node *node)
{
    return node->row != NO_ROW ? row_index_label(&graph->index, node->row) : node->name;
}

// Each frame is an <svg> of its own, which clips its label.
static void add_frame(struct buffer *buffer, struct graph *graph, const struct flame_node *node,
                      size_t row, uint64_t start, uint64_t amount)
{
    double whole = graph->total ? (double)graph->total : 1;
    bool is_code = node->row != NO_ROW;
    const char *label = label_of(graph, node);
    buffer_printf(buffer,
                  "<svg x=\"%.4f%%\" y=\"%zu\" width=\"%.4f%%\" height=\"%d\" data-start=\"%" PRIu64
                  "\" data-amount=\"%" PRIu64 "\"%s><title>",
                  100 * (double)start / whole, row * ROW_HEIGHT, 100 * (double)amount / whole,
                  ROW_HEIGHT - 1, start, amount,
                  amount < graph->total / NARROWEST_LABEL ? " class=\"narrow\"" : "");
    escape_xml(buffer, label);
    buffer_add(buffer, node->function || !is_code ? " (" : " (inlined, ");
    add_amount(buffer, graph, amount);
    buffer_add(buffer, ", ");
    buffer_add_percent(buffer, amount, graph->total);
    buffer_add(buffer, ")</title><rect width=\"100%\" height=\"100%\" rx=\"2\" fill=\"");
    if (!is_code)
        buffer_add(buffer, "#d8d4cc");
    else
        add_color(buffer, node);
    buffer_add(buffer, "\"/><text x=\"4\" y=\"13\">");
    escape_xml(buffer, label);
    buffer_add(buffer, "</text></svg>\n");
}

static void add_header(struct buffer *buffer, const struct graph *graph, const char *title,
                       size_t height)
{
    buffer_printf(buffer,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\">\n"
                  "<style>\n%s</style>\n"
                  "<rect id=\"page\" width=\"100%%\" height=\"100%%\"/>\n"
                  "<text id=\"heading\" x=\"%d\" y=\"27\">",
                  PAGE_WIDTH, height, flame_graph_css, MARGIN);
    escape_xml(buffer, title);
    buffer_add(buffer, "<tspan dx=\"12\">");
    add_amount(buffer, graph, graph->total);
    buffer_printf(buffer,
                  "</tspan></text>\n<svg id=\"frames\" x=\"1%%\" y=\"%d\" width=\"98%%\">\n",
                  HEADER_HEIGHT);
}

// The frames that are too thin to draw count in a search too. Each is the number of its name, how
// far it starts after the one before, and its amount.
static bool add_thin_frames(struct graph *graph, struct output *output, struct error *error)
{
    struct buffer *buffer = &output->buffer;
    struct names labels = {0};
    bool done = true;
    uint64_t before = 0;
    buffer_add(buffer, "<metadata id=\"thin\">");
    for (size_t i = 0, number; done && i < graph->flame.nodes.count; i++) {
        const struct weight *weight = &graph->weights[i];
        if (is_drawn(graph, i) || weight->total == 0)
            continue;
        const char *label = label_of(graph, &graph->flame.nodes.items[i]);
        if (!(done = names_add(&labels, text_of(label), &number) || error_no_memory(error)))
            break;
        buffer_printf(buffer, "%zu %" PRIu64 " %" PRIu64 " ", number, weight->start - before,
                      weight->total);
        before = weight->start;
        done = output_drain(output, error);
    }
    for (size_t i = 0; i < labels.list.count; i++) {
        buffer_add(buffer, "<desc>");
        escape_xml(buffer, labels.list.items[i].start);
        buffer_add(buffer, "</desc>");
    }
    buffer_add(buffer, "</metadata>\n");
    names_free(&labels);
    return done;
}

static bool write_svg(struct graph *graph, const char *title, struct output *output,
                      struct error *error)
{
    const struct flame_node *nodes = graph->flame.nodes.items;
    size_t rows = 1;
    for (size_t i = 0; i < graph->flame.nodes.count; i++) {
        if (is_drawn(graph, i) && nodes[i].depth + 2 > rows)
            rows = nodes[i].depth + 2;
    }
    struct buffer *buffer = &output->buffer;
    add_header(buffer, graph, title, HEADER_HEIGHT + rows * ROW_HEIGHT + FOOTER_HEIGHT);
    add_frame(buffer, graph, &(struct flame_node){"all", NO_ROW}, 0, 0, graph->total);
    uint64_t next_root = 0;
    for (size_t i = 0; i < graph->flame.nodes.count; i++) {
        struct weight *weight = &graph->weights[i];
        uint64_t *cursor = nodes[i].depth ? &graph->weights[nodes[i].parent].cursor : &next_root;
        weight->start = weight->cursor = *cursor;
        *cursor += weight->total;
        if (is_drawn(graph, i))
            add_frame(buffer, graph, &nodes[i], nodes[i].depth + 1, weight->start, weight->total);
        if (!output_drain(output, error))
            return false;
    }
    buffer_add(buffer, "</svg>\n");
    if (!add_thin_frames(graph, output, error))
        return false;
    buffer_printf(buffer,
                  "<text id=\"status\" x=\"%d\" y=\"100%%\" dy=\"-12\"/>\n"
                  "<script><![CDATA[\n%s]]></script>\n</svg>\n",
                  MARGIN, flame_graph_js);
    return true;
}

bool export_svg(const struct profile *profile, const struct export_options *options,
                struct output *output, struct error *error)
{
    struct graph graph;
    bool done = graph_build(&graph, profile, options, error) &&
                write_svg(&graph, options->title, output, error);
    graph_free(&graph);
    return done;
}

// Reads the bytes as a JIT log, and shows it in every view.
#include "fuzz.h"
#include "jit/query.h"
#include "views/jit/python.h"
#include "views/jit/view.h"

static void show_all(struct jit_view view, enum jit_show last)
{
    struct error error;
    for (view.show = JIT_SHOW_SUMMARY; view.show <= last; view.show++) {
        require(jit_show_json(&view, &error));
        if (view.show == JIT_SHOW_SUMMARY)
            require(jit_show_summary(&view, &error));
        else if (view.show == JIT_SHOW_GUARDS || view.show == JIT_SHOW_COSTS)
            require(jit_show_ranking(&view, &error));
        else
            require(jit_show_listing(&view, &error));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const queries[] = {"", "bridges", "op('call') | !func('f')"};
    static struct jit_query query;
    struct error error;
    struct input *input = input_open_memory("log", (struct text){(const char *)data, size}, &error);
    struct sources *sources = sources_create(&(struct sources_options){0}, &error);
    struct output output;
    require(input && sources && output_open(&output, "/dev/null", &error));

    struct jit_log log = {0};
    enum jit_detail detail = size % 5 < 2 ? JIT_COMPILED_OPS : JIT_ALL_TEXT;
    jit_is_log(input);
    jit_log_read(&log, input, &(struct jit_options){.detail = detail}, &error);
    // A fuzzer's file names are not to be opened; a spoiled one never is.
    for (size_t i = 0; i < log.positions.count; i++) {
        struct jit_position *position = log.positions.items[i];
        position->file.spoiled |= !text_is(position->file.text, "prog.py");
    }
    require(jit_repair_from_source(&log, sources, &error));
    require(jit_query_parse(&query, text_of(queries[size % COUNT_OF(queries)]), &error));
    bool *selected = jit_query_select(&query, &log, &error);
    require(selected);
    show_all(
        (struct jit_view){&log, selected, sources, &output, .stage = size % (JIT_STAGE_KINDS + 1)},
        detail == JIT_ALL_TEXT ? JIT_SHOW_OPS : JIT_SHOW_COSTS);

    free(selected);
    jit_log_free(&log);
    output_close(&output);
    sources_free(sources);
    input_close(input);
    return 0;
}

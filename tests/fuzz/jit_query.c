// Parses the bytes as a query. One that parses must select the opposite of its negation.
#include "base/buffer.h"
#include "fuzz.h"
#include "jit/query.h"

// A loop and a bridge, neither with any op.
static struct jit_trace loop = {.logged_as_loop = true}, bridge = {.index = 1};
static struct jit_trace *traces[] = {&loop, &bridge};
static const struct jit_log two_traces = {.traces = {traces, COUNT_OF(traces)}};

// NULL if the text is no query, or is empty.
static bool *select_by(struct text text)
{
    static struct jit_query query;
    struct error error;
    bool is_query = jit_query_parse(&query, text, &error) && query.count > 0;
    return is_query ? jit_query_select(&query, &two_traces, &error) : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text text = {(const char *)data, size};
    struct buffer negation = {0};
    buffer_add(&negation, "!(");
    buffer_add_text(&negation, text);
    buffer_add(&negation, ")");
    bool *selected = select_by(text), *others = select_by(buffer_text(&negation));
    for (size_t i = 0; selected && others && i < COUNT_OF(traces); i++) {
        if (selected[i] == others[i])
            abort();
    }
    free(selected);
    free(others);
    buffer_free(&negation);
    return 0;
}

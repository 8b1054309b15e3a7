// The DMA metrics of gen_trace.py. The core's trace has the size of each transfer. The engine's log
// has a Python dictionary on each line, which tells when a burst is requested and answered.
#include "base/reals.h"
#include "compat/gen_trace_py.h"
#include "trace/trace.h"

#include <inttypes.h>
#include <stdlib.h>

struct transfer {
    uint64_t start, end, bytes;
    uint64_t bursts; // 0 until the last has been requested
};

struct matching {
    const struct dma_transfers *started;
    const char *path;
    ARRAY(struct transfer) transfers;
    size_t finished;
    uint64_t line_number;
    uint64_t requested_bytes, requested_bursts, answered_bursts; // of the transfers under way
};

bool dma_transfers_note(struct dma_transfers *transfers, const struct dasm_record *record)
{
    enum {
        TWO_DIMENSIONS = 2
    };
    uint64_t operand = record->core.a;
    if (text_starts_with(record->assembly, "dmrep "))
        transfers->repeats = operand;
    if (!text_starts_with(record->assembly, "dmcpy"))
        return true;
    return array_push(&transfers->sizes,
                      operand * (record->core.rs2 & TWO_DIMENSIONS ? transfers->repeats : 1));
}

// The value of the first such key, in a text that starts at the name of an inner dictionary.
static bool find_value(const char *group, struct text line, const char *key, uint64_t *value)
{
    const char *found = group ? text_find(text_between(group, text_end(line)), key) : NULL;
    if (!found)
        return false;
    struct text rest = text_trim(text_between(found + strlen(key), text_end(line)));
    return text_take(&rest, ":") && (rest = text_trim(rest), text_take_number(&rest, value)) &&
           rest.length > 0;
}

static bool request(struct matching *matching, uint64_t time, uint64_t bytes, struct error *error)
{
    if (matching->requested_bursts == 0) {
        size_t number = matching->transfers.count;
        if (number == matching->started->sizes.count)
            return error_set(error, "%s:%" PRIu64 ": the trace does not start this transfer",
                             matching->path, matching->line_number);
        struct transfer transfer = {.start = time, .bytes = matching->started->sizes.items[number]};
        if (!array_push(&matching->transfers, transfer))
            return error_no_memory(error);
    }
    struct transfer *latest = &matching->transfers.items[matching->transfers.count - 1];
    matching->requested_bursts++;
    matching->requested_bytes += bytes;
    if (matching->requested_bytes == latest->bytes) {
        latest->bursts = matching->requested_bursts;
        matching->requested_bytes = matching->requested_bursts = 0;
    }
    return true;
}

static void answer(struct matching *matching, uint64_t time)
{
    if (matching->finished == matching->transfers.count)
        return;
    struct transfer *oldest = &matching->transfers.items[matching->finished];
    if (++matching->answered_bursts == oldest->bursts) {
        oldest->end = time;
        matching->finished++;
        matching->answered_bursts = 0;
    }
}

static bool match_block(void *context, struct batch *batch, struct error *error)
{
    static const char *const keys[] = {"'req_valid'", "'req_ready'", "'req_length'", "'rsp_valid'",
                                       "'rsp_ready'"};
    struct matching *matching = context;
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        struct text line = line_index_get(&batch->lines, i);
        const char *backend = text_find(line, "'backend'");
        uint64_t time = 0, values[COUNT_OF(keys)] = {0};
        bool is_whole = find_value(text_find(line, "'meta'"), line, "'time'", &time);
        for (size_t key = 0; key < COUNT_OF(keys); key++)
            is_whole = is_whole && find_value(backend, line, keys[key], &values[key]);
        matching->line_number++;
        if (!is_whole && (batch_line_is_cut(batch, line) || text_trim(line).length == 0))
            continue;
        if (!is_whole)
            return error_set(error, "%s:%" PRIu64 ": this is not a line of a DMA log",
                             matching->path, matching->line_number);
        if (values[0] && values[1] && !request(matching, time, values[2], error))
            return false;
        if (values[3] && values[4])
            answer(matching, time);
    }
    return true;
}

static void add_bandwidth(struct buffer *out, uint64_t bytes, uint64_t cycles)
{
    char room[REALS_ROOM];
    buffer_add_text(out,
                    text_between(room, reals_put_shortest(room, (double)bytes / (double)cycles)));
}

static void add_transfers(struct buffer *out, const struct transfer *transfers, size_t count)
{
    uint64_t bytes = 0, busy_cycles = 0, previous_end = 0;
    for (size_t i = 0; i < count; i++) {
        const struct transfer *each = &transfers[i];
        bytes += each->bytes;
        busy_cycles += each->end - (each->start > previous_end ? each->start : previous_end);
        previous_end = each->end;
    }
    buffer_add(out, "{\n");
    if (busy_cycles > 0) {
        buffer_add(out, "    \"aggregate_bw\": ");
        add_bandwidth(out, bytes, busy_cycles);
        buffer_add(out, ",\n");
    }
    buffer_add(out, "    \"transfers\": [");
    for (size_t i = 0; i < count; i++) {
        static const char *const keys[] = {"tstart", "bytes", "bursts", "tend", "cycles"};
        const struct transfer *each = &transfers[i];
        uint64_t cycles = each->end - each->start;
        uint64_t values[] = {each->start, each->bytes, each->bursts, each->end, cycles};
        buffer_add(out, i > 0 ? ",\n        {" : "\n        {");
        for (size_t key = 0; key < COUNT_OF(keys); key++)
            buffer_printf(out, "%s\n            \"%s\": %" PRIu64, key > 0 ? "," : "", keys[key],
                          values[key]);
        if (each->bytes > 0 && cycles > 0) {
            buffer_add(out, ",\n            \"bw\": ");
            add_bandwidth(out, each->bytes, cycles);
        }
        buffer_add(out, "\n        }");
    }
    buffer_add(out, count > 0 ? "\n    ]\n}" : "]\n}");
}

bool dma_transfers_add_json(const struct dma_transfers *transfers, const char *log_path,
                            struct buffer *out, struct error *error)
{
    static const struct format lines = {.name = "text"};
    struct trace_options options = {.format = &lines, .may_be_empty = true};
    struct matching matching = {transfers, log_path};
    struct trace *log = trace_open(input_open(log_path, error), &options, error);
    bool done =
        log &&
        trace_read(log, &(struct view){.context = &matching, .consume = match_block}, error) &&
        trace_finish(log, error);
    if (done)
        add_transfers(out, matching.transfers.items,
                      matching.transfers.items ? matching.finished : 0);
    trace_close(log);
    free(matching.transfers.items);
    return done;
}

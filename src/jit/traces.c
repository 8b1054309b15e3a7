// The records that open traces and link them.
#include "jit/reader.h"

static bool open_trace(struct jit_reader *reader, uint64_t id, bool is_loop, struct text driver)
{
    struct jit_log *log = reader->log;
    struct jit_trace *trace = arena_allocate(&log->storage, sizeof *trace);
    if (!trace || !jit_keep(reader, &driver) || !array_push(&log->traces, trace))
        return error_no_memory(reader->error);
    *trace = (struct jit_trace){
        .index = log->traces.count - 1,
        .id = id,
        .kind = JIT_UNCOMPILED,
        .logged_as_loop = is_loop,
        .driver = driver,
    };
    reader->trace = trace;
    reader->stage = NULL;
    return map_put_pointer(&log->traces_by_id, id, trace) || error_no_memory(reader->error);
}

bool jit_read_trace_start(struct jit_reader *reader)
{
    uint64_t id = jit_take_word(reader);
    struct text type = jit_take_string(reader);
    jit_take_word(reader); // a bridge's guard, which the stitch repeats
    struct text driver = reader->layout.version >= 2 ? jit_take_string(reader) : text_of("");
    if (reader->cursor.failed)
        return true;
    if (reader->after_header) {
        // Ids count up from 1 in each process, also while logging is off.
        uint64_t previous = reader->trace ? reader->trace->id : 0;
        if (id <= previous) {
            reader->counters.process_start = reader->counters.list.count;
            previous = 0;
        }
        reader->log->has_gaps |= id > previous + 1;
        reader->after_header = false;
    }
    return open_trace(reader, id, text_is(type, "loop"), driver);
}

bool jit_read_stage(struct jit_reader *reader, enum jit_stage_kind kind)
{
    uint64_t id = jit_take_word(reader);
    if (reader->cursor.failed)
        return true;
    // A piece of a segmented loop is not announced, and repeats the id before it.
    struct jit_trace *trace = reader->trace;
    bool is_new = !trace || trace->id != id || (kind == JIT_NOOPT && trace->kind != JIT_UNCOMPILED);
    if (is_new && !open_trace(reader, id, true, text_of("")))
        return false;
    trace = reader->trace;
    size_t item = reader->log->items.count, record = reader->log->records.count;
    struct jit_stage stage = {kind, text_of(""), item, item, record, record, 0, reader->layout};
    if (!array_push(&trace->stages, stage))
        return error_no_memory(reader->error);
    if (kind == JIT_ASM && trace->kind == JIT_UNCOMPILED)
        trace->kind = trace->logged_as_loop ? JIT_LOOP : JIT_ENTRY;
    reader->stage = &trace->stages.items[trace->stages.count - 1];
    reader->op_count = 0;
    reader->code_offset = 0;
    return true;
}

bool jit_read_inputs(struct jit_reader *reader)
{
    struct text inputs = jit_take_string(reader);
    if (reader->cursor.failed)
        return true;
    if (!reader->stage)
        return jit_needs_stage(reader);
    if (!jit_keep(reader, &inputs))
        return false;
    reader->stage->inputs = inputs;
    return true;
}

bool jit_read_addresses(struct jit_reader *reader)
{
    uint64_t start = jit_take_word(reader);
    uint64_t end = jit_take_word(reader);
    if (reader->cursor.failed)
        return true;
    if (!reader->trace)
        return jit_needs_stage(reader);
    reader->trace->start = start;
    reader->trace->end = end;
    return map_put_pointer(&reader->traces_by_address, start, reader->trace) ||
           error_no_memory(reader->error);
}

struct jit_reference jit_look_up(const struct jit_reader *reader, const struct map *latest,
                                 uint64_t descr)
{
    uint64_t entry = map_get(latest, descr);
    return entry ? reader->references.items[entry - 1] : (struct jit_reference){.descr = descr};
}

bool jit_read_stitch(struct jit_reader *reader)
{
    uint64_t descr = jit_take_word(reader);
    struct jit_trace *bridge = map_get_pointer(&reader->traces_by_address, jit_take_word(reader));
    if (reader->cursor.failed || !bridge)
        return true;
    struct jit_reference guard = jit_look_up(reader, &reader->guards, descr);
    bool is_known = guard.trace && guard.trace->index < bridge->index;
    bridge->kind = JIT_BRIDGE;
    bridge->guard = is_known ? guard : (struct jit_reference){.descr = descr};
    reader->log->has_gaps |= !is_known;
    return true;
}

bool jit_read_abort(struct jit_reader *reader)
{
    struct jit_trace *trace = map_get_pointer(&reader->log->traces_by_id, jit_take_word(reader));
    if (!reader->cursor.failed && trace && trace->kind != JIT_BRIDGE)
        trace->kind = JIT_ABORTED;
    return true;
}

bool jit_read_callback(struct jit_reader *reader)
{
    struct jit_log *log = reader->log;
    uint64_t token = jit_take_word(reader);
    cursor_u64(&reader->cursor); // the stub's number, which is always -1
    if (reader->cursor.failed)
        return true;
    struct jit_callback *callback = arena_allocate(&log->storage, sizeof *callback);
    if (!callback)
        return error_no_memory(reader->error);
    *callback = (struct jit_callback){log->traces.count, map_get_pointer(&log->callbacks, token)};
    return map_put_pointer(&log->callbacks, token, callback) || error_no_memory(reader->error);
}

bool jit_read_redirect(struct jit_reader *reader)
{
    struct jit_callback *callback = map_get_pointer(&reader->log->callbacks, jit_take_word(reader));
    jit_take_word(reader); // the new token
    uint64_t target = jit_take_word(reader);
    if (reader->cursor.failed || !callback)
        return true;
    // The x86 back end writes the trace's address, the others its id.
    callback->redirected_to = map_get_pointer(&reader->traces_by_address, target);
    if (!callback->redirected_to)
        callback->redirected_to = map_get_pointer(&reader->log->traces_by_id, target);
    return true;
}

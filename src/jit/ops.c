// The records of ops and their machine code.
#include "jit/reader.h"

static enum jit_role role_of(struct text name)
{
    static const struct {
        const char *prefix;
        enum jit_role role;
    } roles[] = {
        {"label", JIT_LABEL},
        {"jump", JIT_JUMP},
        {"increment_debug_counter", JIT_COUNTER},
        {"enter_portal_frame", JIT_ENTER_FRAME},
        {"leave_portal_frame", JIT_LEAVE_FRAME},
        {"call_assembler", JIT_TRACE_CALL},
        {"call", JIT_CALL},
        {"cond_call", JIT_CONDITIONAL_CALL},
        {"new", JIT_ALLOCATION},
        {"set", JIT_STORE},
        {"finish", JIT_FINISH},
    };
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        if (text_starts_with(name, roles[i].prefix))
            return roles[i].role;
    }
    return text_find(name, "guard") ? JIT_GUARD : JIT_PLAIN_OP;
}

static bool define_op(struct jit_reader *reader, uint16_t number, struct text name)
{
    size_t name_number;
    if (!names_add(&reader->log->op_names, name, &name_number) ||
        !array_reserve(&reader->op_types, number + 1U))
        return error_no_memory(reader->error);
    while (reader->op_types.count <= number)
        reader->op_types.items[reader->op_types.count++] = (struct jit_op_type){0};
    reader->op_types.items[number] = (struct jit_op_type){name_number, role_of(name), true};
    return true;
}

bool jit_read_op_table(struct jit_reader *reader)
{
    size_t count = cursor_u16(&reader->cursor);
    for (size_t i = 0; i < count && !reader->cursor.failed; i++) {
        uint16_t number = cursor_u16(&reader->cursor);
        struct text name = jit_take_string(reader);
        if (!reader->cursor.failed && !define_op(reader, number, name))
            return false;
    }
    if (!reader->cursor.failed)
        reader->log->op_table_size = count;
    return true;
}

// Cuts the descr off "result,argument,...,descr".
static struct text take_descr(struct text *operands)
{
    const char *comma = memrchr(operands->start, ',', operands->length);
    if (!comma)
        return text_of("");
    struct text descr = text_between(comma + 1, text_end(*operands));
    *operands = text_between(operands->start, comma);
    return descr;
}

struct jit_op_record jit_take_op(struct jit_reader *reader, bool has_descr)
{
    struct jit_op_record record = {cursor_u16(&reader->cursor), has_descr};
    record.operands = jit_take_string(reader);
    record.descr = has_descr ? jit_take_word(reader) : 0;
    record.fail_arguments = reader->layout.version >= 2 ? jit_take_string(reader) : text_of("");
    return record;
}

struct jit_op_text jit_op_text_of(struct jit_op_record record)
{
    struct text none = text_of("");
    struct jit_op_text text = {
        .result = none,
        .descr = record.has_descr ? take_descr(&record.operands) : none,
        .fail_arguments = record.fail_arguments,
        .code = none,
    };
    text_take_until(&record.operands, ',', &text.result);
    text.arguments = record.operands;
    return text;
}

struct text jit_take_code(struct jit_reader *reader)
{
    uint16_t low_bits = cursor_u16(&reader->cursor);
    struct text code = jit_take_string(reader);
    // Only the low bits of the offset are written, but it never goes down.
    if (!reader->cursor.failed)
        reader->code_offset += (uint16_t)(low_bits - reader->code_offset);
    return code;
}

static bool keep_text(struct jit_reader *reader, struct jit_item *op, struct jit_op_record record)
{
    op->text = arena_allocate(&reader->log->storage, sizeof *op->text);
    if (record.fail_arguments.length == 0)
        record.fail_arguments = text_of("");
    if (!op->text || !jit_keep(reader, &record.operands) ||
        (record.fail_arguments.length > 0 && !jit_keep(reader, &record.fail_arguments)))
        return error_no_memory(reader->error);
    *op->text = jit_op_text_of(record);
    return true;
}

// Notes the offset of the record that has just been taken, for reading it again.
static bool keep_offset(struct jit_reader *reader, bool is_code)
{
    struct jit_log *log = reader->log;
    if (!array_push(&log->records, (struct jit_record){log->size, is_code}))
        return error_no_memory(reader->error);
    reader->stage->end_record++;
    reader->stage->end_offset = log->size + (size_t)(reader->cursor.at - reader->record);
    return true;
}

static bool remember(struct jit_reader *reader, struct map *latest, struct jit_reference place)
{
    return array_push(&reader->references, place) &&
           map_put(latest, place.descr, reader->references.count);
}

// Notes what later records can refer to. False when memory runs out.
static bool link_op(struct jit_reader *reader, const struct jit_item *op)
{
    struct jit_trace *trace = reader->trace;
    struct jit_reference place = {op->descr, trace, reader->log->items.count, reader->op_count};
    if (op->role == JIT_COUNTER)
        return array_push(&reader->counters.list, (struct jit_counter){trace, trace->labels.count});
    if (!op->has_descr)
        return true;
    if (op->role == JIT_GUARD)
        return remember(reader, &reader->guards, place);
    if (op->role == JIT_LABEL)
        return remember(reader, &reader->labels, place) &&
               array_push(&trace->labels, (struct jit_label){place});
    if (op->role == JIT_JUMP) {
        trace->jumps = true;
        trace->jump = jit_look_up(reader, &reader->labels, op->descr);
    }
    return true;
}

bool jit_read_op(struct jit_reader *reader, bool has_descr)
{
    struct jit_op_record record = jit_take_op(reader, has_descr);
    if (reader->cursor.failed)
        return true;
    if (!reader->stage)
        return jit_needs_stage(reader);
    if (record.number >= reader->op_types.count || !reader->op_types.items[record.number].is_known)
        return jit_fault(reader, "op %u is not in the log's table of ops", record.number);

    struct jit_op_type type = reader->op_types.items[record.number];
    struct jit_item op = {
        .descr = record.descr, .name = type.name, .role = type.role, .has_descr = has_descr};
    // Every back end turns this oopspec, the read of a thread-local variable, into two loads.
    if (op.role == JIT_CALL && text_ends_with(record.operands, " OS=5>"))
        op.role = JIT_PLAIN_OP;
    bool is_optimized = reader->stage->kind == JIT_OPT;
    op.resumes_earlier =
        is_optimized && op.role == JIT_GUARD && text_find(record.operands, "Copied");
    enum jit_detail detail = reader->options->detail;
    bool tells_origin = reader->options->finds_origins && reader->stage->kind == JIT_NOOPT &&
                        jit_moves_objects(&op);
    if ((detail == JIT_ALL_TEXT || tells_origin || (is_optimized && jit_is_cost(&op))) &&
        !keep_text(reader, &op, record))
        return false;
    if (detail == JIT_ALL_OFFSETS && !keep_offset(reader, false))
        return false;
    if (reader->stage->kind == JIT_ASM && !link_op(reader, &op))
        return error_no_memory(reader->error);
    reader->op_count++;
    return jit_add_item(reader, op);
}

bool jit_read_code(struct jit_reader *reader)
{
    struct text code = jit_take_code(reader);
    if (reader->cursor.failed)
        return true;
    if (!reader->stage || reader->op_count == 0)
        return jit_fault(reader, "machine code without an op before it");
    enum jit_detail detail = reader->options->detail;
    if (detail < JIT_ALL_OFFSETS)
        return true;
    const struct jit_item *op = &reader->log->items.items[reader->stage->end - 1];
    if (op->role == JIT_MERGE_POINT)
        return true;
    if (detail == JIT_ALL_OFFSETS)
        return keep_offset(reader, true);
    if (!jit_keep(reader, &code))
        return false;
    op->text->code = code;
    op->text->code_offset = reader->code_offset;
    return true;
}

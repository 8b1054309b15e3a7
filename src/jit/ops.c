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

static bool keep_text(struct jit_reader *reader, struct jit_item *op, struct text operands,
                      struct text fail_arguments)
{
    op->text = arena_allocate(&reader->log->storage, sizeof *op->text);
    if (!op->text || !jit_keep(reader, &operands) ||
        (fail_arguments.length > 0 && !jit_keep(reader, &fail_arguments)))
        return error_no_memory(reader->error);
    struct text none = text_of("");
    *op->text = (struct jit_op_text){
        .result = none,
        .descr = op->has_descr ? take_descr(&operands) : none,
        .fail_arguments = fail_arguments.length > 0 ? fail_arguments : none,
        .code = none,
    };
    text_take_until(&operands, ',', &op->text->result);
    op->text->arguments = operands;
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
    uint16_t number = cursor_u16(&reader->cursor);
    struct text operands = jit_take_string(reader);
    uint64_t descr = has_descr ? jit_take_word(reader) : 0;
    struct text fail_arguments = reader->log->version >= 2 ? jit_take_string(reader) : text_of("");
    if (reader->cursor.failed)
        return true;
    if (!reader->stage)
        return jit_needs_stage(reader);
    if (number >= reader->op_types.count || !reader->op_types.items[number].is_known)
        return jit_fault(reader, "op %u is not in the log's table of ops", number);

    struct jit_op_type type = reader->op_types.items[number];
    struct jit_item op = {
        .descr = descr, .name = type.name, .role = type.role, .has_descr = has_descr};
    // Every back end turns this oopspec, the read of a thread-local variable, into two loads.
    if (op.role == JIT_CALL && text_ends_with(operands, " OS=5>"))
        op.role = JIT_PLAIN_OP;
    bool is_optimized = reader->stage->kind == JIT_OPT;
    op.resumes_earlier = is_optimized && op.role == JIT_GUARD && text_find(operands, "Copied");
    if ((reader->options->detail == JIT_ALL_TEXT || (is_optimized && jit_is_cost(&op))) &&
        !keep_text(reader, &op, operands, fail_arguments))
        return false;
    if (reader->stage->kind == JIT_ASM && !link_op(reader, &op))
        return error_no_memory(reader->error);
    reader->op_count++;
    return jit_add_item(reader, op);
}

bool jit_read_code(struct jit_reader *reader)
{
    uint16_t low_bits = cursor_u16(&reader->cursor);
    struct text code = jit_take_string(reader);
    if (reader->cursor.failed)
        return true;
    if (!reader->stage || reader->op_count == 0)
        return jit_fault(reader, "machine code without an op before it");
    // Only the low bits of the offset are written, but it never goes down.
    reader->code_offset += (uint16_t)(low_bits - reader->code_offset);
    if (reader->options->detail != JIT_ALL_TEXT)
        return true;
    struct jit_op_text *text = reader->log->items.items[reader->stage->end - 1].text;
    if (!text)
        return true; // of a merge point
    if (!jit_keep(reader, &code))
        return false;
    text->code = code;
    text->code_offset = reader->code_offset;
    return true;
}

#include "jit/reread.h"

#include "jit/reader.h"

#include <sys/param.h>

enum {
    SKIP_SIZE = 256 << 10
};

static bool has_changed(const struct jit_rereader *rereader, struct error *error)
{
    return error_set(error, "%s: the file changed while it was read",
                     input_facts(rereader->input)->name);
}

static bool peek_range(struct jit_rereader *rereader, uint64_t first, uint64_t end,
                       struct text *bytes, struct error *error)
{
    while (rereader->offset < first) {
        if (!input_peek(rereader->input, MIN(first - rereader->offset, SKIP_SIZE), bytes, error))
            return false;
        if (bytes->length == 0)
            return has_changed(rereader, error);
        input_skip(rereader->input, bytes->length);
        rereader->offset += bytes->length;
    }
    return input_peek(rereader->input, end - first, bytes, error) &&
           (bytes->length == end - first || has_changed(rereader, error));
}

static void seek(struct jit_reader *reader, struct text bytes, uint64_t distance)
{
    struct text record = text_after(bytes, distance);
    reader->cursor = cursor_over(record.start, record.length, false);
    cursor_u8(&reader->cursor); // the mark
}

bool jit_reread(struct jit_rereader *rereader, const struct jit_stage *stage, struct error *error)
{
    struct jit_log *log = rereader->log;
    if (stage->first_record == stage->end_record)
        return true;
    const struct jit_record *record = log->records.items + stage->first_record;
    const struct jit_record *end = log->records.items + stage->end_record;
    uint64_t start = record->offset;
    struct text bytes;
    if (!peek_range(rereader, start, stage->end_offset, &bytes, error))
        return false;
    if (!array_reserve(&rereader->texts, stage->end - stage->first))
        return error_no_memory(error);
    struct jit_reader reader = {.layout = stage->layout};
    for (size_t i = stage->first; i < stage->end; i++) {
        struct jit_item *op = &log->items.items[i];
        if (op->role == JIT_MERGE_POINT)
            continue;
        seek(&reader, bytes, record++->offset - start);
        op->text = &rereader->texts.items[i - stage->first];
        *op->text = jit_op_text_of(jit_take_op(&reader, op->has_descr));
        for (; record < end && record->is_code; record++) {
            seek(&reader, bytes, record->offset - start);
            op->text->code = jit_take_code(&reader);
            op->text->code_offset = reader.code_offset;
        }
    }
    return true;
}

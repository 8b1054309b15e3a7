// Banshee's --trace, before or after spike-dasm. All harts share one stream.
//
//     CYCLE [INSTRET] HART PC ACCESSES # ASSEMBLY
#include "formats/format.h"

static bool parse_line(const struct line_index *lines, struct text line, struct event *event)
{
    struct fields fields = fields_of(lines, line);
    struct text cycle = fields_next(&fields);
    struct text hart = fields_next(&fields);
    uint64_t number;
    // The counters are padded to eight digits and the hart to four. Older versions have no INSTRET.
    if (hart.length >= 8 && field_decimal(hart, &number))
        hart = fields_next(&fields);
    struct text pc = fields_next(&fields);
    struct text rest = text_between(text_end(pc), text_end(line));
    const char *mark = memrchr(rest.start, '#', rest.length);
    if (cycle.length < 8 || hart.length < 4 || pc.length != 8 || !mark ||
        !field_decimal(cycle, &event->cycle) || !field_decimal(hart, &number) ||
        !field_hex(pc, &event->pc))
        return false;

    event->kind = EVENT_INSTRUCTION;
    event->flags = HAS_PC | HAS_CYCLE;
    event->size = 4;
    event->hart = (uint32_t)number;
    event->printed_time = span_of(line, cycle);
    // The hart stays in view: nothing else tells the interleaved lines apart.
    event->body = span_of(line, hart).start;
    struct text assembly = text_trim(text_between(mark + 1, text_end(line)));
    struct text word = assembly;
    if (!text_take(&word, "DASM(")) {
        event->assembly = span_of(line, assembly);
    } else if (text_take_hex(&word, &number) && text_take(&word, ")")) {
        event->opcode = (uint32_t)number;
        event->flags |= HAS_OPCODE;
    }
    return true;
}

static size_t detect(const struct line_index *head)
{
    size_t count = 0;
    for (size_t i = 0; i < head->ends.count; i++)
        count += parse_line(head, line_index_get(head, i), &(struct event){0});
    return count;
}

static void parse(const struct reader *reader, struct batch *batch)
{
    (void)reader;
    for (size_t i = 0; i < batch->lines.ends.count; i++) {
        struct text line = line_index_get(&batch->lines, i);
        struct event event = {0};
        if (parse_line(&batch->lines, line, &event))
            event_set_text(batch_add(batch, event), line);
        else
            batch_add_unparsed(batch, line);
    }
}

const struct format banshee_format = {
    .name = "banshee",
    .summary = "the Banshee simulator's --trace",
    .supplies = CONTENT_INSTRUCTIONS | CONTENT_CYCLES | CONTENT_ASSEMBLY | CONTENT_TEXT,
    .detect = detect,
    .parse = parse,
};

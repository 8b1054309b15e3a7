// The two listings: ops as they were logged, and ops under their Python lines.
#include "jit/steps.h"
#include "views/jit/code.h"
#include "views/jit/phrases.h"

#include <inttypes.h>

enum {
    BYTECODE_INDENT = JIT_COUNT_WIDTH + 4,
    OP_INDENT = BYTECODE_INDENT + 4,
    CODE_INDENT = 4 // more than its op
};

struct listing {
    const struct jit_view *view;
    struct buffer *buffer;
    struct jit_code code;
    struct error *error;
};

bool jit_view_lists(const struct jit_view *view, const struct jit_trace *trace,
                    const struct jit_stage *stage)
{
    bool is_chosen = view->stage != JIT_STAGE_KINDS;
    if (view->show == JIT_SHOW_OPS)
        return !is_chosen || stage->kind == view->stage;
    // The last stage of the kind; without one, by default, the last of all.
    const struct jit_stage *end = trace->stages.items + trace->stages.count;
    enum jit_stage_kind kind = is_chosen ? view->stage : JIT_OPT;
    if (stage->kind != kind)
        return !is_chosen && stage + 1 == end && !jit_stage_of(trace, kind);
    while (++stage < end && stage->kind != kind)
        continue;
    return stage == end;
}

static void add_list(struct buffer *buffer, char open, struct text list, char close)
{
    buffer_add_char(buffer, open);
    for (struct text element; text_take_until(&list, ',', &element);) {
        buffer_add_untrusted(buffer, element);
        if (list.length > 0)
            buffer_add(buffer, ", ");
    }
    buffer_add_char(buffer, close);
}

static void add_expression(const struct listing *listing, const struct jit_item *op,
                           bool with_result)
{
    struct buffer *buffer = listing->buffer;
    if (with_result) {
        buffer_add_untrusted(buffer, op->text->result);
        buffer_add(buffer, " = ");
    }
    enum style style = op->role == JIT_GUARD ? STYLE_ALERT : STYLE_PLAIN;
    buffer_add_styled(buffer, jit_is_cost(op) ? STYLE_FUNCTION : style,
                      jit_op_name(listing->view->log, op));
    add_list(buffer, '(', op->text->arguments, ')');
}

static void add_logged_op(struct listing *listing, const struct jit_item *op)
{
    struct buffer *buffer = listing->buffer;
    add_expression(listing, op, true);
    buffer_style(buffer, STYLE_FAINT);
    if (op->has_descr) {
        buffer_add(buffer, " descr=");
        buffer_add_untrusted(buffer, op->text->descr);
        buffer_add(buffer, " #");
        buffer_add_address(buffer, op->descr);
    }
    if (op->text->fail_arguments.length > 0) {
        buffer_add_char(buffer, ' ');
        add_list(buffer, '[', op->text->fail_arguments, ']');
    }
    buffer_style(buffer, STYLE_PLAIN);
    buffer_add_char(buffer, '\n');
    if (listing->view->with_code)
        jit_code_add(&listing->code, buffer, op->text, CODE_INDENT);
}

// Names are as logged, except on a terminal, where only a person reads them.
static void add_merge_point(struct buffer *buffer, const struct jit_position *position)
{
    const struct jit_name *repaired[JIT_OTHER + 1] = {[JIT_FILE] = &position->file,
                                                      [JIT_SCOPE] = &position->scope,
                                                      [JIT_OPCODE] = &position->opcode};
    buffer_add_char(buffer, '@');
    for (size_t i = 0; i < position->field_count; i++) {
        const struct jit_field *field = &position->fields[i];
        buffer_add_char(buffer, ' ');
        buffer_add(buffer, jit_meaning_names[field->meaning]);
        buffer_add_char(buffer, '=');
        if (!field->is_text)
            buffer_printf(buffer, "%" PRId64, field->number);
        else if (buffer->terminal && repaired[field->meaning])
            jit_add_name(buffer, STYLE_PLACE, *repaired[field->meaning]);
        else
            buffer_add_styled(buffer, STYLE_PLACE, field->text);
    }
    buffer_add_char(buffer, '\n');
}

static bool list_ops(struct listing *listing, const struct jit_stage *stage)
{
    struct buffer *buffer = listing->buffer;
    buffer_style(buffer, STYLE_HEADING);
    buffer_printf(buffer, "## %s ", jit_stage_names[stage->kind]);
    buffer_style(buffer, STYLE_PLAIN);
    add_list(buffer, '[', stage->inputs, ']');
    buffer_add_char(buffer, '\n');
    for (size_t i = stage->first; i < stage->end; i++) {
        const struct jit_item *item = &listing->view->log->items.items[i];
        if (item->role == JIT_MERGE_POINT)
            add_merge_point(buffer, item->position);
        else
            add_logged_op(listing, item);
        if (!output_drain(listing->view->output, listing->error))
            return false;
    }
    return true;
}

// Leaves out what only tells ops apart: addresses, and a guard's descr and fail arguments.
static void add_readable_op(struct listing *listing, size_t item)
{
    const struct jit_log *log = listing->view->log;
    const struct jit_item *op = &log->items.items[item];
    struct buffer *buffer = listing->buffer;
    buffer_add_repeated(buffer, ' ', OP_INDENT);
    add_expression(listing, op, !text_is(op->text->result, "?"));
    uint64_t failures = op->role == JIT_GUARD ? map_get(&log->counts, item) : 0;
    if (failures > 0) {
        buffer_style(buffer, STYLE_ALERT);
        buffer_printf(buffer, "  failures: %" PRIu64, failures);
        buffer_style(buffer, STYLE_PLAIN);
    } else if (op->has_descr && op->role != JIT_GUARD) {
        buffer_add(buffer, "  ");
        buffer_add_styled(buffer, STYLE_FAINT, op->text->descr);
    }
    buffer_add_char(buffer, '\n');
    if (listing->view->with_code)
        jit_code_add(&listing->code, buffer, op->text, OP_INDENT + CODE_INDENT);
}

static bool add_step(struct listing *listing, const struct jit_trace *trace,
                     const struct jit_step *step)
{
    const struct jit_view *view = listing->view;
    struct buffer *buffer = listing->buffer;
    const struct jit_position *position = step->position;
    if (step->starts_line) {
        jit_add_count_column(buffer, step->counted, step->runs);
        buffer_add(buffer, "  ");
        jit_add_place(buffer, position, trace);
        if (!jit_end_with_source(view, position, listing->error))
            return false;
    }
    if (position && position->opcode.text.length > 0) {
        buffer_add_repeated(buffer, ' ', BYTECODE_INDENT);
        if (position->offset >= 0) {
            buffer_add_decimal(buffer, (uint64_t)position->offset);
            buffer_add_char(buffer, ' ');
        }
        jit_add_name(buffer, STYLE_PLAIN, position->opcode);
        buffer_add_char(buffer, '\n');
    }
    for (size_t i = step->first; i < step->end; i++)
        add_readable_op(listing, i);
    return output_drain(view->output, listing->error);
}

static bool list_source(struct listing *listing, const struct jit_trace *trace,
                        const struct jit_stage *stage)
{
    struct buffer *buffer = listing->buffer;
    buffer_add_styled(buffer, STYLE_HEADING, text_of("== "));
    jit_add_trace_title(buffer, listing->view->log, trace);
    buffer_printf(buffer, " (%s)\n", jit_stage_names[stage->kind]);
    struct jit_steps steps = jit_steps_of(listing->view->log, trace, stage);
    for (const struct jit_step *step; (step = jit_steps_next(&steps));) {
        if (!add_step(listing, trace, step))
            return false;
    }
    buffer_add_char(buffer, '\n');
    return true;
}

static bool list_trace(struct listing *listing, const struct jit_trace *trace)
{
    const struct jit_view *view = listing->view;
    if (view->show == JIT_SHOW_OPS) {
        buffer_style(listing->buffer, STYLE_HEADING);
        buffer_printf(listing->buffer, "# trace %zu id=%" PRIu64 " %s\n", trace->index, trace->id,
                      jit_kind_names[trace->kind]);
        buffer_style(listing->buffer, STYLE_PLAIN);
    }
    for (size_t i = 0; i < trace->stages.count; i++) {
        const struct jit_stage *stage = &trace->stages.items[i];
        if (!jit_view_lists(view, trace, stage))
            continue;
        if (!jit_view_load(view, stage, listing->error) ||
            (view->with_code && !jit_code_load(&listing->code, view, trace, stage, listing->error)))
            return false;
        if (!(view->show == JIT_SHOW_OPS ? list_ops(listing, stage)
                                         : list_source(listing, trace, stage)))
            return false;
    }
    return output_drain(view->output, listing->error);
}

bool jit_show_listing(const struct jit_view *view, struct error *error)
{
    struct listing listing = {view, &view->output->buffer, .error = error};
    if (view->show == JIT_SHOW_SOURCE)
        jit_add_caveats(listing.buffer, view->log);
    bool done = true;
    for (size_t i = 0; done && i < view->log->traces.count; i++)
        done = !view->selected[i] || list_trace(&listing, view->log->traces.items[i]);
    jit_code_free(&listing.code);
    return done;
}

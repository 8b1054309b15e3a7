#include "isa/registers.h"
#include "views/backtrace.h"
#include "views/diff/diff.h"

#include <stdlib.h>

static const char *const side_keys[] = {"a", "b"};
static const char *const field_keys[FIELD_COUNT] = {
    [FIELD_OPCODE] = "opcode",
    [FIELD_REGISTER] = "register",
    [FIELD_ADDRESS] = "address",
    [FIELD_DATA] = "data",
    [FIELD_TRAP_CAUSE] = "trap_cause",
    [FIELD_PRIVILEGE] = "privilege",
    [FIELD_SIZE] = "size",
    [FIELD_TRAP_PC] = "trap_pc",
    [FIELD_TRAP_ADDRESS] = "trap_address",
    [FIELD_TRAP_STATUS] = "trap_status",
};

static void add_register(struct json *json, const struct diff *diff, uint32_t id)
{
    struct buffer name = {0};
    register_add_name(&name, diff_isa(diff), id);
    json_text(json, "register", buffer_text(&name));
    json->buffer->failed |= name.failed;
    buffer_free(&name);
}

static void add_snapshot(struct json *json, const struct diff *diff,
                         const struct snapshot *snapshot)
{
    json_unsigned(json, "index", snapshot_focus(snapshot)->index);
    json_address(json, "pc", snapshot_focus(snapshot)->pc);
    backtrace_add_json(json, &snapshot->stack);
    json_open_array(json, "operands");
    for (size_t i = 0; i < snapshot->operand_count; i++) {
        const struct writer *writer = &snapshot->operands[i];
        json_open_object(json, NULL);
        add_register(json, diff, writer->register_id);
        json_address_or_null(json, "value", writer->flags & HAS_VALUE, writer->value);
        json_unsigned_or_null(json, "index", writer->index > 0, writer->index);
        json_address_or_null(json, "pc", writer->index > 0, writer->pc);
        json_close_object(json);
    }
    json_close_array(json);
}

struct found {
    uint32_t hart;
    const struct difference *difference; // or NULL
};

static void add_difference(struct json *json, const char *key, const struct diff *diff,
                           struct found found)
{
    const struct difference *difference = found.difference;
    if (!difference) {
        json_null(json, key);
        return;
    }
    const struct mismatch *mismatch = difference->is_of_pc ? NULL : &difference->mismatch;
    json_open_object(json, key);
    json_unsigned(json, "hart", found.hart);
    json_string(json, "field", mismatch ? field_keys[mismatch->field] : "pc");
    if (mismatch && mismatch->field == FIELD_REGISTER) {
        add_register(json, diff, mismatch_subject(mismatch)->register_id);
        json_unsigned(json, "offset", mismatch_subject(mismatch)->offset);
    } else if (mismatch && diff_event_is_access(mismatch_subject(mismatch))) {
        json_string(json, "access",
                    mismatch_subject(mismatch)->kind == EVENT_LOAD ? "load" : "store");
    }
    for (size_t side = 0; side < 2; side++) {
        json_open_object(json, side_keys[side]);
        add_snapshot(json, diff, &difference->snapshots[side]);
        char room[MISMATCH_ROOM];
        if (mismatch)
            json_string(json, "value", mismatch_word(mismatch, side, room));
        json_close_object(json);
    }
    json_close_object(json);
}

// By the instruction's number in run A, then by hart.
static int compare_found(const void *first, const void *second)
{
    const struct found *a = first, *b = second;
    uint64_t in_a = snapshot_focus(a->difference->snapshots)->index,
             in_b = snapshot_focus(b->difference->snapshots)->index;
    if (in_a != in_b)
        return COMPARE(in_a, in_b);
    return a->hart != b->hart ? COMPARE(a->hart, b->hart) : COMPARE(a->difference, b->difference);
}

static void add_differences(struct json *json, const struct diff *diff)
{
    ARRAY(struct found) all = {0};
    for (size_t i = 0; i < diff->harts.count; i++) {
        const struct hart_diff *hart = diff->harts.items[i];
        for (size_t k = 0; k < hart->differences.count; k++)
            json->buffer->failed |=
                !array_push(&all, (struct found){hart->hart, &hart->differences.items[k]});
    }
    array_sort(&all, compare_found);
    struct found firsts[2] = {0}; // of values, and of PCs
    for (size_t i = all.count; i-- > 0;)
        firsts[all.items[i].difference->is_of_pc] = all.items[i];
    add_difference(json, "first_value_difference", diff, firsts[0]);
    add_difference(json, "first_pc_difference", diff, firsts[1]);
    json_open_array(json, "differences");
    for (size_t i = 0; i < all.count && i < diff->options.max_differences; i++)
        add_difference(json, NULL, diff, all.items[i]);
    json_close_array(json);
    free(all.items);
}

static void add_unchecked(struct json *json, const uint64_t counts[UNCHECKED_COUNT])
{
    json_open_object(json, "unchecked");
    for (size_t what = 0; what < UNCHECKED_COUNT; what++) {
        if (counts[what] > 0)
            json_unsigned(json, unchecked_words[what].key, counts[what]);
    }
    json_close_object(json);
}

static void add_resyncs(struct json *json, const struct hart_diff *hart)
{
    for (size_t i = 0; i < hart->resyncs.count; i++) {
        const struct resync *place = &hart->resyncs.items[i];
        json_open_object(json, NULL);
        json_unsigned(json, "hart", hart->hart);
        json_string(json, "kind", place->is_interrupt ? "interrupt" : "wait_loop");
        json_string(json, "run", side_keys[place->side]);
        json_address(json, "pc", place->pc);
        json_unsigned(json, "instructions", place->instructions);
        for (size_t side = 0; side < 2; side++)
            json_unsigned_or_null(json, side_keys[side], place->indexes[side],
                                  place->indexes[side]);
        json_close_object(json);
    }
}

static void add_hart(struct json *json, const struct diff *diff, const struct hart_diff *hart)
{
    json_open_object(json, NULL);
    json_unsigned(json, "hart", hart->hart);
    json_bool(json, "equal", hart_diff_is_equal(hart));
    json_unsigned(json, "compared", hart->compared);
    json_open_array(json, "cut_short");
    for (size_t side = 0; side < 2 && hart->ending == ENDING_EARLY; side++) {
        if (hart->last.snapshots[side].events.count > 0)
            json_string(json, NULL, side_keys[side]);
    }
    json_close_array(json);
    add_unchecked(json, hart->unchecked);
    add_difference(json, "first_value_difference", diff,
                   (struct found){hart->hart, hart_diff_first(hart, false)});
    add_difference(json, "first_pc_difference", diff,
                   (struct found){hart->hart, hart_diff_first(hart, true)});
    json_close_object(json);
}

void diff_add_json(struct buffer *buffer, const struct diff *diff)
{
    uint64_t compared = 0, fields[FIELD_COUNT] = {0};
    for (size_t i = 0; i < diff->harts.count; i++) {
        compared += diff->harts.items[i]->compared;
        for (size_t field = 0; field < FIELD_COUNT; field++)
            fields[field] += diff->harts.items[i]->fields[field];
    }
    struct json json = {.buffer = buffer, .expanded_levels = 2};
    json_open_object(&json, NULL);
    json_bool(&json, "equal", diff_is_equal(diff));
    json_unsigned(&json, "compared", compared);
    json_open_object(&json, "compared_fields");
    for (size_t field = 0; field < FIELD_COUNT; field++)
        json_unsigned(&json, field_keys[field], fields[field]);
    json_close_object(&json);
    uint64_t unchecked[UNCHECKED_COUNT];
    diff_sum_unchecked(diff, unchecked);
    add_unchecked(&json, unchecked);
    add_differences(&json, diff);
    json_open_array(&json, "resyncs");
    for (size_t i = 0; i < diff->harts.count; i++)
        add_resyncs(&json, diff->harts.items[i]);
    json_close_array(&json);
    json_open_array(&json, "harts");
    for (size_t i = 0; i < diff->harts.count; i++)
        add_hart(&json, diff, diff->harts.items[i]);
    json_close_array(&json);
    json_close_object(&json);
}

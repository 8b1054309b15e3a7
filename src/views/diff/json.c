#include "isa/registers.h"
#include "views/backtrace.h"
#include "views/diff/diff.h"

static const char *const side_keys[] = {"a", "b"};
static const char *const field_keys[FIELD_COUNT] = {
    [FIELD_OPCODE] = "opcode", [FIELD_REGISTER] = "register",     [FIELD_ADDRESS] = "address",
    [FIELD_DATA] = "data",     [FIELD_TRAP_CAUSE] = "trap_cause", [FIELD_PRIVILEGE] = "privilege",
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

static const struct difference *difference_of(const struct hart_diff *hart, bool of_value)
{
    return of_value ? &hart->value : &hart->pc;
}

static void add_difference(struct json *json, const struct diff *diff, const struct hart_diff *hart,
                           bool of_value)
{
    const char *key = of_value ? "first_value_difference" : "first_pc_difference";
    if (!hart || !difference_of(hart, of_value)->was_found) {
        json_null(json, key);
        return;
    }
    json_open_object(json, key);
    json_unsigned(json, "hart", hart->hart);
    if (of_value)
        json_string(json, "field", field_keys[hart->mismatch.field]);
    if (of_value && hart->mismatch.field == FIELD_REGISTER)
        add_register(json, diff, mismatch_subject(&hart->mismatch)->register_id);
    for (size_t side = 0; side < 2; side++) {
        json_open_object(json, side_keys[side]);
        add_snapshot(json, diff, &difference_of(hart, of_value)->snapshots[side]);
        char room[MISMATCH_ROOM];
        if (of_value)
            json_string(json, "value", mismatch_word(&hart->mismatch, side, room));
        json_close_object(json);
    }
    json_close_object(json);
}

// The hart that differs after the fewest instructions of run A, or NULL.
static const struct hart_diff *earliest(const struct diff *diff, bool of_value)
{
    const struct hart_diff *found = NULL;
    uint64_t index = UINT64_MAX;
    for (size_t i = 0; i < diff->harts.count; i++) {
        const struct difference *difference = difference_of(diff->harts.items[i], of_value);
        if (difference->was_found && snapshot_focus(difference->snapshots)->index < index) {
            found = diff->harts.items[i];
            index = snapshot_focus(difference->snapshots)->index;
        }
    }
    return found;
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
    add_difference(json, diff, hart, true);
    add_difference(json, diff, hart, false);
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
    add_difference(&json, diff, earliest(diff, true), true);
    add_difference(&json, diff, earliest(diff, false), false);
    json_open_array(&json, "harts");
    for (size_t i = 0; i < diff->harts.count; i++)
        add_hart(&json, diff, diff->harts.items[i]);
    json_close_array(&json);
    json_close_object(&json);
}

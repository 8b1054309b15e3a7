#include "formats/qemu/system_calls.h"

#include "formats/qemu/records.h"
#include "trace/mapping.h"

enum {
    MMAP_ARGUMENTS = 6,
    MMAP2_UNIT = 4096,
};

// "15302 mmap("
static bool take_call(struct text *line, struct text *name)
{
    if (!text_take_decimal(line, &(uint64_t){0}) || !text_take_blanks(line))
        return false;
    size_t length = 0;
    for (; length < line->length; length++) {
        char c = line->start[length];
        if (c != '_' && (c < 'a' || c > 'z') && !(length > 0 && is_digit(c)))
            break;
    }
    *name = (struct text){line->start, length};
    *line = text_after(*line, length);
    return length > 0 ? text_take(line, "(") : qemu_take_phrase(line, "Unknown syscall");
}

// "= 4", "= 0x4002871000" or "= -1 errno=2 ..."; a failure gives UINT64_MAX.
static bool take_result(struct text line, uint64_t *result)
{
    *result = UINT64_MAX;
    return qemu_take_phrase(&line, "= ") &&
           (text_take(&line, "-") || text_take_number(&line, result));
}

bool system_call_is_line(struct text line)
{
    return take_result(line, &(uint64_t){0}) || take_call(&line, &(struct text){0});
}

static bool start_open(struct system_calls *calls, struct text arguments)
{
    struct text before, path;
    if (!text_take_until(&arguments, '"', &before) || !text_take_until(&arguments, '"', &path))
        return true;
    calls->awaits = AWAITS_DESCRIPTOR;
    return names_add(&calls->paths, path, &calls->path);
}

static void start_mmap(struct system_calls *calls, struct text arguments, uint64_t unit)
{
    struct text parts[MMAP_ARGUMENTS];
    for (size_t i = 0; i < MMAP_ARGUMENTS; i++) {
        if (!text_take_until(&arguments, ',', &parts[i]))
            return;
    }
    uint64_t descriptor, offset;
    if (!text_find(parts[2], "PROT_EXEC") || !text_take_number(&parts[4], &descriptor) ||
        !text_take_number(&parts[5], &offset) || !text_take(&parts[5], ")") ||
        !map_get(&calls->files, descriptor))
        return;
    calls->awaits = AWAITS_CODE_ADDRESS;
    calls->path = map_get(&calls->files, descriptor) - 1;
    calls->offset = offset * unit;
}

// Programs unmap their heap all the time, which is no news.
static void unmap(struct system_calls *calls, struct text arguments, uint32_t hart,
                  struct batch *batch)
{
    uint64_t address, length;
    if (!text_take_number(&arguments, &address) || !text_take(&arguments, ",") ||
        !text_take_number(&arguments, &length))
        return;
    for (size_t i = 0; i < calls->code.capacity; i++) {
        const struct map_slot *slot = &calls->code.slots[i];
        if (slot->value && slot->key - address < length) {
            batch_add_unmapping(batch, hart, address, length);
            map_remove(&calls->code, slot->key);
            return;
        }
    }
}

static bool finish_call(struct system_calls *calls, uint64_t result, uint32_t hart,
                        struct batch *batch)
{
    bool is_open = calls->awaits == AWAITS_DESCRIPTOR;
    bool is_awaited = calls->awaits != AWAITS_NOTHING && result != UINT64_MAX;
    calls->awaits = AWAITS_NOTHING;
    if (!is_awaited || is_open)
        return !is_awaited || map_put(&calls->files, result, calls->path + 1);
    struct event *mapping = batch_add_mapping_change(batch, hart, MAPPING_ADD_AT_OFFSET);
    mapping->flags = HAS_ADDRESS | HAS_VALUE;
    mapping->address = result;
    mapping->value = calls->offset;
    event_set_text(mapping, calls->paths.list.items[calls->path]);
    return map_put(&calls->code, result, 1);
}

bool system_calls_follow(struct system_calls *calls, struct text line, uint32_t hart,
                         struct batch *batch)
{
    struct text rest = text_trim(line), name;
    uint64_t number;
    if (take_result(rest, &number))
        return finish_call(calls, number, hart, batch);
    calls->awaits = AWAITS_NOTHING;
    if (!take_call(&rest, &name))
        return true;
    if ((text_is(name, "open") || text_is(name, "openat")) && !start_open(calls, rest))
        return false;
    if (text_is(name, "mmap") || text_is(name, "mmap2"))
        start_mmap(calls, rest, text_is(name, "mmap") ? 1 : MMAP2_UNIT);
    else if (text_is(name, "munmap"))
        unmap(calls, rest, hart, batch);
    else if (text_is(name, "close") && text_take_decimal(&rest, &number))
        map_remove(&calls->files, number);
    const char *end = text_find(rest, ") = ");
    return !end || !take_result(text_between(end + 2, text_end(rest)), &number) ||
           finish_call(calls, number, hart, batch);
}

void system_calls_free(struct system_calls *calls)
{
    names_free(&calls->paths);
    map_free(&calls->files);
    map_free(&calls->code);
}

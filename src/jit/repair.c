// Cuts spoiled names back, where an unspoiled merge point at the same place has the true name.
//
// Line numbers and offsets are always right, so they tell which merge points can be compared.
#include "jit/reader.h"

#include <stddef.h>

// Without padding, since its bytes are compared.
struct key {
    const char *file; // names are interned, so their addresses tell them apart
    int64_t file_is_spoiled, line, offset;
};

struct rule {
    size_t name; // its offset in a position
    bool same_file, same_line, same_offset;
};

static const struct rule rules[] = {
    {offsetof(struct jit_position, file), .same_line = true, .same_offset = true},
    {offsetof(struct jit_position, scope), .same_file = true, .same_line = true},
    {offsetof(struct jit_position, opcode), .same_file = true, .same_line = true,
     .same_offset = true},
    // Python has few opcodes, so a known one that is a prefix of the spoiled one is enough.
    {offsetof(struct jit_position, opcode)},
};

// The distinct unspoiled names under one key. More than a few are no help in choosing.
struct witnesses {
    struct text name;
    size_t count;
    const struct witnesses *next;
};

enum {
    MOST_WITNESSES = 256
};

struct evidence {
    struct names keys;
    struct map witnesses; // by the key's number
    struct arena storage;
};

static struct jit_name *name_in(struct jit_position *position, const struct rule *rule)
{
    return (struct jit_name *)((char *)position + rule->name);
}

static bool number_key(struct names *keys, const struct jit_position *position,
                       const struct rule *rule, size_t *number)
{
    struct key key = {
        rule->same_file ? position->file.text.start : NULL,
        rule->same_file && position->file.spoiled,
        rule->same_line ? position->line : 0,
        rule->same_offset ? position->offset : 0,
    };
    return names_add(keys, (struct text){(const char *)&key, sizeof key}, number);
}

static bool add_witness(struct evidence *evidence, size_t key, struct text name)
{
    const struct witnesses *first = map_get_pointer(&evidence->witnesses, key);
    for (const struct witnesses *each = first; each; each = each->next) {
        if (each->name.start == name.start || each->count == MOST_WITNESSES)
            return true;
    }
    struct witnesses *added = arena_allocate(&evidence->storage, sizeof *added);
    if (added)
        *added = (struct witnesses){name, first ? first->count + 1 : 1, first};
    return added && map_put_pointer(&evidence->witnesses, key, added);
}

static void repair(struct jit_name *name, const struct witnesses *witnesses)
{
    size_t fitting = 0;
    struct text found = {0};
    for (; witnesses; witnesses = witnesses->next) {
        if (jit_name_fits(*name, witnesses->name)) {
            found = witnesses->name;
            fitting++;
        }
    }
    if (fitting == 1)
        *name = (struct jit_name){found};
}

static bool has_spoiled_name(const struct jit_log *log, const struct rule *rule)
{
    for (size_t i = 0; i < log->positions.count; i++) {
        if (name_in(log->positions.items[i], rule)->spoiled)
            return true;
    }
    return false;
}

static bool apply(struct jit_log *log, const struct rule *rule)
{
    struct evidence evidence = {0};
    bool done = true;
    size_t key;
    for (size_t i = 0; done && i < log->positions.count; i++) {
        struct jit_position *position = log->positions.items[i];
        const struct jit_name *name = name_in(position, rule);
        done = name->spoiled || (number_key(&evidence.keys, position, rule, &key) &&
                                 add_witness(&evidence, key, name->text));
    }
    for (size_t i = 0; done && i < log->positions.count; i++) {
        struct jit_position *position = log->positions.items[i];
        struct jit_name *name = name_in(position, rule);
        if (name->spoiled && (done = number_key(&evidence.keys, position, rule, &key)))
            repair(name, map_get_pointer(&evidence.witnesses, key));
    }
    names_free(&evidence.keys);
    map_free(&evidence.witnesses);
    arena_free(&evidence.storage);
    return done;
}

static bool number_lines(struct jit_log *log)
{
    static const struct rule by_line = {.same_file = true, .same_line = true};
    struct names keys = {0};
    bool done = true;
    for (size_t i = 0; done && i < log->positions.count; i++) {
        struct jit_position *position = log->positions.items[i];
        done = number_key(&keys, position, &by_line, &position->line_key);
    }
    names_free(&keys);
    return done;
}

bool jit_repair_names(struct jit_log *log)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (has_spoiled_name(log, &rules[i]) && !apply(log, &rules[i]))
            return false;
    }
    return number_lines(log);
}

#include "analysis/callstack/functions.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

// A symbol that begins a function, standing for all its aliases.
struct extent {
    struct symbol symbol;
    size_t outer;                    // the extent that it lies in, plus one
    size_t first_name, name_count;   // in `functions->aliases`
    const struct function *function; // once it has been met
};

static bool is_stub_name(struct text name)
{
    return text_starts_with(name, "OUTLINED_FUNCTION_") ||
           text_starts_with(name, "_dl_runtime_resolve") || text_ends_with(name, "@plt") ||
           isa_is_stub_name(name);
}

static bool is_setjmp_name(const char *name)
{
    name += strspn(name, "_");
    return strcmp(name, "setjmp") == 0 || strcmp(name, "sigsetjmp") == 0;
}

static bool covers(const struct extent *extent, uint64_t address)
{
    return address - extent->symbol.start < extent->symbol.size;
}

// Of the extent with this number and those around it, the innermost that covers the address, or 0.
static size_t covering(const struct functions *functions, size_t number, uint64_t address)
{
    while (number && !covers(&functions->extents.items[number - 1], address))
        number = functions->extents.items[number - 1].outer;
    return number;
}

struct collection {
    ARRAY(struct symbol) symbols;
    bool failed;
};

static bool collect(void *context, const struct symbol *symbol)
{
    struct collection *collection = context;
    collection->failed = !array_push(&collection->symbols, *symbol);
    return !collection->failed;
}

// Of aliases the symbolizer names the largest, and then the last in the table.
static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = *(const struct symbol *const *)left;
    const struct symbol *b = *(const struct symbol *const *)right;
    if (a->start != b->start)
        return COMPARE(a->start, b->start);
    if (a->size != b->size)
        return COMPARE(a->size, b->size);
    return a->is_function != b->is_function ? COMPARE(a->is_function, b->is_function)
                                            : COMPARE(a, b);
}

// Symbols come in order.
static bool add_extent(struct functions *functions, const struct symbol *symbol)
{
    size_t count = functions->extents.count;
    if (!array_push(&functions->aliases, symbol->name))
        return false;
    if (count > 0 && functions->extents.items[count - 1].symbol.start == symbol->start) {
        struct extent *last = &functions->extents.items[count - 1];
        last->symbol = *symbol;
        last->name_count++;
        return true;
    }
    struct extent extent = {*symbol, covering(functions, count, symbol->start),
                            functions->aliases.count - 1, 1};
    if (!symbol->is_function && extent.outer)
        return true;
    return array_push(&functions->extents, extent);
}

bool functions_index(struct functions *functions)
{
    if (!functions->program)
        return true;
    struct collection collection = {0};
    program_each_symbol(functions->program, collect, &collection);
    size_t count = collection.symbols.count;
    ARRAY(const struct symbol *) order = {0};
    bool done = !collection.failed && array_reserve(&order, count);
    for (size_t i = 0; done && i < count; i++)
        order.items[order.count++] = &collection.symbols.items[i];
    array_sort(&order, compare_symbols);
    for (size_t i = 0; done && i < order.count; i++)
        done = add_extent(functions, order.items[i]);
    free(order.items);
    free(collection.symbols.items);
    return done;
}

void functions_free(struct functions *functions)
{
    free(functions->list.items);
    free(functions->extents.items);
    free(functions->aliases.items);
    map_free(&functions->by_address);
    map_free(&functions->by_image);
    map_free(&functions->by_name);
    names_free(&functions->names);
    arena_free(&functions->storage);
}

// The number of the last extent that starts at or before the address, or 0.
static size_t preceding(const struct functions *functions, uint64_t address)
{
    size_t low = 0, high = functions->extents.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (functions->extents.items[middle].symbol.start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct function *create(struct functions *functions, struct function model)
{
    model.index = functions->count;
    struct function *function = arena_copy(&functions->storage, &model, sizeof model);
    if (!model.name || !function || !array_push(&functions->list, function))
        return NULL;
    functions->count++;
    return function;
}

static const struct function *remember(struct map *map, uint64_t key, struct function *function)
{
    return function && map_put_pointer(map, key, function) ? function : NULL;
}

static bool is_cold_part(const char *name)
{
    const char *suffix = strstr(name, ".cold");
    return suffix && (suffix[strlen(".cold")] == '\0' || suffix[strlen(".cold")] == '.');
}

// Of several names, the one that the source defines goes first. `defined` may be NULL.
static const struct function *create_named(struct functions *functions, const struct extent *extent,
                                           const char *defined)
{
    const struct symbol *symbol = &extent->symbol;
    struct function model = {.symbol = symbol->name,
                             .image = symbol->image,
                             .start = symbol->start,
                             .size = symbol->size,
                             .is_stub = is_stub_name(text_of(symbol->name))};
    for (size_t i = 0; i < extent->name_count; i++) {
        const char *alias = functions->aliases.items[extent->first_name + i];
        model.is_setjmp |= is_setjmp_name(alias);
        if (defined && strcmp(alias, defined) == 0)
            model.symbol = alias;
    }
    model.name = program_display_name(functions->program, model.symbol);
    return create(functions, model);
}

static const struct function *function_of(struct functions *functions, size_t number)
{
    struct extent *extent = &functions->extents.items[number - 1];
    if (extent->function)
        return extent->function;
    bool is_cold = is_cold_part(extent->symbol.name);
    if (!is_cold && extent->name_count == 1)
        return extent->function = create_named(functions, extent, NULL);

    struct location location;
    struct error unused;
    if (!program_locate(functions->program, extent->symbol.start, &location, &unused))
        return NULL;
    size_t hot = is_cold ? preceding(functions, location.entry) : 0;
    const struct symbol *whole = hot ? &functions->extents.items[hot - 1].symbol : NULL;
    if (whole && whole->start == location.entry && !is_cold_part(whole->name))
        return extent->function = function_of(functions, hot);
    return extent->function =
               create_named(functions, extent, location.frames[location.depth - 1].function);
}

const struct function *functions_nameless(struct functions *functions, const struct image *image)
{
    const struct function *known = map_get_pointer(&functions->by_image, (uintptr_t)image);
    if (known)
        return known;
    struct function model = {.name = "(no symbol)", .image = image, .kind = FUNCTION_NAMELESS};
    return remember(&functions->by_image, (uintptr_t)image, create(functions, model));
}

const struct function *functions_at(struct functions *functions, uint64_t address)
{
    if (!functions->program)
        return functions_nameless(functions, NULL);
    size_t last = preceding(functions, address), sized = covering(functions, last, address);
    bool last_is_unsized = last && functions->extents.items[last - 1].symbol.size == 0;
    if (sized)
        return function_of(functions, last_is_unsized ? last : sized);

    // Only the symbolizer knows where images and sections end.
    struct location location;
    struct error unused;
    if (!program_locate(functions->program, address, &location, &unused))
        return NULL;
    if (location.image && location.symbol && last_is_unsized)
        return function_of(functions, last);
    if (location.image)
        return functions_nameless(functions, location.image);
    return functions_outside(functions);
}

const struct function *functions_outside(struct functions *functions)
{
    if (!functions->outside)
        functions->outside =
            create(functions, (struct function){.name = "(outside)", .kind = FUNCTION_OUTSIDE});
    return functions->outside;
}

const struct function *functions_recall(struct functions *functions, struct function model)
{
    model.name = program_display_name(functions->program, model.symbol);
    return create(functions, model);
}

const struct function *functions_discover(struct functions *functions, uint64_t address,
                                          const struct image *image)
{
    const struct function *known = map_get_pointer(&functions->by_address, address);
    if (known)
        return known;
    char name[sizeof "0x0123456789abcdef"];
    int length = snprintf(name, sizeof name, "0x%" PRIx64, address);
    struct function model = {.name = arena_copy(&functions->storage, name, (size_t)length),
                             .image = image,
                             .start = address,
                             .kind = FUNCTION_DISCOVERED};
    return remember(&functions->by_address, address, create(functions, model));
}

const struct function *functions_linkage_table(struct functions *functions)
{
    struct function model = {.name = "(PLT)", .kind = FUNCTION_DISCOVERED, .is_stub = true};
    if (!functions->linkage_table)
        functions->linkage_table = create(functions, model);
    return functions->linkage_table;
}

const struct function *functions_named(struct functions *functions, struct text name)
{
    size_t number;
    if (!names_add(&functions->names, name, &number))
        return NULL;
    const struct function *known = map_get_pointer(&functions->by_name, number);
    if (known)
        return known;
    struct function model = {.name = functions->names.list.items[number].start};
    return remember(&functions->by_name, number, create(functions, model));
}

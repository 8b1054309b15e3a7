#include "program/demangle.h"

#include "base/buffer.h"

#include <libiberty/demangle.h>
#include <stdlib.h>

// NULL when memory runs out.
static const char *demangle(struct arena *storage, const char *name)
{
    // A symbol's version, "@@GLIBCXX_3.4", is no part of the mangling.
    const char *version = strchrnul(name, '@');
    char *bare = strndup(name, (size_t)(version - name));
    char *plain = bare ? cplus_demangle(bare, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI) : NULL;
    struct buffer whole = {0};
    buffer_add(&whole, plain ? plain : name);
    buffer_add(&whole, plain ? version : "");
    const char *kept = whole.failed ? NULL : arena_copy(storage, whole.bytes, whole.length);
    buffer_free(&whole);
    free(plain);
    free(bare);
    return kept;
}

const char *demangler_apply(struct demangler *demangler, const char *name)
{
    size_t number;
    if (!name_is_mangled(name) || !array_reserve(&demangler->plain, 1) ||
        !names_add(&demangler->mangled, text_of(name), &number))
        return name;
    if (number == demangler->plain.count)
        demangler->plain.items[demangler->plain.count++] = demangle(&demangler->storage, name);
    return demangler->plain.items[number] ? demangler->plain.items[number] : name;
}

void demangler_free(struct demangler *demangler)
{
    names_free(&demangler->mangled);
    free(demangler->plain.items);
    arena_free(&demangler->storage);
}

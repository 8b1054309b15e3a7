#include "program/demangle.h"

#include "base/buffer.h"

#include <setjmp.h>
#include <stdlib.h>

#ifdef WITHOUT_IBERTY
static bool spell_out(struct buffer *text, const char *name)
{
    (void)text, (void)name;
    return false;
}
#else
#include <libiberty/demangle.h>

// A name refers back to its own parts, so 300 bytes can spell out more than any memory holds.
enum {
    MAX_SPELLING = 64 << 10
};

struct spelling {
    struct buffer *text;
    jmp_buf too_long; // libiberty has no other way to stop
};

static void add_piece(const char *piece, size_t length, void *context)
{
    struct spelling *spelling = context;
    buffer_add_bytes(spelling->text, piece, length);
    if (spelling->text->failed || spelling->text->length > MAX_SPELLING)
        longjmp(spelling->too_long, 1);
}

static bool spell_out(struct buffer *text, const char *name)
{
    const int style = DMGL_PARAMS | DMGL_ANSI;
    struct spelling spelling = {.text = text};
    if (setjmp(spelling.too_long))
        return false;
    // Rust's older names are valid C++ names too.
    if (rust_demangle_callback(name, style, add_piece, &spelling))
        return true;
    text->length = 0;
    return cplus_demangle_v3_callback(name, style, add_piece, &spelling);
}
#endif

// NULL if the name stays as it is.
static const char *demangle(struct demangler *demangler, const char *name)
{
    // A symbol's version, "@@GLIBCXX_3.4" or "@plt", is no part of the mangling.
    const char *version = strchrnul(name, '@');
    char *bare = strndup(name, (size_t)(version - name));
    struct buffer text = {0};
    bool is_spelled = bare && spell_out(&text, bare);
    buffer_add(&text, version);
    const char *plain = NULL;
    if (!bare || text.failed ||
        (is_spelled && !(plain = arena_copy(&demangler->storage, text.bytes, text.length))))
        demangler->out_of_memory = true;
    buffer_free(&text);
    free(bare);
    return plain;
}

const char *demangler_apply(struct demangler *demangler, const char *name)
{
    if (!name_is_mangled(name))
        return name;
    size_t number;
    if (!array_reserve(&demangler->plain, 1) ||
        !names_add(&demangler->mangled, text_of(name), &number)) {
        demangler->out_of_memory = true;
        return name;
    }
    if (number == demangler->plain.count)
        demangler->plain.items[demangler->plain.count++] = demangle(demangler, name);
    return demangler->plain.items[number] ? demangler->plain.items[number] : name;
}

void demangler_free(struct demangler *demangler)
{
    names_free(&demangler->mangled);
    free(demangler->plain.items);
    arena_free(&demangler->storage);
}

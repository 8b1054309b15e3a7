#include "analysis/traps/trap_kinds.h"

#include "analysis/callstack/vector_table.h"
#include "isa/backend.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    NAME_SIZE = 40
};

static const struct trap_kind system_call = {TRAP_SYSTEM_CALL, "system call"},
                              fault = {TRAP_FAULT, "fault"},
                              interrupt = {TRAP_INTERRUPT, "interrupt"},
                              unknown = {TRAP_UNKNOWN, "interrupt or fault"};

uint32_t site_first_word(const struct code *code, const struct site *site)
{
    return site->opcode || !code->program ? site->opcode
                                          : isa_first_word(program_bytes(code->program, site->pc));
}

static struct trap_kind *keep(struct trap_kinds *kinds, enum trap_class class, struct text name)
{
    struct arena *storage = &kinds->code->storage;
    struct trap_kind kind = {class, arena_copy(storage, name.start, name.length)};
    return kind.name ? arena_copy(storage, &kind, sizeof kind) : NULL;
}

// A handler that serves several slots keeps only the class that they share.
static bool add_slot(void *context, size_t slot, uint64_t handler)
{
    struct trap_kinds *kinds = context;
    char irq[NAME_SIZE];
    snprintf(irq, sizeof irq, "IRQ %zu", slot - VECTOR_FIRST_IRQ);
    const char *name = slot < VECTOR_FIRST_IRQ ? vector_slot_name(slot) : irq;
    if (!name)
        return true;
    struct stated_cause cause = {text_of(name), .is_interrupt = true};
    enum trap_class class = trap_classify(kinds->code->isa, &cause);
    struct trap_kind *kind = map_get_pointer(&kinds->by_handler, handler);
    if (!kind)
        return (kind = keep(kinds, class, cause.name)) &&
               map_put_pointer(&kinds->by_handler, handler, kind);
    *kind = kind->class != class ? unknown : class == TRAP_FAULT ? fault : interrupt;
    return true;
}

// How a handler was reached is no other cause, so "PendSV (tail chain)" is the kind "PendSV".
static struct trap_kind *named_kind(struct trap_kinds *kinds, const struct trap_cause *cause)
{
    struct stated_cause stated = {text_of(cause->name), cause->number, 0, cause->has_number,
                                  cause->is_interrupt};
    enum trap_class class = trap_classify(kinds->code->isa, &stated);
    char numbered[NAME_SIZE];
    snprintf(numbered, sizeof numbered, "%s %" PRIu64,
             cause->is_interrupt ? "interrupt" : "exception", cause->number);
    struct text name = text_of(cause->name[0] ? cause->name : numbered);
    const char *detail = class == TRAP_FAULT ? NULL : text_find(name, " (");
    name = detail ? text_between(name.start, detail) : name;
    size_t number;
    if (!names_add(&kinds->names, name, &number))
        return NULL;
    struct trap_kind *kind = map_get_pointer(&kinds->by_name, number);
    if (!kind && (kind = keep(kinds, class, name)) &&
        !map_put_pointer(&kinds->by_name, number, kind))
        return NULL;
    return kind;
}

static const struct trap_kind *stated_kind(struct trap_kinds *kinds, const struct trap_cause *cause)
{
    struct trap_kind *kind = map_get_pointer(&kinds->by_cause, (uintptr_t)cause);
    if (kind)
        return kind;
    kind = named_kind(kinds, cause);
    return kind && map_put_pointer(&kinds->by_cause, (uintptr_t)cause, kind) ? kind : NULL;
}

const struct trap_kind *trap_kind_of(struct trap_kinds *kinds, const struct stack_frame *frame,
                                     bool follows_fault)
{
    const struct trap_cause *cause = frame->cause;
    bool is_some_fault = strcmp(cause->name, fault.name) == 0;
    if (cause->has_number || (cause->name[0] && !is_some_fault))
        return stated_kind(kinds, cause);
    if (!kinds->has_read_table && !vector_table_each(kinds->code, add_slot, kinds))
        return NULL;
    kinds->has_read_table = true;
    const struct trap_kind *listed = map_get_pointer(&kinds->by_handler, frame->function->start);
    if (listed && listed->class != TRAP_UNKNOWN)
        return listed;
    if (cause->is_interrupt || is_some_fault)
        return is_some_fault ? &fault : &interrupt;
    const struct site *site = frame->call_site;
    if (site && site->instruction.kind == INSTRUCTION_SYSTEM_CALL &&
        opcode_requests_service(kinds->code->isa, site->is_thumb,
                                site_first_word(kinds->code, site)))
        return &system_call;
    return follows_fault ? &fault : &unknown;
}

void trap_kinds_free(struct trap_kinds *kinds)
{
    map_free(&kinds->by_handler);
    map_free(&kinds->by_cause);
    map_free(&kinds->by_name);
    names_free(&kinds->names);
}

#include "analysis/faults/registers.h"

#include <inttypes.h>
#include <stdlib.h>

bool register_space_open(struct register_space *space, const struct run *run, unsigned groups,
                         struct error *error)
{
    const struct trace_facts *facts = trace_facts(run->trace);
    if (!run->program && (!(facts->supplies & CONTENT_OPCODES) || facts->isa == ISA_UNKNOWN ||
                          isa_info(facts->isa)->has_any_length))
        return error_set(error,
                         "%s does not show which registers its instructions use; give the "
                         "program's ELF file too",
                         facts->input->name);
    space->decoder = use_decoder_open(facts->isa, groups, error);
    if (!space->decoder)
        return false;
    if ((groups & FLAGS_REGISTER) && !isa_info(facts->isa)->has_flags)
        warner_send(&run->warner, "%s has no flags, so --flags adds nothing",
                    isa_info(facts->isa)->name);
    space->code = code_create(run->program, facts->isa, error);
    return space->code != NULL;
}

void register_space_close(struct register_space *space)
{
    use_decoder_close(space->decoder);
    code_free(space->code);
    free(space->by_site.items);
}

static struct register_uses decode(const struct register_space *space, const struct site *site,
                                   const struct event *event)
{
    char opcode[sizeof event->opcode];
    for (size_t i = 0; i < sizeof opcode; i++)
        opcode[i] = (char)(event->opcode >> 8 * i);
    struct encoded_instruction instruction = {
        {opcode, event->flags & HAS_OPCODE ? sizeof opcode : 0}};
    if (site->matches_file && site->address.image) {
        instruction.bytes = program_bytes(space->code->program, site->pc);
        instruction.attributes = site->address.image->attributes;
    }
    return use_decoder_decode(space->decoder, &instruction);
}

const struct register_uses *register_space_uses(struct register_space *space,
                                                const struct event *event)
{
    const struct site *site = code_executed(space->code, event);
    // Only this function makes sites, so a new one has the next index.
    if (!site || (site->index == space->by_site.count &&
                  !array_push(&space->by_site, decode(space, site, event))))
        return NULL;
    const struct register_uses *uses = &space->by_site.items[site->index];
    if (!uses->is_known && space->unknown_count++ == 0)
        space->first_unknown_pc = event->pc;
    return uses;
}

void register_space_add_name(struct buffer *buffer, enum isa isa, uint64_t address)
{
    register_use_add_name(buffer, isa, address % HART_STRIDE / REGISTER_STRIDE);
    if (address >= HART_STRIDE)
        buffer_printf(buffer, " of hart %" PRIu64, address / HART_STRIDE);
}

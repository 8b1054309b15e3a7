#include "analysis/run/markers.h"

#include "isa/cycle_counter.h"

enum verdict {
    NO_MARKER = 1,
    MARKER
};

bool markers_open(struct markers *markers, const char *words, const struct trace *trace,
                  struct program *program, struct error *error)
{
    const struct trace_facts *facts = trace_facts(trace);
    *markers = (struct markers){.isa = facts->isa, .program = program};
    if (!(facts->supplies & CONTENT_INSTRUCTIONS))
        return error_set(error, "%s: this trace has no instructions, so it has no sections",
                         facts->input->name);
    if (words) {
        struct place *place = &markers->place;
        if (!place_parse(place, words, trace, program, error))
            return false;
        markers->needs = place_needs(place);
        return (place->kind != PLACE_RETURN && !place_is_moment(place)) ||
               error_set(error, "--marker takes a function, line, address or opcode, not '%s'",
                         words);
    }
    markers->needs =
        facts->supplies & CONTENT_OPCODES ? CONTENT_OPCODES : facts->supplies & CONTENT_ASSEMBLY;
    if (!markers->needs && !program)
        return error_set(error, "%s: this trace has no opcodes, so its markers need the ELF file",
                         facts->input->name);
    return isa_cycle_counter_name(facts->isa) ||
           error_set(error, "%s: this processor has no usual marker; name one, as in --marker main",
                     facts->input->name);
}

void markers_free(struct markers *markers)
{
    place_free(&markers->place);
    map_free(&markers->verdicts);
}

static bool reads_counter(const struct markers *markers, const struct event *instruction)
{
    if (markers->needs & CONTENT_ASSEMBLY && instruction->assembly.length > 0)
        return isa_assembly_reads_cycle_counter(markers->isa,
                                                event_span(instruction, instruction->assembly));
    return markers->program && isa_code_reads_cycle_counter(
                                   markers->isa, program_bytes(markers->program, instruction->pc));
}

bool markers_check(struct markers *markers, const struct event *instruction, bool *is_there,
                   bool *is_marker, struct error *error)
{
    *is_marker = false;
    if (instruction->flags & IS_BESIDE_CORE)
        return true;
    if (markers->place.kind != PLACE_NONE) {
        bool was_there = *is_there;
        if (!place_holds(&markers->place, instruction, 0, is_there, error))
            return false;
        *is_marker = *is_there && !(was_there && place_has_extent(&markers->place, instruction));
        return true;
    }
    if (instruction->flags & HAS_OPCODE) {
        *is_marker = isa_opcode_reads_cycle_counter(markers->isa, instruction->opcode);
        return true;
    }
    uint64_t known = map_get(&markers->verdicts, instruction->pc);
    *is_marker = known ? known == MARKER : reads_counter(markers, instruction);
    return known || map_put(&markers->verdicts, instruction->pc, *is_marker ? MARKER : NO_MARKER) ||
           error_no_memory(error);
}

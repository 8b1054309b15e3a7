// Walks the function's control flow from its entry. Where paths join, a register stays known if
// they agree on it.
#include "analysis/callstack/constants.h"

#include "isa/backend.h"

#include <stdlib.h>

enum {
    MAX_STEPS = 1 << 16 // instructions that one walk looks at; past that, nothing is known
};

// Where a jump leads, with what is known on all the ways there.
struct join {
    uint64_t pc;
    struct known_registers registers;
    bool is_due;
};

struct walk {
    struct code *code;
    const struct site *goal;
    ARRAY(struct join) joins;
    struct map join_numbers; // by PC, from 1
    ARRAY(size_t) due;
    struct known_registers at_goal;
    size_t steps;
    bool has_reached_goal, is_hopeless, failed;
};

// Returns whether `into` has lost anything.
static bool keep_common(struct known_registers *into, const struct known_registers *other)
{
    uint64_t before = into->known;
    into->known &= other->known;
    for (unsigned i = 0; i < NO_REGISTER; i++)
        into->known &= into->values[i] == other->values[i] ? UINT64_MAX : ~register_bit(i);
    return into->known != before;
}

static void go_to(struct walk *walk, uint64_t pc, const struct known_registers *registers)
{
    size_t number = map_get(&walk->join_numbers, pc);
    bool is_new = number == 0;
    if (is_new && (!array_push(&walk->joins, (struct join){pc, *registers}) ||
                   !map_put(&walk->join_numbers, pc, number = walk->joins.count))) {
        walk->failed = true;
        return;
    }
    struct join *join = &walk->joins.items[number - 1];
    if ((keep_common(&join->registers, registers) || is_new) && !join->is_due) {
        join->is_due = true;
        walk->failed |= !array_push(&walk->due, number - 1);
    }
}

static bool is_in_function(struct walk *walk, uint64_t pc)
{
    const struct function *function = functions_at(&walk->code->functions, pc);
    walk->failed |= !function;
    return function == walk->goal->function;
}

// A word from a literal pool is as constant as the code around it.
static void apply(struct walk *walk, const struct computation *computation,
                  struct known_registers *registers)
{
    const struct computed_access *access = &computation->access;
    computation_apply(computation, isa_word_size(walk->code->isa), registers);
    if (!access->is_literal_word || program_image(walk->code->program, 0)->big_endian)
        return;
    struct text bytes = program_bytes(walk->code->program, (uint64_t)access->offset);
    registers_set(registers, access->data[0], bytes.length >= 4, isa_first_word(bytes));
}

// Up to a jump that is always taken, or a return.
static void walk_from(struct walk *walk, uint64_t pc, struct known_registers registers)
{
    const struct code *code = walk->code;
    bool thumb = walk->goal->is_thumb;
    for (unsigned guards = 0; is_in_function(walk, pc) && walk->steps++ < MAX_STEPS;) {
        if (pc == walk->goal->pc) {
            walk->at_goal = walk->has_reached_goal ? walk->at_goal : registers;
            walk->has_reached_goal = true;
            keep_common(&walk->at_goal, &registers);
        }
        struct text bytes = program_bytes(code->program, pc);
        struct instruction instruction = instruction_decode(code->isa, thumb, pc, bytes);
        struct computation computation =
            computation_of(code->isa, thumb, pc, isa_first_word(bytes));
        struct known_registers before = registers;
        bool is_guarded = guards > 0, jumps = instruction.kind == INSTRUCTION_JUMP;
        guards = is_guarded ? guards - 1 : computation.guards;
        apply(walk, &computation, &registers);
        if (jumps && instruction.is_direct)
            go_to(walk, instruction.target, &registers);
        // A table's targets are not known, so neither is what they bring to any join.
        walk->is_hopeless |= instruction.length == 0 || (jumps && !instruction.is_direct);
        if (instruction.kind == INSTRUCTION_CALL || instruction.kind == INSTRUCTION_SYSTEM_CALL)
            registers.known &= computation_kept_by_calls(code->isa);
        bool leaves = jumps || instruction.kind == INSTRUCTION_RETURN ||
                      instruction.kind == INSTRUCTION_TRAP_RETURN;
        if (walk->is_hopeless || (leaves && !is_guarded && !instruction.is_conditional))
            return;
        if (is_guarded)
            keep_common(&registers, &before);
        pc += instruction.length;
        if (guards == 0 && map_get(&walk->join_numbers, pc)) {
            go_to(walk, pc, &registers);
            return;
        }
    }
}

static bool find_constants(struct code *code, const struct site *site,
                           struct known_registers *registers)
{
    struct walk walk = {code, site};
    if (site->function->kind == FUNCTION_NAMED)
        go_to(&walk, site->function->start, &(struct known_registers){0});
    while (walk.due.count > 0 && !walk.failed && !walk.is_hopeless && walk.steps < MAX_STEPS) {
        struct join *join = &walk.joins.items[walk.due.items[--walk.due.count]];
        join->is_due = false;
        walk_from(&walk, join->pc, join->registers);
    }
    if (!walk.is_hopeless && walk.steps < MAX_STEPS)
        *registers = walk.at_goal;
    free(walk.joins.items);
    free(walk.due.items);
    map_free(&walk.join_numbers);
    return !walk.failed;
}

bool constants_at(struct map *cache, struct code *code, const struct site *site,
                  struct known_registers *registers)
{
    struct known_registers *kept = map_get_pointer(cache, site->index);
    if (!kept && (!(kept = arena_allocate(&code->storage, sizeof *kept)) ||
                  !find_constants(code, site, kept) || !map_put_pointer(cache, site->index, kept)))
        return false;
    *registers = *kept;
    return true;
}

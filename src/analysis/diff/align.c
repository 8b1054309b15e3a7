// Decides which instruction of run A is compared with which of run B.
#include "analysis/diff/pair.h"
#include "analysis/run/bias_evidence.h"
#include "isa/operands.h"

enum {
    PAGE_OFFSET_MASK = 0xfff,
    SAME_PATH = 8, // instructions, for runs to count as having met again
};

static const struct image *image_at(const struct program *program, uint64_t pc)
{
    for (size_t i = 0; i < program_image_count(program); i++) {
        const struct image *image = program_image(program, i);
        if (image_spans(image, image->bias, pc))
            return image;
    }
    return NULL;
}

static const struct program *program_of(const struct pair *pair, size_t side)
{
    return pair->diff->runs[side].program;
}

// Without an ELF file nothing may tell that the machine has 32 bits.
static bool differ_by_sign_extension(uint64_t a, uint64_t b)
{
    return a == (uint64_t)(int32_t)b ? b <= UINT32_MAX
                                     : b == (uint64_t)(int32_t)a && a <= UINT32_MAX;
}

// False if no symbol holds the address.
static bool locate(const struct pair *pair, size_t side, uint64_t pc, struct location *location)
{
    struct error error;
    if (program_locate(pair->diff->runs[side].program, pc, location, &error))
        return location->symbol != NULL;
    pair->queues[side].side->failed = true;
    return false;
}

// Libraries that were not found move too, by whole pages.
__attribute__((noinline)) bool align_lacks_page(const struct pair *pair, uint64_t pc)
{
    const struct program *program = program_of(pair, 0);
    return program && program_image(program, 0)->position_independent && !image_at(program, pc);
}

bool align_same_code(const struct pair *pair, uint64_t a, uint64_t b)
{
    struct location in_a, in_b;
    if (pair->diff->options.has_two_builds && locate(pair, 0, a, &in_a) &&
        locate(pair, 1, b, &in_b))
        return a - in_a.symbol_start == b - in_b.symbol_start &&
               strcmp(in_a.symbol, in_b.symbol) == 0;
    if (a == b)
        return true;
    if (!program_of(pair, 0) || !program_of(pair, 1))
        return differ_by_sign_extension(a, b);
    const struct image *of_a = image_at(program_of(pair, 0), a);
    const struct image *of_b = image_at(program_of(pair, 1), b);
    if (of_a && of_b)
        return a - of_a->bias == b - of_b->bias && of_a->entry == of_b->entry;
    return !of_b && align_lacks_page(pair, a) && ((a ^ b) & PAGE_OFFSET_MASK) == 0;
}

bool align_same_data(const struct pair *pair, uint64_t a, uint64_t b)
{
    const struct program *of_a = program_of(pair, 0), *of_b = program_of(pair, 1);
    if (!of_a || !of_b)
        return false;
    for (size_t i = 0; i < program_image_count(of_a) && i < program_image_count(of_b); i++) {
        uint64_t bias = program_image(of_a, i)->bias;
        if (a >= bias && a - bias == b - program_image(of_b, i)->bias)
            return true;
    }
    return false;
}

// A trace that does not tell its instruction set may be of any machine, so its reader can only
// guess. But it may be of the same machine as the other, and so have that one's ROM.
static struct boot_rom rom_of(const struct pair *pair, size_t side)
{
    const struct trace_facts *facts = pair_facts(pair, side);
    if (facts->isa == ISA_UNKNOWN)
        facts = pair_facts(pair, !side);
    return facts->isa == ISA_UNKNOWN ? (struct boot_rom){0} : facts->habits.boot_rom;
}

bool align_is_boot_code(const struct pair *pair, size_t side)
{
    const struct hart_queue *queue = &pair->queues[side];
    struct diff_event *instruction = hart_queue_head(queue);
    if (queue->was_outside) // the user has said where to begin
        return false;
    if (queue->side->run->program)
        return !image_at(queue->side->run->program, instruction->pc);
    struct boot_rom rom = rom_of(pair, side);
    if (instruction->pc >= rom.end)
        return false;
    for (uint32_t i = 0; instruction && instruction->pc < rom.end && i < rom.max_instructions; i++)
        instruction = hart_queue_after(queue, instruction);
    return instruction && instruction->pc >= rom.ram_start;
}

static bool has_result(struct record record)
{
    return record_effect(record, EVENT_REGISTER_WRITE) || record_effect(record, EVENT_STORE);
}

// The next place to which boot code may have handed over: the target of a jump, up to main. Where
// no ELF file shows main, only a jump that does nothing else is passed over.
static struct diff_event *next_entry(const struct hart_queue *queue, struct diff_event *instruction)
{
    if (!queue->side->has_main) {
        struct instruction decoded = hart_queue_decode(queue, instruction);
        bool only_jumps = decoded.kind == INSTRUCTION_JUMP && !decoded.is_conditional &&
                          !has_result(hart_queue_record(queue, instruction));
        return only_jumps ? hart_queue_after(queue, instruction) : NULL;
    }
    for (struct diff_event *next;; instruction = next) {
        next = hart_queue_after(queue, instruction);
        if (!next || instruction->pc == queue->side->main)
            return NULL;
        if (!hart_queue_follows(queue, instruction, next))
            return next;
    }
}

static void skip_to(struct pair *pair, struct diff_event *const meeting[2], enum unchecked why)
{
    for (size_t side = 0; side < 2; side++) {
        while (pair_head(pair, side) != meeting[side])
            pair_skip(pair, side, why);
    }
}

bool align_start(struct pair *pair)
{
    struct hart_queue *a = &pair->queues[0], *b = &pair->queues[1];
    struct diff_event *meeting[2] = {NULL, NULL};
    for (struct diff_event *x = hart_queue_head(a); x; x = next_entry(a, x)) {
        struct diff_event *y = hart_queue_head(b);
        while (y && !align_same_pc(pair, x, y))
            y = next_entry(b, y);
        if (y && (!meeting[0] || x->index + y->index < meeting[0]->index + meeting[1]->index)) {
            meeting[0] = x;
            meeting[1] = y;
        }
    }
    if (meeting[0])
        skip_to(pair, meeting, UNCHECKED_BOOT_CODE);
    return meeting[0] != NULL;
}

// The instructions of one queue, as far as the horizon.
struct outlook {
    struct diff_event *items[HART_QUEUE_HORIZON + 1];
    size_t count;
    bool reaches_end;
};

static void look_ahead(const struct hart_queue *queue, struct outlook *outlook)
{
    outlook->count = 0;
    outlook->reaches_end = true;
    for (struct diff_event *each = hart_queue_head(queue); each;
         each = hart_queue_after(queue, each)) {
        outlook->items[outlook->count++] = each;
        outlook->reaches_end =
            hart_queue_record(queue, each).end == queue->events.items + queue->events.count;
    }
}

static bool take_same_path(const struct pair *pair, const struct outlook outlooks[2], size_t a,
                           size_t b)
{
    for (size_t i = 0; i < SAME_PATH; i++) {
        if (a + i == outlooks[0].count || b + i == outlooks[1].count)
            return i > 0 && outlooks[a + i < outlooks[0].count].reaches_end;
        if (!align_same_pc(pair, outlooks[0].items[a + i], outlooks[1].items[b + i]))
            return false;
    }
    return true;
}

bool align_rejoin(struct pair *pair, enum unchecked why)
{
    struct outlook outlooks[2];
    look_ahead(&pair->queues[0], &outlooks[0]);
    look_ahead(&pair->queues[1], &outlooks[1]);
    for (size_t sum = 0; sum < outlooks[0].count + outlooks[1].count; sum++) {
        for (size_t a = 0; a <= sum && a < outlooks[0].count; a++) {
            if (sum - a >= outlooks[1].count || !take_same_path(pair, outlooks, a, sum - a))
                continue;
            skip_to(pair, (struct diff_event *[]){outlooks[0].items[a], outlooks[1].items[sum - a]},
                    why);
            pair->is_in_step = false;
            pair->traps[0] = pair->traps[1] = (struct diff_event){0};
            return true;
        }
    }
    return false;
}

// The core's latest instruction before a position.
static struct diff_event *core_before(const struct hart_queue *queue, struct diff_event *position)
{
    do
        position = hart_queue_before(queue, position);
    while (position && position->flags & IS_BESIDE_CORE);
    return position;
}

bool align_jumps_to_itself(const struct hart_queue *queue)
{
    struct diff_event *latest =
        queue->head > 0 ? core_before(queue, queue->events.items + queue->head) : NULL;
    if (!latest)
        return false;
    struct instruction last = hart_queue_decode(queue, latest);
    if (last.kind == INSTRUCTION_JUMP && last.is_direct && !last.is_conditional)
        return last.target == latest->pc;
    const struct diff_event *before = core_before(queue, latest);
    return before && before->pc == latest->pc &&
           (last.kind == INSTRUCTION_JUMP || last.kind == INSTRUCTION_UNKNOWN);
}

bool align_is_idling(const struct hart_queue *queue)
{
    const struct diff_event *head = hart_queue_head(queue), *latest = hart_queue_latest(queue);
    return head && latest && head->pc == latest->pc && align_jumps_to_itself(queue);
}

// The instruction's write to a data register; NULL if it has none, or also stores or traps.
static const struct diff_event *sole_result(struct record record)
{
    const struct diff_event *result = NULL;
    for (const struct diff_event *effect = record.instruction + 1; effect < record.end; effect++) {
        if (effect->kind == EVENT_STORE || effect->kind == EVENT_TRAP)
            return NULL;
        if (effect->kind == EVENT_REGISTER_WRITE && effect->register_id < REGISTER_FLAGS)
            result = effect;
    }
    return result;
}

// The head trapped, and the other trace goes straight to the handler.
static bool is_omitted_trap(const struct pair *pair, size_t side)
{
    const struct hart_queue *queue = &pair->queues[side];
    struct diff_event *head = hart_queue_head(queue), *next = hart_queue_after(queue, head);
    if (!pair_facts(pair, !side)->habits.omits_trapping_instructions)
        return false;
    if (head->flags & IS_UNRETIRED && next && next->flags & IS_UNRETIRED)
        return true; // so did the handler's first instruction
    if (!align_meets(pair, side, next, hart_queue_head(&pair->queues[!side])))
        return false;
    if (head->flags & IS_UNRETIRED)
        return true;
    uint8_t kind = hart_queue_decode(queue, head).kind;
    bool may_trap = kind == INSTRUCTION_SYSTEM_CALL ||
                    (kind == INSTRUCTION_PLAIN && !(head->flags & IS_BESIDE_CORE) &&
                     !sole_result(hart_queue_record(queue, head)));
    return may_trap && !hart_queue_follows(queue, head, next);
}

// Finds the other run's head further on in this queue, if this trace logs a slow instruction only
// at its write-back. The instructions before it must agree, and not write its register. Only the
// other run shows that the instruction is late, so trace/program_order.h cannot place it.
static struct diff_event *find_overtaken(const struct pair *pair, size_t side)
{
    const struct hart_queue *queue = &pair->queues[side], *other = &pair->queues[!side];
    struct diff_event *slow = hart_queue_head(other), *own = hart_queue_head(queue);
    struct diff_event *theirs = hart_queue_after(other, slow);
    const struct diff_event *result = sole_result(hart_queue_record(other, slow));
    // The trace that is in order is the one that goes on at the next address.
    if (!result || !theirs || !hart_queue_follows(other, slow, theirs))
        return NULL;
    uint32_t most = queue->side->facts->habits.max_overtakers;
    for (uint32_t i = 0; i < most && align_meets(pair, side, own, theirs); i++) {
        if (record_write(hart_queue_record(queue, own), result->register_id))
            return NULL;
        own = hart_queue_after(queue, own);
        theirs = hart_queue_after(other, theirs);
    }
    return align_meets(pair, side, own, slow) && !align_meets(pair, side, own, theirs) ? own : NULL;
}

static bool is_offloadable(const struct pair *pair, size_t side,
                           const struct diff_event *instruction)
{
    const struct hart_queue *queue = &pair->queues[side];
    bool (*is_named)(struct text) = isa_operands(queue->side->isa)->names_offloadable;
    if (instruction->flags & IS_BESIDE_CORE)
        return true;
    struct instruction decoded = hart_queue_decode(queue, instruction);
    return decoded.kind == INSTRUCTION_UNKNOWN && is_named
               ? is_named(diff_assembly(pair->diff, side, instruction->pc))
               : decoded.is_offloadable;
}

// Where the coprocessor's instructions go among the core's is sometimes a guess. Each unit keeps
// its own order, so the other run's head may be the next instruction of the unit that is not at our
// head.
static struct diff_event *find_in_other_unit(const struct pair *pair, size_t side)
{
    const struct hart_queue *queue = &pair->queues[side];
    if (queue->side->facts->habits.offloading.longest_run == 0)
        return NULL;
    struct diff_event *each = hart_queue_head(queue);
    bool is_offloaded = is_offloadable(pair, side, each);
    while (each && is_offloadable(pair, side, each) == is_offloaded)
        each = hart_queue_after(queue, each);
    return align_meets(pair, side, each, pair_head(pair, !side)) ? each : NULL;
}

// Some producers log x86's string instructions once, and others once for each element.
static bool is_repeated_string_instruction(const struct pair *pair, size_t side)
{
    const struct hart_queue *queue = &pair->queues[side];
    const struct diff_event *head = hart_queue_head(queue), *latest = hart_queue_latest(queue);
    return isa_info(queue->side->isa)->has_any_length && latest && latest->pc == head->pc &&
           pair_facts(pair, !side)->shows.stores != SHOWS_ALL &&
           hart_queue_decode(queue, head).kind == INSTRUCTION_PLAIN;
}

// The head is the store that stopped the run, and was given the address that follows it.
static bool is_misplaced_stop(const struct pair *pair, size_t side)
{
    const struct hart_queue *queue = &pair->queues[side];
    struct diff_event *head = hart_queue_head(queue), moved = *head;
    struct record record = hart_queue_record(queue, head);
    moved.pc -= head->size;
    return queue->side->facts->habits.misplaces_last_instruction &&
           !pair_facts(pair, !side)->habits.misplaces_last_instruction && queue->side->has_ended &&
           record.end == queue->events.items + queue->events.count &&
           record_effect(record, EVENT_STORE) &&
           align_meets(pair, side, &moved, pair_head(pair, !side));
}

static bool skip_keeping_traps(struct pair *pair, size_t side, enum unchecked why)
{
    traps_note(pair, side, hart_queue_record(&pair->queues[side], pair_head(pair, side)));
    pair_skip(pair, side, why);
    return true;
}

bool align_heads(struct pair *pair)
{
    for (size_t side = 0; side < 2; side++) {
        if (align_is_idling(&pair->queues[side]))
            return skip_keeping_traps(pair, side, UNCHECKED_IDLE_LOOP);
        if (is_repeated_string_instruction(pair, side))
            return skip_keeping_traps(pair, side, UNCHECKED_REPEAT);
        if (is_misplaced_stop(pair, side)) {
            pair_head(pair, side)->pc -= pair_head(pair, side)->size;
            return true;
        }
        struct diff_event *late = find_overtaken(pair, side);
        if (late || (late = find_in_other_unit(pair, side))) {
            hart_queue_hoist(&pair->queues[side], late);
            return pair_leave_unchecked(pair, UNCHECKED_ORDER);
        }
    }
    for (size_t side = 0; side < 2; side++) {
        if (is_omitted_trap(pair, side))
            return skip_keeping_traps(pair, side, UNCHECKED_TRAPPING);
    }
    return false;
}

// Decides which instruction of run A is compared with which of run B.
#include "analysis/diff/pair.h"
#include "analysis/run/bias_evidence.h"

enum {
    PAGE_OFFSET_MASK = 0xfff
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
    // Libraries that were not given move too, by whole pages.
    return !of_a && !of_b && program_image(program_of(pair, 0), 0)->position_independent &&
           ((a ^ b) & PAGE_OFFSET_MASK) == 0;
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

bool align_is_boot_code(const struct hart_queue *queue)
{
    struct diff_event *instruction = hart_queue_head(queue);
    if (queue->was_outside) // the user has said where to begin
        return false;
    if (queue->side->run->program)
        return !image_at(queue->side->run->program, instruction->pc);
    struct boot_rom rom = queue->side->facts->habits.boot_rom;
    if (instruction->pc >= rom.end)
        return false;
    while (instruction && instruction->pc < rom.end && instruction->index <= rom.max_instructions)
        instruction = hart_queue_after(queue, instruction);
    return instruction && instruction->pc >= rom.ram_start;
}

// The next place to which boot code may have handed over: the target of a jump, up to main.
static struct diff_event *next_entry(const struct hart_queue *queue, struct diff_event *instruction)
{
    for (struct diff_event *next;; instruction = next) {
        next = hart_queue_after(queue, instruction);
        if (!next || (queue->side->has_main && instruction->pc == queue->side->main))
            return NULL;
        if (!hart_queue_follows(queue, instruction, next))
            return next;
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
    for (size_t side = 0; meeting[0] && side < 2; side++) {
        for (; hart_queue_head(&pair->queues[side]) != meeting[side]; pair->result.boot[side]++)
            hart_queue_pass(&pair->queues[side]);
    }
    return meeting[0] != NULL;
}

bool align_jumps_to_itself(const struct hart_queue *queue)
{
    if (!queue->site)
        return false;
    struct instruction last = queue->site->instruction;
    if (last.kind == INSTRUCTION_JUMP && last.is_direct && !last.is_conditional)
        return last.target == queue->site->pc;
    return queue->was_repeat && (last.kind == INSTRUCTION_JUMP || last.kind == INSTRUCTION_UNKNOWN);
}

static bool meets(const struct pair *pair, size_t side, const struct diff_event *own,
                  const struct diff_event *other)
{
    return own && other &&
           (side == 0 ? align_same_pc(pair, own, other) : align_same_pc(pair, other, own));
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
    if (head->flags & IS_UNRETIRED && next && next->flags & IS_UNRETIRED)
        return true; // so did the handler's first instruction
    if (!meets(pair, side, next, hart_queue_head(&pair->queues[!side])))
        return false;
    if (head->flags & IS_UNRETIRED)
        return true;
    if (!pair->queues[!side].side->facts->habits.omits_trapping_instructions)
        return false;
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
    for (uint32_t i = 0; i < most && meets(pair, side, own, theirs); i++) {
        if (record_write(hart_queue_record(queue, own), result->register_id))
            return NULL;
        own = hart_queue_after(queue, own);
        theirs = hart_queue_after(other, theirs);
    }
    return meets(pair, side, own, slow) && !meets(pair, side, own, theirs) ? own : NULL;
}

bool align_heads(struct pair *pair)
{
    for (size_t side = 0; side < 2; side++) {
        struct hart_queue *queue = &pair->queues[side];
        if (align_jumps_to_itself(queue) && hart_queue_head(queue)->pc == queue->site->pc) {
            hart_queue_pass(queue);
            return true;
        }
        struct diff_event *late = find_overtaken(pair, side);
        if (late) {
            hart_queue_hoist(queue, late);
            pair->result.reordered++;
            return true;
        }
    }
    for (size_t side = 0; side < 2; side++) {
        if (is_omitted_trap(pair, side)) {
            hart_queue_pass(&pair->queues[side]);
            pair->result.traps[side]++;
            return true;
        }
    }
    return false;
}

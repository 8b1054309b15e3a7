#include "analysis/run/bias_evidence.h"

#include "isa/instruction.h"
#include "isa/operands.h"
#include "program/linked.h"
#include "trace/range.h"

#include <sys/param.h>

enum {
    BITS_FALLS_THROUGH = 1,
    BITS_INSTRUCTION_START = 2,
    BITS_AFTER_CALL = 4,
    BITS_FUNCTION_START = 6,
    BITS_OPCODE = 6,
    BITS_BRANCH_TARGET = 8,
    BITS_CALL_TARGET = 24,

    LONGEST_CALL = 8,        // bytes
    LONGEST_SWEEP = 16 << 10 // from a function's start to a sample
};

static size_t find_in_instruction(struct bias_evidence_finder *finder, const struct event *event,
                                  struct bias_evidence *evidence_list)
{
    struct bias_evidence here = {.address = event->pc & finder->address_mask,
                                 .kind = EVIDENCE_FLOW,
                                 .size = event->size,
                                 .is_thumb = event->flags & IS_THUMB};
    if (event->flags & IS_BESIDE_CORE)
        return 0;
    struct unfinished_evidence *latest = &finder->unfinished[event->hart % EVIDENCE_HARTS];
    size_t count = 0;
    if (latest->is_present && latest->hart == event->hart) {
        evidence_list[count] = latest->evidence;
        evidence_list[count++].detail = here.address;
    }
    // An opcode says more than the flow, which a trap that the trace does not show can bend.
    bool has_retired = !(event->flags & IS_UNRETIRED), has_opcode = event->flags & HAS_OPCODE;
    *latest = (struct unfinished_evidence){here, event->hart, has_retired && !has_opcode};
    if (has_retired && has_opcode) {
        here.kind = EVIDENCE_OPCODE;
        here.detail = event->opcode;
        evidence_list[count++] = here;
    }
    return count;
}

size_t bias_evidence_find(struct bias_evidence_finder *finder, const struct event *event,
                          struct bias_evidence evidence_list[EVIDENCE_PER_EVENT])
{
    // A line that was not understood may have been an instruction.
    if (event_breaks_flow(event) || (event->flags & IS_UNPARSED))
        bias_evidence_forget(finder);
    else if (event->kind == EVENT_TRAP)
        bias_evidence_interrupt(finder, event->hart);
    if (!bias_evidence_is_in_code(event))
        return 0;
    if (event->kind == EVENT_INSTRUCTION)
        return find_in_instruction(finder, event, evidence_list);
    uint64_t pc = event->pc & finder->address_mask;
    bool is_entry = event->kind == EVENT_ENTRY;
    evidence_list[0] =
        (struct bias_evidence){.address = pc,
                               .kind = is_entry ? EVIDENCE_FUNCTION : EVIDENCE_SAMPLE,
                               .is_exact = event->flags & IS_EXACT_PC};
    if (!is_entry || !(event->flags & HAS_ADDRESS))
        return 1;
    evidence_list[1] =
        (struct bias_evidence){event->address & finder->address_mask, pc, EVIDENCE_CALL_SITE};
    return 2;
}

void bias_evidence_forget(struct bias_evidence_finder *finder)
{
    for (size_t i = 0; i < EVIDENCE_HARTS; i++)
        finder->unfinished[i].is_present = false;
}

struct event bias_evidence_instruction_of(const struct event *range, size_t n)
{
    const struct range_instruction *instruction = event_range_instruction(range, n);
    uint32_t inherited = n + 1 == range->count ? IS_THUMB | IS_UNRETIRED : IS_THUMB;
    return (struct event){.kind = EVENT_INSTRUCTION,
                          .flags = HAS_PC | instruction->flags | (range->flags & inherited),
                          .hart = range->hart,
                          .size = instruction->size,
                          .opcode = instruction->opcode,
                          .pc = instruction->pc};
}

// Unknown where neither the trace nor a symbol tells whether the bytes are Thumb.
static struct instruction decode(const struct image *image, uint64_t address, bool is_thumb)
{
    if (isa_info(image->isa)->has_thumb_state && !is_thumb) {
        struct symbol function = linked_function(image, address);
        if (!function.name)
            return (struct instruction){0};
        is_thumb = function.is_thumb;
    }
    return instruction_decode(image->isa, is_thumb, address, linked_code(image, address));
}

static int weigh_opcode(const struct bias_evidence *evidence, const struct image *image,
                        uint64_t address)
{
    struct text bytes = linked_code(image, address);
    // Most of the biases that are tried end here, without the cost of decoding.
    if (isa_info(image->isa)->has_any_length && bytes.length > 0 &&
        (uint8_t)bytes.start[0] != (uint8_t)evidence->detail)
        return EVIDENCE_CONTRADICTED;
    size_t length = decode(image, address, evidence->is_thumb).length;
    if (length == 0)
        return 0;
    // Some cores log a compressed instruction as the one that it expands to.
    bool (*is_compressed)(uint32_t) = isa_operands(image->isa)->is_compressed;
    if (is_compressed && length == 2 && !is_compressed((uint32_t)evidence->detail))
        return 0;
    for (size_t i = 0; i < MIN(length, sizeof(uint32_t)); i++) {
        if ((uint8_t)bytes.start[i] != (uint8_t)(evidence->detail >> 8 * i))
            return EVIDENCE_CONTRADICTED;
    }
    return BITS_OPCODE;
}

// Whether the step from a plain instruction can be the end of a hardware loop.
static bool loops_back(const struct image *image, uint64_t address, uint64_t next)
{
    if (next > address || isa_info(image->isa)->has_any_length)
        return false;
    struct symbol function = linked_function(image, address);
    return function.name && next > function.start;
}

// `following` is where the flow goes on if the instruction transfers nothing.
static int weigh_step(struct instruction instruction, const struct image *image, uint64_t following,
                      uint64_t next, bool is_thumb)
{
    bool is_plain = instruction.kind == INSTRUCTION_PLAIN;
    if (next == following) {
        // Thumb's IT can make any instruction conditional.
        bool may_fall_through = is_plain || instruction.is_conditional ||
                                instruction.may_be_plain || isa_info(image->isa)->has_thumb_state ||
                                (instruction.is_direct && instruction.target == next);
        // A trace that is filtered by address leaves callees out.
        bool must_leave = (instruction.is_direct && instruction.kind != INSTRUCTION_CALL) ||
                          instruction.kind == INSTRUCTION_RETURN;
        return may_fall_through ? BITS_FALLS_THROUGH : must_leave ? EVIDENCE_CONTRADICTED : 0;
    }
    if (instruction.is_direct && instruction.target == next)
        return BITS_BRANCH_TARGET;
    if (!is_plain && !instruction.is_direct)
        return 0;
    // What a core hands to its coprocessor is logged out of order.
    bool is_bypassed =
        decode(image, following, is_thumb).is_offloadable ||
        (instruction.is_direct && decode(image, instruction.target, is_thumb).is_offloadable);
    return is_bypassed ? 0 : EVIDENCE_CONTRADICTED;
}

static int weigh_flow(const struct bias_evidence *evidence, const struct image *image,
                      uint64_t address, uint64_t next)
{
    bool is_thumb = evidence->is_thumb;
    struct instruction instruction = decode(image, address, is_thumb);
    // A repeated PC is x86's rep prefix, or a replay.
    if (instruction.kind == INSTRUCTION_UNKNOWN || instruction.length == 0 || next == address)
        return 0;
    if (evidence->size && evidence->size != instruction.length)
        return EVIDENCE_CONTRADICTED;
    uint64_t following = address + instruction.length;
    if (instruction.has_delay_slot && next == following)
        return BITS_FALLS_THROUGH;
    // A branch may skip its slot, and some traces leave slots out.
    if (instruction.has_delay_slot)
        following += instruction.length;
    int bits = weigh_step(instruction, image, following, next, is_thumb);
    if (bits != EVIDENCE_CONTRADICTED || instruction.kind != INSTRUCTION_PLAIN)
        return bits;
    struct instruction before = decode(image, address - instruction.length, is_thumb);
    if (before.has_delay_slot)
        return weigh_step(before, image, following, next, is_thumb);
    return loops_back(image, address, next) ? 0 : EVIDENCE_CONTRADICTED;
}

static int weigh_function(const struct image *image, uint64_t address)
{
    struct symbol function = linked_function(image, address);
    return !function.name              ? 0
           : function.start == address ? BITS_FUNCTION_START
                                       : EVIDENCE_CONTRADICTED;
}

static int weigh_call_site(const struct image *image, uint64_t address, uint64_t callee)
{
    int bits = EVIDENCE_CONTRADICTED;
    if (decode(image, address, false).kind == INSTRUCTION_UNKNOWN)
        return 0;
    for (unsigned length = 2; length <= LONGEST_CALL; length++) {
        struct instruction call = decode(image, address - length, false);
        if (call.kind == INSTRUCTION_CALL && call.length == length)
            bits = MAX(bits, call.is_direct && call.target == callee ? BITS_CALL_TARGET
                                                                     : BITS_AFTER_CALL);
    }
    return bits;
}

// A sample must lie at the start of an instruction. Unless that is sure, it is evidence only where
// lengths vary much.
static int weigh_sample(const struct image *image, uint64_t address, bool is_exact)
{
    struct symbol function = linked_function(image, address);
    if (!(is_exact || isa_info(image->isa)->has_any_length) || !function.name ||
        address - function.start > LONGEST_SWEEP)
        return 0;
    struct text bytes = linked_code(image, function.start);
    size_t offset = 0;
    while (offset < address - function.start) {
        size_t length =
            instruction_decode(image->isa, function.is_thumb, 0, text_after(bytes, offset)).length;
        if (length == 0)
            return 0;
        offset += length;
    }
    return offset == address - function.start ? BITS_INSTRUCTION_START : EVIDENCE_CONTRADICTED;
}

int bias_evidence_weigh(const struct bias_evidence *evidence, const struct image *image,
                        uint64_t bias)
{
    uint64_t address = evidence->address - bias;
    switch (evidence->kind) {
    case EVIDENCE_OPCODE:
        return weigh_opcode(evidence, image, address);
    case EVIDENCE_FLOW:
        return weigh_flow(evidence, image, address, evidence->detail - bias);
    case EVIDENCE_FUNCTION:
        return weigh_function(image, address);
    case EVIDENCE_CALL_SITE:
        return weigh_call_site(image, address, evidence->detail - bias);
    default:
        return weigh_sample(image, address, evidence->is_exact);
    }
}

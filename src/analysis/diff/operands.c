#include "isa/operands.h"
#include "analysis/diff/pair.h"
#include "isa/registers.h"

#include <ctype.h>

_Static_assert((int)DIFF_MAX_OPERANDS >= (int)OPERANDS_MAX, "every operand can be handed back");

// The registers that the text names. The first is left out where it can only be the destination.
static void add_named(struct operand_list *list, enum isa isa, struct record record,
                      struct text assembly)
{
    bool (*only_writes_first)(struct text) = isa_operands(isa)->only_writes_first;
    bool may_be_destination =
        assembly.length > 0 && only_writes_first && only_writes_first(assembly);
    for (size_t i = instruction_mnemonic(isa, assembly).length; i < assembly.length; i++) {
        struct text word = {assembly.start + i, 0};
        for (; i < assembly.length && isalnum((unsigned char)assembly.start[i]); i++)
            word.length++;
        uint32_t id;
        if (word.length == 0 || !register_named(isa, word, &id))
            continue;
        bool is_zero = isa_info(isa)->has_zero_register && id == REGISTER_INTEGER;
        if (!is_zero && !(may_be_destination && record_write(record, id)))
            operand_list_add(list, id);
        may_be_destination = false;
    }
}

size_t operands_of(const struct pair *pair, size_t side, struct record record,
                   uint32_t ids[DIFF_MAX_OPERANDS])
{
    const struct hart_queue *queue = &pair->queues[side];
    const struct diff_event *instruction = record.instruction;
    enum isa isa = queue->side->isa;
    struct operand_list list = {0};
    if (isa_operands(isa)->sources && instruction->flags & HAS_OPCODE)
        isa_operands(isa)->sources(instruction->opcode, isa_word_size(isa), &list);
    else
        add_named(&list, isa, record, diff_assembly(pair->diff, side, instruction->pc));
    if (isa_info(isa)->has_flags && hart_queue_decode(queue, instruction).is_conditional)
        operand_list_add(&list, REGISTER_FLAGS);
    memcpy(ids, list.ids, sizeof list.ids);
    return list.count;
}

bool operands_include_sp(const struct pair *pair, size_t side, struct record record)
{
    uint32_t ids[DIFF_MAX_OPERANDS], sp = register_stack_pointer(pair->queues[side].side->isa);
    for (size_t i = operands_of(pair, side, record, ids); i-- > 0;) {
        if (ids[i] == sp)
            return true;
    }
    return false;
}

#include "formats/coresight/return_stack.h"

void return_stack_filter(struct return_stack *stack, struct etm_element *element)
{
    if (element->kind == ETM_BAD_PACKET && stack->is_stale)
        element->kind = ETM_STUCK;
    if (element->kind != ETM_RANGE && element->kind != ETM_NO_CODE)
        return;
    if (stack->awaits_address) {
        stack->is_adrift |= stack->is_stale && stack->sound == 0;
        stack->sound -= stack->sound > 0;
    }
    if (stack->is_adrift || element->kind == ETM_NO_CODE) {
        element->kind = stack->is_adrift ? ETM_NO_PATH : ETM_NO_CODE;
        *stack = (struct return_stack){true, .is_stale = true, .is_adrift = stack->is_adrift};
        return;
    }
    bool is_taken = element->is_branch && element->is_executed;
    stack->sound += is_taken && element->is_call;
    stack->awaits_address = is_taken && !element->is_direct;
}

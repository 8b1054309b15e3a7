#include "cli/stack_options.h"

struct stacks_options given_stack_options;
struct strings given_trap_vectors;

const struct stacks_options *stack_options(void)
{
    given_stack_options.vectors = given_trap_vectors.items;
    given_stack_options.vector_count = given_trap_vectors.count;
    return &given_stack_options;
}

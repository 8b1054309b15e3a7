// The conditional jumps of a line, whether they ran or not.
#include "analysis/coverage/builder.h"

bool coverage_list_branches(struct coverage_builder *builder, const struct line_span *span,
                            uint32_t file)
{
    const struct isa_info *isa = isa_info(builder->code->isa);
    bool is_thumb = isa->has_thumb_state && program_is_thumb(builder->code->program, span->start);
    for (uint64_t pc = span->start; pc < span->end;) {
        struct instruction instruction =
            instruction_at(builder->code->program, builder->code->isa, is_thumb, pc);
        bool is_guarded = builder->guarded_pc == pc && builder->guards > 0;
        builder->guards = is_guarded ? builder->guards - 1 : instruction.guards;
        builder->guarded_pc = pc + instruction.length;
        bool leaves =
            instruction.kind == INSTRUCTION_JUMP || instruction.kind == INSTRUCTION_RETURN;
        bool is_branch = (instruction.is_conditional || is_guarded) &&
                         (leaves || instruction.kind == INSTRUCTION_CALL);
        // A vendor's branch, such as cv.bneimm, is known to be one only if it was seen to jump.
        if (is_branch && instruction.may_be_plain)
            is_branch = coverage_sum_at(builder, pc).taken > 0;
        if (is_branch) {
            struct site_sum sum = coverage_sum_at(builder, pc);
            struct coverage_branch branch = {file, span->line, pc, sum.taken,
                                             sum.cost.instructions - sum.taken};
            if (!array_push(&builder->coverage->branches, branch))
                return false;
        }
        if (isa->has_literal_pools && instruction.is_direct &&
            !map_put(&builder->targets, instruction.target, 1))
            return false;
        pc += instruction.length;
        // What follows a jump, and is the target of none, may be a literal pool.
        if (instruction.length == 0 ||
            (isa->has_literal_pools && leaves && !is_branch && !map_get(&builder->targets, pc)))
            break;
    }
    return true;
}

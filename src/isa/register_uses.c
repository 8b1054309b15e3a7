#include "isa/registers.h"
#include "isa/use_backend.h"

#include <stdlib.h>

static const struct use_backend *const backends[ISA_COUNT] = {
    [ISA_RISCV32] = &riscv_use_backend,
    [ISA_RISCV64] = &riscv_use_backend,
    [ISA_X86] = &x86_use_backend,
    [ISA_X86_64] = &x86_use_backend,
};

struct use_decoder {
    const struct use_backend *backend;
    void *state;
    unsigned word_size, groups;
};

struct use_decoder *use_decoder_open(enum isa isa, unsigned groups, struct error *error)
{
    const struct use_backend *backend = backends[isa];
    if (!backend) {
        error_set(error, "the registers that instructions use are known for x86 and RISC-V, not %s",
                  isa_info(isa)->name);
        return NULL;
    }
    struct use_decoder *decoder = malloc(sizeof *decoder);
    if (!decoder) {
        error_no_memory(error);
        return NULL;
    }
    *decoder = (struct use_decoder){backend, NULL, isa_word_size(isa), groups};
    if (!backend->open || (decoder->state = backend->open(decoder->word_size, error)))
        return decoder;
    free(decoder);
    return NULL;
}

void use_decoder_close(struct use_decoder *decoder)
{
    if (decoder && decoder->state)
        decoder->backend->close(decoder->state);
    free(decoder);
}

struct register_uses use_decoder_decode(struct use_decoder *decoder,
                                        const struct encoded_instruction *instruction)
{
    const struct use_backend *backend = decoder->backend;
    struct register_uses all = {0}, wanted = {0};
    wanted.is_known = backend->decode(decoder->state, decoder->word_size, instruction, &all);
    if (decoder->groups & PC_REGISTER) {
        uint8_t size = backend->pc_size ? backend->pc_size : decoder->word_size;
        register_uses_add(&wanted, (struct register_use){backend->pc_id, 0, size, true});
    }
    for (size_t i = 0; wanted.is_known && i < all.count; i++) {
        bool is_general = all.items[i].id < backend->pc_id;
        if (decoder->groups & (is_general ? GENERAL_REGISTERS : FLAGS_REGISTER))
            register_uses_add(&wanted, all.items[i]);
    }
    return wanted;
}

void register_use_add_name(struct buffer *buffer, enum isa isa, unsigned id)
{
    if (id == backends[isa]->pc_id)
        buffer_add(buffer, "pc");
    else
        register_add_name(buffer, isa, id < backends[isa]->pc_id ? id : REGISTER_FLAGS);
}

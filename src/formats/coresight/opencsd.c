#include "formats/coresight/opencsd.h"

#ifdef WITHOUT_OPENCSD

struct etm_decoder *etm_decoder_open(const struct etm_unit *unit, struct etm_memory *memory,
                                     enum isa isa, struct etm_listener listener,
                                     struct error *error)
{
    (void)unit, (void)memory, (void)isa, (void)listener;
    error_format(error, "this trace needs OpenCSD, and this tracegloss was built without it");
    return NULL;
}

void etm_decoder_close(struct etm_decoder *decoder)
{
    (void)decoder;
}

bool etm_decoder_feed(struct etm_decoder *decoder, uint64_t offset, struct text bytes)
{
    (void)decoder, (void)offset, (void)bytes;
    return false;
}

uint64_t etm_decoder_offset(const struct etm_decoder *decoder)
{
    (void)decoder;
    return 0;
}

void etm_decoder_finish(struct etm_decoder *decoder)
{
    (void)decoder;
}

void etm_decoder_reset(struct etm_decoder *decoder)
{
    (void)decoder;
}

#else

#include "formats/coresight/return_stack.h"

#include <dlfcn.h>
#include <endian.h>
#include <opencsd/c_api/opencsd_c_api.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>

#ifdef WITH_ASAN
#include <sanitizer/lsan_interface.h>
#define MAY_LEAK(statement) (__lsan_disable(), (statement), __lsan_enable())
#else
#define MAY_LEAK(statement) (statement)
#endif

#define LIBRARY_NAME "libopencsd_c_api.so.1"

#define EACH_FUNCTION(apply)                                                                       \
    apply(create_dcd_tree) apply(destroy_dcd_tree) apply(dt_create_decoder)                        \
        apply(dt_add_callback_mem_acc) apply(dt_set_gen_elem_outfn)                                \
            apply(dt_attach_packet_callback) apply(dt_process_data)

enum {
    ANY_TRACE_ID = 1,
    MAX_SPECULATION = 1024, // TRCIDR8; the library holds so many branches back
    // The library also keeps packets that wait for a branch, such as time stamps, without bound.
    MAX_SILENT_BYTES = 64 << 10,
    V3_I_SYNC = 0x08,
    V3_I_SYNC_WITH_CYCLES = 0x70,
    V4_Q_WITHOUT_ADDRESS = 0xac,
    V4_FIRST_ATOM = 0xc0,
    // Left to recover from an error by itself, the library goes on with elements that it has freed.
    DECODER_FLAGS = OCSD_CREATE_FLG_FULL_DECODER | OCSD_OPFLG_PKTDEC_HALT_BAD_PKTS,
};

// From here up, a Cortex-M has no code. Such a return address marks a tail chain or a lockup.
static const uint64_t cortex_m_marks = 0xe0000000;

// All decoders of the library share one instruction decoder and one log, without a lock.
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

struct etm_decoder {
    void *library;
#define DECLARE(name) typeof(ocsd_##name) *(name);
    EACH_FUNCTION(DECLARE)
    dcd_tree_handle_t tree;
    struct etm_unit unit;
    struct etm_memory *memory;
    enum isa isa;
    struct etm_listener listener;

    uint64_t fed, packet, spoke; // offsets: of the bytes, the latest packet and the latest element
    bool has_begun, is_stopped;
    bool follows_trace_info, follows_exception; // the next address belongs to that packet
    bool is_tail_chain;
    bool owes_address;    // an exception or a Q packet does
    uint64_t clear_atoms; // since the last address, and not cancelled
    bool follows_ptm_address;
    struct return_stack returns;
};

// The library counts bytes in 32 bits.
static uint64_t offset_of(const struct etm_decoder *decoder, ocsd_trc_index_t index)
{
    return decoder->fed + (uint64_t)(int64_t)(int32_t)((uint32_t)index - (uint32_t)decoder->fed);
}

static void tell(struct etm_decoder *decoder, struct etm_element *element)
{
    if (decoder->returns.is_used)
        return_stack_filter(&decoder->returns, element);
    decoder->is_stopped =
        decoder->is_stopped || !decoder->listener.take(decoder->listener.context, element);
}

static void tell_kind(struct etm_decoder *decoder, enum etm_element_kind kind)
{
    tell(decoder, &(struct etm_element){decoder->packet, .kind = kind});
}

// Version 1.3 runs on past the returns of Armv9.5, `retaasppc` and its kin. It gets a `ret` for
// them.
static void replace_new_returns(uint8_t *code, size_t size)
{
    for (size_t i = 0; i + 4 <= size; i += 4) {
        uint32_t word;
        memcpy(&word, code + i, 4);
        word = le32toh(word);
        if ((word & 0xffc0001f) == 0x5500001f || (word & 0xfffffbe0) == 0xd65f0be0)
            memcpy(code + i, (const uint8_t[]){0xc0, 0x03, 0x5f, 0xd6}, 4);
    }
}

static uint32_t read_memory(const void *context, ocsd_vaddr_t address, ocsd_mem_space_acc_t space,
                            uint32_t size, uint8_t *room)
{
    (void)space;
    const struct etm_decoder *decoder = context;
    uint32_t got = 0;
    while (got < MIN(size, 4) && !decoder->is_tail_chain) {
        struct text bytes = etm_memory_at(decoder->memory, address + got);
        if (bytes.length == 0)
            break;
        uint32_t count = (uint32_t)MIN(bytes.length, size - got);
        memcpy(room + got, bytes.start, count);
        got += count;
    }
    if (decoder->isa == ISA_AARCH64)
        replace_new_returns(room, got);
    // The library wants four bytes also of a short Thumb instruction that ends the code.
    if (got == 2 && size >= 4) {
        memset(room + got, 0, 2);
        got += 2;
    }
    return got;
}

static bool is_address_packet(ocsd_etmv4_i_pkt_type type)
{
    return (type >= ETM4_PKT_I_ADDR_CTXT_L_32IS0 && type <= ETM4_PKT_I_ADDR_CTXT_L_64IS1) ||
           (type >= ETM4_PKT_I_ADDR_MATCH && type <= ETM4_PKT_I_ADDR_L_64IS1);
}

// The library reads freed memory if an exception or a Q packet is committed without its address,
// and when a misprediction takes an address back. False for a packet that may bring that about.
static bool keeps_addresses(struct etm_decoder *decoder, const ocsd_etmv4_i_pkt *packet,
                            uint8_t header)
{
    ocsd_etmv4_i_pkt_type type = packet->type;
    if (is_address_packet(type))
        decoder->clear_atoms = 0;
    if (decoder->owes_address) {
        decoder->owes_address = type == ETM4_PKT_I_CTXT;
        return decoder->owes_address || is_address_packet(type) || type == ETM4_PKT_I_OVERFLOW;
    }
    if (type == ETM4_PKT_I_TRACE_INFO)
        return packet->curr_spec_depth <= decoder->unit.registers[ETM_TRCIDR8];
    if (type == ETM4_PKT_I_EXCEPT || type == ETM4_PKT_I_Q) {
        decoder->owes_address = type == ETM4_PKT_I_EXCEPT || header >= V4_Q_WITHOUT_ADDRESS;
    } else if (header >= V4_FIRST_ATOM) {
        decoder->clear_atoms += packet->atom.num;
    } else if (type >= ETM4_PKT_I_CANCEL_F1 && type <= ETM4_PKT_I_CANCEL_F3) {
        decoder->clear_atoms += packet->atom.num;
        uint32_t cancelled = type == ETM4_PKT_I_MISPREDICT ? 0 : packet->cancel_elements;
        decoder->clear_atoms -= MIN(decoder->clear_atoms, cancelled);
        return MAX(cancelled, 1) <= decoder->unit.registers[ETM_TRCIDR8] &&
               (type == ETM4_PKT_I_CANCEL_F1 || decoder->clear_atoms > 0);
    }
    return true;
}

static void watch_v4_packet(struct etm_decoder *decoder, const ocsd_etmv4_i_pkt *packet)
{
    decoder->is_tail_chain = false;
    if (packet->type == ETM4_PKT_I_TRACE_INFO) {
        decoder->follows_trace_info = true;
        return_stack_empty(&decoder->returns);
    }
    decoder->follows_exception |= packet->type == ETM4_PKT_I_EXCEPT;
    if (!is_address_packet(packet->type))
        return;
    if (!decoder->follows_exception)
        return_stack_note_address(&decoder->returns);
    if (decoder->follows_trace_info)
        tell_kind(decoder, ETM_SYNC);
    // Version 1.3 takes the mark for an address, and runs through all code on the way there.
    decoder->is_tail_chain = decoder->follows_exception && decoder->unit.is_cortex_m &&
                             packet->v_addr.val >= cortex_m_marks;
    decoder->follows_trace_info = decoder->follows_exception = false;
}

// An address packet of PTM also stands for the branch that goes there, so it counts afterwards.
static void watch_v3_packet(struct etm_decoder *decoder, uint8_t header)
{
    bool is_sync = header == V3_I_SYNC || header == V3_I_SYNC_WITH_CYCLES;
    if (decoder->follows_ptm_address || is_sync)
        return_stack_note_address(&decoder->returns);
    decoder->follows_ptm_address = header & 1;
    if (is_sync) {
        return_stack_empty(&decoder->returns);
        tell_kind(decoder, ETM_SYNC);
    }
}

// Called for each packet before it is decoded.
static void watch_packet(const void *context, ocsd_datapath_op_t operation, ocsd_trc_index_t index,
                         const void *packet, uint32_t size, const uint8_t *bytes)
{
    struct etm_decoder *decoder = (struct etm_decoder *)context;
    if (operation != OCSD_OP_DATA || size == 0)
        return;
    // This is the library's own packet, and spoiling it is the only way to keep it from decoding.
    if (etm_is_v4(&decoder->unit) && !keeps_addresses(decoder, packet, bytes[0]))
        ((ocsd_etmv4_i_pkt *)packet)->type = ETM4_PKT_I_BAD_SEQUENCE;
    if (decoder->is_stopped)
        return;
    decoder->packet = offset_of(decoder, index);
    if (etm_is_v4(&decoder->unit))
        watch_v4_packet(decoder, packet);
    else
        watch_v3_packet(decoder, bytes[0]);
}

static void translate_range(const ocsd_generic_trace_elem *from, struct etm_element *to)
{
    to->kind = ETM_RANGE;
    to->end = from->en_addr;
    to->walked = from->num_instr_range;
    to->is_thumb = from->isa == ocsd_isa_thumb2;
    to->isa = from->isa == ocsd_isa_aarch64               ? ISA_AARCH64
              : to->is_thumb || from->isa == ocsd_isa_arm ? ISA_ARM
                                                          : ISA_UNKNOWN;
    to->is_direct = from->last_i_type == OCSD_INSTR_BR;
    to->is_branch = to->is_direct || from->last_i_type == OCSD_INSTR_BR_INDIRECT;
    to->is_call = from->last_i_subtype == OCSD_S_INSTR_BR_LINK;
    to->is_executed = from->last_instr_exec;
}

// False for an element that says nothing of the flow or the clocks.
static bool translate(const struct etm_decoder *decoder, const ocsd_generic_trace_elem *from,
                      struct etm_element *to)
{
    switch (from->elem_type) {
    case OCSD_GEN_TRC_ELEM_INSTR_RANGE:
        translate_range(from, to);
        return !decoder->is_tail_chain;
    case OCSD_GEN_TRC_ELEM_EXCEPTION:
        to->kind = ETM_EXCEPTION;
        to->number = (uint16_t)from->exception_number;
        to->start = from->en_addr;
        to->has_address = from->excep_ret_addr && !decoder->is_tail_chain;
        return !from->excep_data_marker;
    case OCSD_GEN_TRC_ELEM_TRACE_ON:
        to->kind = from->trace_on_reason == TRACE_ON_OVERFLOW ? ETM_OVERFLOW : ETM_TRACE_ON;
        return true;
    case OCSD_GEN_TRC_ELEM_NO_SYNC:
        to->kind = etm_is_v4(&decoder->unit) && (from->unsync_eot_info == UNSYNC_OVERFLOW ||
                                                 from->unsync_eot_info == UNSYNC_DISCARD)
                       ? ETM_OVERFLOW
                       : ETM_BAD_PACKET;
        return decoder->has_begun;
    case OCSD_GEN_TRC_ELEM_EO_TRACE:
        to->kind = ETM_OVERFLOW;
        return from->unsync_eot_info == UNSYNC_OVERFLOW;
    case OCSD_GEN_TRC_ELEM_ADDR_NACC:
        to->kind = ETM_NO_CODE;
        return !decoder->is_tail_chain;
    case OCSD_GEN_TRC_ELEM_ADDR_UNKNOWN:
        to->kind = ETM_NO_ADDRESS;
        return true;
    case OCSD_GEN_TRC_ELEM_I_RANGE_NOPATH:
        to->kind = ETM_NO_PATH;
        to->walked = from->num_instr_range;
        return true;
    case OCSD_GEN_TRC_ELEM_MEMTRANS:
        to->kind = ETM_REDIRECT;
        return true;
    case OCSD_GEN_TRC_ELEM_PE_CONTEXT:
        to->kind = from->context.el_valid && !decoder->unit.is_cortex_m ? ETM_LEVEL : ETM_CYCLES;
        to->number = (uint16_t)from->context.exception_level;
        return true;
    case OCSD_GEN_TRC_ELEM_TIMESTAMP:
        to->kind = ETM_TIME;
        to->start = from->timestamp;
        to->has_cycles &= !etm_is_v4(&decoder->unit); // ETMv4 counts those cycles again
        return true;
    case OCSD_GEN_TRC_ELEM_CYCLE_COUNT:
        to->kind = ETM_CYCLES;
        return true;
    default:
        return false;
    }
}

static ocsd_datapath_resp_t take_element(const void *context, ocsd_trc_index_t index, uint8_t id,
                                         const ocsd_generic_trace_elem *from)
{
    (void)id;
    struct etm_decoder *decoder = (struct etm_decoder *)context;
    struct etm_element element = {offset_of(decoder, index), from->st_addr,
                                  .cycles = from->cycle_count, .has_cycles = from->has_cc};
    if (translate(decoder, from, &element))
        tell(decoder, &element);
    if (from->elem_type == OCSD_GEN_TRC_ELEM_PE_CONTEXT && from->context.ctxt_id_valid)
        tell(decoder,
             &(struct etm_element){element.offset, from->context.context_id, .kind = ETM_CONTEXT});
    decoder->has_begun = true;
    decoder->spoke = decoder->packet;
    return decoder->is_stopped ? OCSD_RESP_FATAL_INVALID_DATA : OCSD_RESP_CONT;
}

static bool load_library(struct etm_decoder *decoder, struct error *error)
{
    bool is_loaded = (decoder->library = dlopen(LIBRARY_NAME, RTLD_LAZY | RTLD_NODELETE));
#define LOAD(name)                                                                                 \
    is_loaded = is_loaded &&                                                                       \
                (decoder->name = (typeof(decoder->name))dlsym(decoder->library, "ocsd_" #name));
    EACH_FUNCTION(LOAD)
    return is_loaded ||
           error_set(error, "this trace needs OpenCSD (Debian's libopencsd1): %s", dlerror());
}

static ocsd_err_t create_decoder(struct etm_decoder *decoder, unsigned char *id)
{
    const struct etm_unit *unit = &decoder->unit;
    const uint32_t *r = unit->registers;
    ocsd_core_profile_t profile = unit->is_cortex_m ? profile_CortexM : profile_CortexA;
    // Later versions of Armv8-A only add branches where earlier ones have no instruction.
    ocsd_arch_version_t arch = unit->is_armv7 ? ARCH_V7 : unit->is_cortex_m ? ARCH_V8 : ARCH_AA64;
    const ocsd_etmv3_cfg v3 = {r[ETM_ETMIDR], r[ETM_CONFIG], r[ETM_ETMCCER],
                               ANY_TRACE_ID,  arch,          profile};
    const ocsd_ptm_cfg ptm = {r[ETM_ETMIDR], r[ETM_CONFIG], r[ETM_ETMCCER],
                              ANY_TRACE_ID,  arch,          profile};
    // ETE is ETMv4's decoder with the version from TRCDEVARCH. Under its own name, the library's C
    // interface would not show us its packets.
    uint32_t ete_version = (r[ETM_TRCDEVARCH] >> 12 & 15) << 8 | (r[ETM_TRCDEVARCH] >> 16 & 15)
                                                                     << 4;
    uint32_t idr1 =
        unit->protocol == ETM_ETE ? (r[ETM_TRCIDR1] & ~0xff0U) | ete_version : r[ETM_TRCIDR1];
    const ocsd_etmv4_cfg v4 = {
        r[ETM_TRCIDR0], idr1, r[ETM_TRCIDR2], r[ETM_TRCIDR8], .reg_configr = r[ETM_CONFIG],
        ANY_TRACE_ID,   arch, profile};
    const struct {
        const char *name;
        const void *config;
    } kinds[] = {
        [ETM_V3] = {OCSD_BUILTIN_DCD_ETMV3, &v3},
        [ETM_PTM] = {OCSD_BUILTIN_DCD_PTM, &ptm},
        [ETM_V4] = {OCSD_BUILTIN_DCD_ETMV4I, &v4},
        [ETM_ETE] = {OCSD_BUILTIN_DCD_ETMV4I, &v4},
    };
    return decoder->dt_create_decoder(decoder->tree, kinds[unit->protocol].name, DECODER_FLAGS,
                                      kinds[unit->protocol].config, id);
}

static bool build_tree(struct etm_decoder *decoder, struct error *error)
{
    dcd_tree_handle_t tree = decoder->tree = decoder->create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0);
    unsigned char id;
    ocsd_err_t failure = tree ? create_decoder(decoder, &id) : OCSD_ERR_MEM;
    if (!failure)
        failure = decoder->dt_add_callback_mem_acc(tree, 0, UINT64_MAX, OCSD_MEM_SPACE_ANY,
                                                   read_memory, decoder);
    if (!failure) // version 1.3 never frees the 32 bytes that this takes
        MAY_LEAK(failure = decoder->dt_set_gen_elem_outfn(tree, take_element, decoder));
    if (!failure)
        failure = decoder->dt_attach_packet_callback(tree, id, OCSD_C_API_CB_PKT_MON,
                                                     (void *)watch_packet, decoder);
    if (failure == OCSD_ERR_MEM)
        return error_no_memory(error);
    return !failure || error_set(error, "OpenCSD refuses these settings (its error %d)", failure);
}

struct etm_decoder *etm_decoder_open(const struct etm_unit *unit, struct etm_memory *memory,
                                     enum isa isa, struct etm_listener listener,
                                     struct error *error)
{
    if (etm_traces_more_than_flow(unit)) {
        error_format(error,
                     "config=0x%x traces data or conditions too, which OpenCSD does not decode; "
                     "capture with instruction trace alone",
                     unit->registers[ETM_CONFIG]);
        return NULL;
    }
    if (unit->registers[ETM_TRCIDR8] > MAX_SPECULATION) {
        error_format(error, "trcidr8 is above the limit of %d", MAX_SPECULATION);
        return NULL;
    }
    struct etm_decoder *decoder = malloc(sizeof *decoder);
    if (!decoder) {
        error_no_memory(error);
        return NULL;
    }
    *decoder =
        (struct etm_decoder){.unit = *unit, .memory = memory, .isa = isa, .listener = listener};
    pthread_mutex_lock(&library_lock);
    bool is_open = load_library(decoder, error) && build_tree(decoder, error);
    pthread_mutex_unlock(&library_lock);
    if (is_open)
        return decoder;
    etm_decoder_close(decoder);
    return NULL;
}

void etm_decoder_close(struct etm_decoder *decoder)
{
    if (!decoder)
        return;
    pthread_mutex_lock(&library_lock);
    if (decoder->tree)
        decoder->destroy_dcd_tree(decoder->tree);
    pthread_mutex_unlock(&library_lock);
    if (decoder->library)
        dlclose(decoder->library);
    free(decoder);
}

static ocsd_datapath_resp_t process(struct etm_decoder *decoder, ocsd_datapath_op_t operation,
                                    struct text bytes)
{
    uint32_t used;
    pthread_mutex_lock(&library_lock);
    ocsd_datapath_resp_t response =
        decoder->dt_process_data(decoder->tree, operation, (uint32_t)decoder->fed,
                                 (uint32_t)bytes.length, (const uint8_t *)bytes.start, &used);
    pthread_mutex_unlock(&library_lock);
    return response;
}

bool etm_decoder_feed(struct etm_decoder *decoder, uint64_t offset, struct text bytes)
{
    decoder->fed = offset;
    if (!decoder->has_begun)
        decoder->packet = decoder->spoke = offset;
    if (process(decoder, OCSD_OP_DATA, bytes) > OCSD_RESP_WARN_CONT ||
        offset > decoder->spoke + MAX_SILENT_BYTES)
        tell_kind(decoder, ETM_BAD_PACKET);
    return !decoder->is_stopped;
}

uint64_t etm_decoder_offset(const struct etm_decoder *decoder)
{
    return decoder->packet;
}

void etm_decoder_finish(struct etm_decoder *decoder)
{
    process(decoder, OCSD_OP_EOT, (struct text){0});
}

void etm_decoder_reset(struct etm_decoder *decoder)
{
    process(decoder, OCSD_OP_RESET, (struct text){0});
    decoder->has_begun = decoder->is_stopped = false;
    decoder->follows_trace_info = decoder->follows_exception = decoder->is_tail_chain = false;
    decoder->owes_address = false;
    decoder->clear_atoms = 0;
    decoder->returns = (struct return_stack){etm_uses_return_stack(&decoder->unit)};
}

#endif

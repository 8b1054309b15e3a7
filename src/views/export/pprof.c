// pprof's profile.proto. Strings, functions and locations are written as they are first needed,
// between the samples: the fields of a message may come in any order.
#include "analysis/merge/profile_file_encode.h"
#include "base/protobuf.h"
#include "views/export/export.h"
#include "views/export/gzip.h"

#include <inttypes.h>
#include <stdlib.h>

// Field numbers, by message.
// clang-format off
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION,
       PROFILE_STRING, PROFILE_DEFAULT_SAMPLE_TYPE = 14 };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_STRING };
enum { MAPPING_ID = 1, MAPPING_START, MAPPING_LIMIT, MAPPING_OFFSET, MAPPING_FILE, MAPPING_BUILD_ID,
       MAPPING_HAS_FUNCTIONS, MAPPING_HAS_FILES, MAPPING_HAS_LINES, MAPPING_HAS_INLINE_FRAMES };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYMBOL, FUNCTION_FILE, FUNCTION_FIRST_LINE };
// clang-format on

enum {
    WHOLE_FRAMES = 64 // of a stack that is folded
};

// Which frames of the visited path are spelled out. Folding leaves out a call that is on the stack
// already, so that every function keeps its own cost and its total.
struct path_shape {
    const struct profile *profile;
    uint64_t max_depth; // deeper calls count at the call site in the last frame
    uint32_t *repeats;  // NULL unless stacks are folded; see repeats_of
    uint64_t depth;     // of the node that is being visited, from 1
    uint64_t length;    // of its stack
    uint64_t frames;    // of all samples so far
};

// How often the node's call is on the path.
static uint32_t *repeats_of(const struct path_shape *shape, const struct path_node *node)
{
    size_t site = node->key.call_site;
    return &shape->repeats[site ? site : shape->profile->sites.count + node->parent->key.function];
}

// These two say whether the node adds a frame to the stack.
static bool shape_enter(struct path_shape *shape, const struct path_node *node)
{
    bool is_repeat = shape->repeats && node->parent && (*repeats_of(shape, node))++ > 0;
    shape->depth++;
    return shape->depth <= shape->max_depth && !(is_repeat && shape->depth > WHOLE_FRAMES);
}

static bool shape_leave(struct path_shape *shape, const struct path_node *node)
{
    bool is_repeat = shape->repeats && node->parent && --*repeats_of(shape, node) > 0;
    uint64_t depth = shape->depth--;
    return depth <= shape->max_depth && !(is_repeat && depth > WHOLE_FRAMES);
}

// When memory runs out, `plain` fails and the numbers given out are 0.
struct writer {
    const struct profile *profile;
    struct path_shape shape;
    struct output *output;
    struct error *error;
    struct gzip *gzip;
    struct buffer plain;

    struct names strings, functions;
    struct map string_ids;     // plus one, by address, which saves reading long names again
    struct map locations;      // by function and site
    ARRAY(uint64_t) callers;   // the location of each call on the path, outermost first
    struct buffer kinds;       // a letter for each frame on the path
    struct buffer stack, tail; // the parts that a node's samples share
    struct buffer scratch;
};

// Numbers a key from 0, and says whether it is new.
static bool intern(struct writer *writer, struct names *names, struct text key, size_t *number)
{
    size_t known = names->list.count;
    if (!names_add(names, key, number)) {
        writer->plain.failed = true;
        *number = 0;
    }
    return names->list.count > known;
}

static uint64_t string_id(struct writer *writer, const char *string)
{
    size_t number = 0;
    if (string && intern(writer, &writer->strings, text_of(string), &number))
        protobuf_string(&writer->plain, PROFILE_STRING, string);
    return number;
}

// The same for a string that lives as long as the profile.
static uint64_t lasting_string_id(struct writer *writer, const char *string)
{
    uint64_t id = map_get(&writer->string_ids, (uintptr_t)string);
    if (id)
        return id - 1;
    id = string_id(writer, string);
    writer->plain.failed |= !map_put(&writer->string_ids, (uintptr_t)string, id + 1);
    return id;
}

// A line has no file but its function's, so a function has an entry for each of its files.
static uint64_t function_id(struct writer *writer, const char *name, const char *symbol,
                            const char *path, uint32_t first_line)
{
    uint64_t name_id = lasting_string_id(writer, name),
             symbol_id = lasting_string_id(writer, symbol);
    // pprof takes a name that equals its symbol for mangled, and cuts it down.
    uint64_t fields[] = {name_id, symbol_id == name_id ? 0 : symbol_id,
                         lasting_string_id(writer, path), first_line};
    size_t number;
    if (intern(writer, &writer->functions, (struct text){(char *)fields, sizeof fields}, &number)) {
        size_t message = protobuf_open(&writer->plain, PROFILE_FUNCTION);
        protobuf_number(&writer->plain, FUNCTION_ID, number + 1);
        for (unsigned i = 0; i < COUNT_OF(fields); i++)
            protobuf_number(&writer->plain, FUNCTION_NAME + i, fields[i]);
        protobuf_close(&writer->plain, message);
    }
    return number + 1;
}

static void add_line(struct buffer *buffer, uint64_t function, uint32_t line)
{
    size_t message = protobuf_open(buffer, LOCATION_LINE);
    protobuf_number(buffer, LINE_FUNCTION, function);
    protobuf_number(buffer, LINE_NUMBER, line);
    protobuf_close(buffer, message);
}

static void add_lines(struct writer *writer, const struct function *function,
                      const struct location *location, bool is_head)
{
    const struct frame *own = &location->frames[location->depth - 1];
    if (!is_head && (writer->profile->content & CONTENT_CALLS))
        own = location->frames; // inlined functions are callers like any other
    for (const struct frame *frame = is_head ? own : location->frames; frame < own; frame++) {
        const char *name = code_inlined_name(writer->profile->code, frame);
        add_line(&writer->scratch,
                 function_id(writer, name, frame->function, frame->path, frame->declared_line),
                 frame->line);
    }
    uint32_t first_line = location->entry == function->start ? location->declared_line : 0;
    add_line(&writer->scratch,
             function_id(writer, function->name, function->symbol, own->path, first_line),
             own->line);
}

// A site in a function's frame, or without one the function's head.
static uint64_t location_id(struct writer *writer, uint32_t function_number, uint32_t site_number)
{
    static const struct function pruned = {PATH_PRUNED_NAME, .kind = FUNCTION_OUTSIDE};
    uint64_t key = (uint64_t)function_number << 32 | site_number;
    uint64_t id = map_get(&writer->locations, key);
    if (id)
        return id;
    const struct function *function =
        function_number ? profile_function(writer->profile, function_number) : &pruned;
    const struct site *site = profile_site(writer->profile, site_number);
    const struct code *code = writer->profile->code;
    struct site head = {.pc = function->start, .function = function};
    struct location location = {.frames = &(struct frame){0}, .depth = 1};
    bool has_address =
        site || (function->kind == FUNCTION_NAMED && function->image) || function->start;
    id = writer->locations.count + 1;
    if ((has_address && !code_locate(code, site ? site : &head, &location, writer->error)) ||
        !map_put(&writer->locations, key, id)) {
        writer->plain.failed = true;
        return 0;
    }
    writer->scratch.length = 0;
    add_lines(writer, function, &location, !site);
    struct buffer *plain = &writer->plain;
    size_t message = protobuf_open(plain, PROFILE_LOCATION);
    protobuf_number(plain, LOCATION_ID, id);
    protobuf_number(plain, LOCATION_MAPPING, program_image_number(code->program, location.image));
    protobuf_number(plain, LOCATION_ADDRESS, site ? site->pc : head.pc);
    buffer_add_text(plain, buffer_text(&writer->scratch));
    protobuf_close(plain, message);
    return id;
}

static bool write_sample(struct writer *writer, uint64_t location, const struct path_leaf *leaf,
                         uint64_t calls)
{
    struct buffer *plain = &writer->plain;
    unsigned content = writer->profile->content;
    size_t sample = protobuf_open(plain, PROFILE_SAMPLE);
    size_t list = protobuf_open(plain, SAMPLE_LOCATIONS);
    protobuf_varint(plain, location);
    buffer_add_text(plain, buffer_text(&writer->stack));
    protobuf_close(plain, list);
    list = protobuf_open(plain, SAMPLE_VALUES);
    for (enum metric unit = 0; unit < METRIC_COUNT; unit++) {
        if (metric_is_known(unit, content))
            protobuf_varint(plain, metric_figure(unit, leaf->cost, calls));
    }
    if (content & CONTENT_INSTRUCTIONS)
        protobuf_varint(plain, leaf->taken);
    protobuf_close(plain, list);
    buffer_add_text(plain, buffer_text(&writer->tail));
    protobuf_close(plain, sample);
    plain->failed |= writer->stack.failed || writer->tail.failed || writer->scratch.failed;
    return gzip_write(writer->gzip, plain, false, writer->output, writer->error);
}

// The label "frames" gives the kinds, outermost first, without the plain calls at the end.
static void prepare_shared_parts(struct writer *writer)
{
    writer->stack.length = writer->tail.length = 0;
    for (size_t i = writer->callers.count; i-- > 0;)
        protobuf_varint(&writer->stack, writer->callers.items[i]);
    struct text telling = buffer_text(&writer->kinds);
    while (telling.length > 1 && telling.start[telling.length - 1] == 'c')
        telling.length--;
    if (text_is(telling, writer->profile->content & CONTENT_CALLS ? "c" : "r"))
        return;
    writer->scratch.length = 0;
    buffer_add_text(&writer->scratch, telling);
    const char *kinds = buffer_string(&writer->scratch);
    size_t label = protobuf_open(&writer->tail, SAMPLE_LABEL);
    protobuf_number(&writer->tail, LABEL_KEY, string_id(writer, "frames"));
    protobuf_number(&writer->tail, LABEL_STRING, string_id(writer, kinds));
    protobuf_close(&writer->tail, label);
}

static bool enter(void *context, struct path_node *node)
{
    static const char letters[] = {
        [FRAME_ROOT] = 'r', [FRAME_CALL] = 'c', [FRAME_TAIL] = 'j', [FRAME_TRAP] = 't'};
    struct writer *writer = context;
    const struct path_shape *shape = &writer->shape;
    bool adds_frame = shape_enter(&writer->shape, node);
    if (shape->depth - 1 > shape->max_depth)
        return true;
    uint64_t call =
        node->parent ? location_id(writer, node->parent->key.function, node->key.call_site) : 0;
    if (shape->depth > shape->max_depth)
        return write_sample(writer, call, &(struct path_leaf){.cost = node->total},
                            node->nested_calls);
    if (adds_frame)
        buffer_add_char(&writer->kinds, letters[node->key.kind]);
    if (writer->kinds.failed || (adds_frame && node->parent && !array_push(&writer->callers, call)))
        return error_no_memory(writer->error);
    if (node->calls || node->leaves || shape->depth == shape->max_depth)
        prepare_shared_parts(writer);
    uint32_t function = node->key.function;
    if (node->calls && !write_sample(writer, location_id(writer, function, 0),
                                     &(struct path_leaf){0}, node->calls))
        return false;
    bool is_log = writer->profile->content & CONTENT_CALLS;
    for (const struct path_leaf *leaf = node->leaves; leaf; leaf = leaf->next) {
        if (!write_sample(writer, location_id(writer, function, is_log ? 0 : leaf->site), leaf, 0))
            return false;
    }
    return true;
}

static bool leave(void *context, struct path_node *node)
{
    struct writer *writer = context;
    if (!shape_leave(&writer->shape, node))
        return true;
    writer->callers.count -= node->parent != NULL;
    writer->kinds.length--;
    return true;
}

static void add_sample_type(struct writer *writer, const char *name, const char *unit)
{
    uint64_t name_id = string_id(writer, name), unit_id = string_id(writer, unit);
    size_t message = protobuf_open(&writer->plain, PROFILE_SAMPLE_TYPE);
    protobuf_number(&writer->plain, TYPE_NAME, name_id);
    protobuf_number(&writer->plain, TYPE_UNIT, unit_id);
    protobuf_close(&writer->plain, message);
}

// pprof finds the code in the ELF file by the offset of the mapping's start. Where that is not
// known, a position-independent image is taken to be mapped from the start of its file.
static void add_mapping(struct writer *writer, const struct image *image, uint64_t id)
{
    writer->scratch.length = 0;
    build_add_id(&writer->profile->provenance.images.items[id - 1].build, &writer->scratch);
    uint64_t file = string_id(writer, image->path);
    uint64_t build_id = string_id(writer, buffer_string(&writer->scratch));
    struct buffer *plain = &writer->plain;
    size_t message = protobuf_open(plain, PROFILE_MAPPING);
    protobuf_number(plain, MAPPING_ID, id);
    bool starts_at_bias = image->position_independent && image->code_offset == 0;
    protobuf_number(plain, MAPPING_START, image->bias + (starts_at_bias ? 0 : image->code_start));
    protobuf_number(plain, MAPPING_LIMIT, image->bias + image->code_end);
    protobuf_number(plain, MAPPING_OFFSET, image->code_offset);
    protobuf_number(plain, MAPPING_FILE, file);
    protobuf_number(plain, MAPPING_BUILD_ID, build_id);
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINE_FRAMES; field++)
        protobuf_number(plain, field, field == MAPPING_HAS_FUNCTIONS || image->has_lines);
    protobuf_close(plain, message);
}

static void add_header(struct writer *writer, enum metric shown_first)
{
    unsigned content = writer->profile->content;
    string_id(writer, "");
    for (enum metric unit = 0; unit < METRIC_COUNT; unit++) {
        if (metric_is_known(unit, content))
            add_sample_type(writer, metric_name(unit, content),
                            unit == METRIC_TIME && (content & CONTENT_CALLS) ? "nanoseconds"
                                                                             : "count");
    }
    if (content & CONTENT_INSTRUCTIONS)
        add_sample_type(writer, "jumps", "count");
    protobuf_number(&writer->plain, PROFILE_DEFAULT_SAMPLE_TYPE,
                    string_id(writer, metric_name(shown_first, content)));
    const struct program *program = writer->profile->code->program;
    for (size_t i = 0; program && i < program_image_count(program); i++)
        add_mapping(writer, program_image(program, i), i + 1);
}

static bool count_frames(void *context, struct path_node *node)
{
    struct path_shape *shape = context;
    shape->length += shape_enter(shape, node);
    if (shape->depth > shape->max_depth)
        return true;
    shape->frames += node->calls ? shape->length : 0;
    for (const struct path_leaf *leaf = node->leaves; leaf; leaf = leaf->next)
        shape->frames += shape->length;
    return shape->frames <= EXPORT_MAX_FRAMES;
}

static bool ascend(void *context, struct path_node *node)
{
    struct path_shape *shape = context;
    shape->length -= shape_leave(shape, node);
    return true;
}

static bool is_within_limit(struct path_shape shape)
{
    return path_tree_walk(&shape.profile->data.paths,
                          (struct path_visitor){&shape, count_frames, ascend});
}

// Folds the stacks only if they are too long otherwise.
static bool choose_shape(struct path_shape *shape, const struct warner *warner, struct error *error)
{
    const struct profile *profile = shape->profile;
    if (is_within_limit(*shape))
        return true;
    if (!(shape->repeats =
              calloc(profile->sites.count + profile->functions.count, sizeof *shape->repeats)))
        return error_no_memory(error);
    if (!is_within_limit(*shape))
        return error_set(error,
                         "the stacks have more than %" PRIu64 " frames in all, which is too deep "
                         "for pprof; limit them with --depth",
                         EXPORT_MAX_FRAMES);
    warner_note(warner,
                "the recursion is too deep for pprof, so beyond level %d its stacks show each call "
                "once; self and total are still exact",
                WHOLE_FRAMES);
    return true;
}

static bool write_file(struct writer *writer, enum metric shown_first)
{
    if (!profile_file_add_head(&writer->plain, writer->profile, writer->error))
        return false;
    add_header(writer, shown_first);
    if (!path_tree_walk(&writer->profile->data.paths, (struct path_visitor){writer, enter, leave}))
        return false;
    profile_file_add_tail(&writer->plain, gzip_checksum(writer->gzip, &writer->plain));
    return gzip_write(writer->gzip, &writer->plain, true, writer->output, writer->error);
}

bool export_pprof(const struct profile *profile, const struct export_options *options,
                  struct output *output, struct error *error)
{
    enum metric unit = options->unit;
    if (!metric_choose(&unit, profile->content, error))
        return false;
    struct writer writer = {
        profile, {profile, options->depth ? options->depth : UINT64_MAX}, output, error};
    bool done =
        choose_shape(&writer.shape, options->warner, error) &&
        ((writer.gzip = gzip_create()) ? write_file(&writer, unit) : error_no_memory(error));
    free(writer.shape.repeats);
    free(writer.gzip);
    free(writer.callers.items);
    names_free(&writer.strings);
    names_free(&writer.functions);
    map_free(&writer.locations);
    map_free(&writer.string_ids);
    buffer_free(&writer.plain);
    buffer_free(&writer.kinds);
    buffer_free(&writer.stack);
    buffer_free(&writer.tail);
    buffer_free(&writer.scratch);
    return done;
}

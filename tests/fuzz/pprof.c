// Reads the bytes as a pprof file. A saved profile that decodes is added up, shown and written
// again, whatever the checksum says.
#include "analysis/merge/profile_file.h"
#include "analysis/merge/profile_file_encode.h"
#include "analysis/profile/edges.h"
#include "analysis/profile/ranking.h"
#include "base/cursor.h"
#include "fuzz.h"
#include "views/export/export.h"

#include <sys/param.h>

// A length that is too great stands for the rest, so that a mutation may resize the tables.
static bool decode(struct saved_profile *saved, struct text file)
{
    size_t offset;
    if (!text_take(&file, "\xc2\x3e\x0a" PROFILE_FILE_SIGNATURE "\xc8\x3e"))
        return false;
    uint64_t version = text_take(&file, "\x01") ? 1 : text_take(&file, "\x02") ? 2 : 0;
    if (version == 0 || !text_take(&file, "\xd2\x3e"))
        return false;
    struct cursor rest = cursor_over(file.start, file.length, false);
    uint64_t size = cursor_uleb(&rest);
    struct text bytes = {(const char *)rest.at, MIN(size, cursor_left(&rest))};
    return !profile_file_decode(saved, version, bytes, &offset);
}

static void show(const struct profile *profile)
{
    struct error error;
    for (enum ranking_key by = BY_FUNCTION; by <= BY_TASK; by++) {
        struct ranking ranking = {0};
        require(ranking_build(&ranking, profile, &(struct ranking_options){by, true}, &error));
        ranking_free(&ranking);
    }
    edge_list edges = {0};
    require(edges_collect(&edges, profile, &error));
    free(edges.items);

    struct output output;
    struct export_options options = {METRIC_DEFAULT, .shows_inlined = true, .title = ""};
    require(output_open(&output, "/dev/null", &error));
    require(export_svg(profile, &options, &output, &error));
    require(export_pprof(profile, &options, &output, &error));
    output_close(&output);

    struct buffer written = {0};
    struct saved_profile again = {0};
    require(profile_file_add_head(&written, profile, &error) &&
            decode(&again, buffer_text(&written)));
    saved_profile_free(&again);
    buffer_free(&written);
}

static void sum_and_show(const struct saved_profile *saved, struct program *program)
{
    struct error error;
    struct profile_sum sum = {{.max_paths = 20}, program, program_image_count(program)};
    profile_file_detail(&sum.detail);
    require(provenance_list_images(&sum.saved.provenance, program));
    provenance_identify_builds(&sum.saved.provenance, 0);
    bool is_summed = true;
    for (int i = 0; i < 2; i++)
        is_summed = is_summed && profile_sum_add(&sum, saved, &error);
    if (is_summed) {
        struct profile *profile = profile_sum_finish(&sum, &error);
        require(profile);
        show(profile);
        profile_free(profile);
    }
    profile_sum_free(&sum);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct program *blank, *example;
    struct error error;
    if (!blank) {
        blank = program_create(&(struct program_options){.demangle = true}, &error);
        example = fuzz_program_create();
    }
    struct text file = {(const char *)data, size};
    struct input *input = input_open_memory("part", file, &error);
    struct saved_profile saved = {0};
    if (profile_file_is_pprof(input))
        profile_file_read(&saved, input, &error);
    saved_profile_free(&saved);
    input_close(input);

    if (decode(&saved, file)) {
        sum_and_show(&saved, blank);
        if (saved.provenance.images.count == 1)
            sum_and_show(&saved, example);
    }
    saved_profile_free(&saved);
    return 0;
}

#include "cli/cluster.h"

#include "trace/cluster.h"

bool invocation_join_cluster(struct invocation *call, struct error *error)
{
    struct strings *files = &call->operands;
    struct trace_options *options = &call->trace_options;
    if (!files_are_cluster(files->items, files->count, options))
        return true;
    if (!cluster_settings(files->items, files->count, options, &call->listed_names,
                          &options->settings))
        return error_no_memory(error);
    options->format = &cluster_format;
    files->count = 1;
    files->items[1] = NULL;
    return true;
}

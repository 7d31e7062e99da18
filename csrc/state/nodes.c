/* The kernel nodes that were added to each graph by hand. An executable has copies, under the same handles.
 */
#include <string.h>

#include "order.h"

typedef struct {
    cs_node node;
    cs_kernel_node kernel;
} kept_node;

typedef struct {
    cs_node node;
    bool is_executable, takes_none;
    uint64_t checked_at; /* the count of changes, or 0 */
    int count, room;
    uint64_t *handles;
} graph_nodes;

static cs_table nodes, graphs;

static uint64_t key_of(uint64_t executable, uint64_t node) { return CS_HASH(executable) + node; }

static kept_node *find(const graph_nodes *g, int index) {
    return cs_table_find(&nodes, key_of(g->is_executable ? g->node.key : 0, g->handles[index]));
}

static void add(graph_nodes *g, uint64_t node, const cs_kernel_node *kernel) {
    if (g && g->count == g->room) {
        uint64_t *more = realloc(g->handles, (2 * (size_t)g->room + 8) * sizeof *more);
        if (more) g->handles = more, g->room = 2 * g->room + 8;
    }
    if (!g || g->takes_none || g->count == g->room) return free(kernel->parameters);
    g->handles[g->count] = node;
    kept_node *kept =
        find(g, g->count)
            ?: cs_table_put(&nodes, key_of(g->is_executable ? g->node.key : 0, node), sizeof *kept);
    if (kept) free(kept->kernel.parameters), kept->kernel = *kernel, g->count++;
    else free(kernel->parameters);
}

void cs_add_node(uint64_t graph, uint64_t node, const cs_kernel_node *kernel) {
    add(cs_table_find(&graphs, graph) ?: cs_table_put(&graphs, graph, sizeof(graph_nodes)), node, kernel);
}

void cs_change_node(uint64_t executable, uint64_t node, const cs_kernel_node *kernel) {
    kept_node *kept = cs_table_find(&nodes, key_of(executable, node));
    graph_nodes *g = cs_table_find(&graphs, executable);
    if (g) g->checked_at = 0;
    if (kept && kept->kernel.function) free(kept->kernel.parameters), kept->kernel = *kernel;
    else free(kernel->parameters);
}

void cs_forget_nodes(uint64_t graph, bool for_good) {
    graph_nodes *g = cs_table_find(&graphs, graph);
    for (int i = 0; g && i < g->count; i++) {
        kept_node *kept = find(g, i);
        if (kept) free(kept->kernel.parameters), cs_table_drop(&nodes, kept->node.key);
    }
    if (g) free(g->handles), cs_table_drop(&graphs, graph);
    if (for_good && (g = cs_table_put(&graphs, graph, sizeof *g))) g->takes_none = true;
}

void cs_copy_nodes(uint64_t executable, uint64_t graph) {
    const graph_nodes *from = cs_table_find(&graphs, graph);
    cs_forget_nodes(executable, false);
    graph_nodes *to = from && from->count ? cs_table_put(&graphs, executable, sizeof *to) : NULL;
    for (int i = 0; to && i < from->count; i++) {
        const kept_node *kept = find(from, i);
        cs_kernel_node copy = kept ? kept->kernel : (cs_kernel_node){0};
        to->is_executable = true;
        if (!copy.function || !(copy.parameters = malloc(copy.size + 1))) continue;
        memcpy(copy.parameters, kept->kernel.parameters, copy.size);
        add(to, from->handles[i], &copy);
    }
}

bool cs_nodes_are_due(uint64_t executable, uint64_t changes) {
    graph_nodes *g = cs_table_find(&graphs, executable);
    bool are_due = g && (!changes || g->checked_at != changes);
    if (g) g->checked_at = changes;
    return are_due;
}

bool cs_copy_node(uint64_t executable, int index, cs_kernel_node *copy, char parameters[CS_PARAMETER_BYTES]) {
    const graph_nodes *g = cs_table_find(&graphs, executable);
    const kept_node *kept = g && index < g->count ? find(g, index) : NULL;
    if (kept) *copy = kept->kernel;
    if (kept && copy->function) memcpy(parameters, copy->parameters, copy->size);
    return kept;
}

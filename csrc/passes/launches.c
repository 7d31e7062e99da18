/* Watches launches. The driver judges each, and we then say why it was rejected, or remember it in
 * case it faults. */
#include <string.h>

#include "passes.h"
#include "state/signatures.h"

static atomic_bool last_was_rejected;

int cs_last_launch_was_rejected(void) { return last_was_rejected; }

static cs_launch described(const cs_request *r, const cs_kernel *kernel) {
    cs_launch launch = {.shape = r->shape};
    if (kernel) memcpy(launch.name, kernel->name, sizeof launch.name);
    return launch;
}

void cs_launches_before(cs_call *call) {
    if (cs_may_end_context(call->routine)) cs_forget_timings();
    if (call->request && call->scope.timeout > 0 && !call->context_is_dead && !call->capturing &&
        cs_have_driver())
        call->started = cs_timing_begin(call);
}

/* The words of the parameters that could be addresses. They are read only now, when the driver has
 * accepted the launch and so has read the same memory. */
static void read_words(const cs_request *r, const cs_kernel *kernel, uint64_t *words) {
    const char *buffer = NULL;
    size_t size = r->parameters ? 0 : cs_packed_buffer(r, &buffer);
    for (int i = 0; i < kernel->word_count; i++) {
        size_t offset = kernel->words[i].offset, within = kernel->words[i].within;
        uint64_t word = 0;
        if (r->parameters) memcpy(&word, (char *)r->parameters[kernel->words[i].parameter] + within, 8);
        else if (buffer && offset + 8 <= size) memcpy(&word, buffer + offset, 8);
        words[i] = word;
    }
}

static CS_RARE void end_timing(const cs_call *call, const cs_kernel *kernel, int status) {
    cs_launch launch = described(call->request, kernel);
    cs_timing_end(call, status ? NULL : &launch);
}

static void launch_ended(cs_call *call, int status) {
    const cs_request *r = call->request;
    const cs_kernel *kernel = call->kernel;
    if (!kernel && !status && r->function) kernel = cs_kernel_of(r->function);
    if (call->started) end_timing(call, kernel, status);
    if (last_was_rejected != (status != 0)) last_was_rejected = status != 0;
    if (status && cs_is_sticky(status) && !call->context_is_dead) cs_report_dead_context(call, status, false);
    if (status) return;
    uint64_t words[CS_MAX_WORDS];
    if (kernel) read_words(r, kernel, words);
    if (!call->outer) cs_note_untyped_pointers(call, kernel, words);
    if (call->capturing) return;
    cs_suspect_launch(&r->shape, kernel, words);
    if (!(call->scope.flags & CS_DEEP)) return;
    int error = cs_wait_for(call->stream);
    if (cs_is_sticky(error)) cs_report_dead_context(call, error, true);
    else cs_drop_own_suspect();
}

void cs_launches_after(cs_call *call, int status) {
    int kind = call->routine->effect.kind;
    if (kind == CS_UNLOADS_KERNELS || cs_may_end_context(call->routine)) cs_kernel_era++;
    if (call->request && cs_have_driver()) launch_ended(call, status);
}

/* The functions that CUDA itself gives to kernels: printf, assert, malloc and free. */
#include <stdio.h>

#include "machine.h"

static uint64_t load(warp *w, const step *s, int lane, uint64_t address, unsigned bytes) {
    uint64_t value = 0;
    const char *data = sim_locate(w, s, lane, address, bytes, &(array *){NULL});
    if (data) memcpy(&value, data, bytes);
    return value;
}

/* The caller frees it. */
static char *text_at(warp *w, const step *s, int lane, uint64_t address) {
    size_t length = 0;
    while (address && load(w, s, lane, address + length, 1)) length++;
    char *text = address ? calloc(length + 1, 1) : strdup("(null)");
    for (size_t i = 0; text && i < length; i++) text[i] = (char)load(w, s, lane, address + i, 1);
    return text;
}

/* Each argument is aligned to its size. A conversion that CUDA lacks is printed as it is. Gives the count. */
static uint64_t print(warp *w, const step *s, int lane, const char *format, uint64_t next) {
    uint64_t count = 0;
    for (const char *at = format, *end; *at; at = end) {
        char spec[64], *to = spec;
        end = *at == '%' ? at + 1 + strspn(at + 1, "#+- 0123456789.*hlzjt") : strchrnul(at, '%');
        bool converts = *at == '%' && *end && strchr("cdiouxXpeEfFgGaAs", *end) && end - at < 24;
        if (!converts) {
            fwrite(at, 1, (size_t)(end - at), stdout);
            end += *at == '%' && *end == '%';
            continue;
        }
        char kind = *end++;
        for (; at < end && to < spec + sizeof spec - 12; at++)
            if (*at == '*') to += sprintf(to, "%d", (int)load(w, s, lane, next, 4)), next += 4;
            else if (*at != 'l' || !strchr("eEfFgGaA", kind)) *to++ = *at;
        *to = 0;
        bool is_float = strchr("eEfFgGaA", kind);
        unsigned size = is_float || strpbrk(spec, "lzjtps") ? 8 : 4;
        next = (next + size - 1) / size * size + size, count++;
        number_bits x = {load(w, s, lane, next - size, size)};
        char *text = kind == 's' && !strchr(spec, 'l') ? text_at(w, s, lane, x.all) : NULL;
        if (is_float) printf(spec, x.wide);
        else if (text) printf(spec, text), free(text);
        else if (kind != 's') printf(spec, x.all);
    }
    return count;
}

static void run_printf(warp *w, const step *s) {
    EACH_LANE (lane, w->active) {
        char *format = text_at(w, s, lane, sim_argument(w, s, lane, 1, NULL));
        uint64_t count = format ? print(w, s, lane, format, sim_argument(w, s, lane, 2, NULL)) : 0;
        sim_argument(w, s, lane, 0, &count), free(format);
    }
    fflush(stdout);
}

static void run_assert(warp *w, const step *s) {
    EACH_LANE (lane, w->active) {
        cs_witness x = sim_witness(w->launch, s, w->thread + lane);
        char *texts[] = {text_at(w, s, lane, sim_argument(w, s, lane, 1, NULL)),
                         text_at(w, s, lane, sim_argument(w, s, lane, 3, NULL)),
                         text_at(w, s, lane, sim_argument(w, s, lane, 0, NULL))};
        if (texts[0] && texts[1] && texts[2])
            fprintf(stderr, "%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n",
                    texts[0], (unsigned)sim_argument(w, s, lane, 2, NULL), texts[1], x.block[0], x.block[1],
                    x.block[2], x.thread[0], x.thread[1], x.thread[2], texts[2]);
        free(texts[0]), free(texts[1]), free(texts[2]);
    }
    sim_end(w, CUDA_ERROR_ASSERT);
}

static void run_malloc(warp *w, const step *s) {
    EACH_LANE (lane, w->active) {
        const struct sim_allocation *made =
            sim_allocate(w->launch->context, SIM_DEVICE, sim_argument(w, s, lane, 1, NULL) ?: 1);
        sim_argument(w, s, lane, 0, &(uint64_t){made ? made->address : 0});
    }
}

static void run_free(warp *w, const step *s) {
    EACH_LANE (lane, w->active) {
        uint64_t address = sim_argument(w, s, lane, 0, NULL);
        struct sim_allocation *found = sim_find(address, 1);
        if (address && (!found || found->address != address))
            return sim_log("A kernel has freed what is no allocation", 0),
                   sim_end(w, CUDA_ERROR_LAUNCH_FAILED);
        if (found && found->in_launch)
            sim_forget_uses(found->in_launch), *found->in_launch = (array){.next = found->in_launch->next};
        if (found) sim_release(found);
    }
}

runner *sim_library_function(cs_token name) {
    return cs_is(name, "vprintf")        ? run_printf
           : cs_is(name, "__assertfail") ? run_assert
           : cs_is(name, "malloc")       ? run_malloc
           : cs_is(name, "free")         ? run_free
                                         : NULL;
}

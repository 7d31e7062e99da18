/* Takes bytes through every stage of csrc/ptx, and describes the footprint as JSON. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ptx/footprint.h"

/* It reads a copy of the exact size, so that a sanitizer sees any read past the end. */
int analyse(const char *bytes, size_t size, const char *kernel, cs_analysis **analysis) {
    char *copy = memcpy(malloc(size + !size), bytes, size), *text;
    cs_load_decompressors();
    cs_bytes binary = {copy, size};
    int reading = cs_may_have_ptx(binary) ? cs_find_ptx(binary, 90, 90, &text) : CS_HAS_NO_PTX;
    free(copy);
    if (reading) return reading;
    cs_ptx *ptx = cs_index_ptx(text);
    cs_program program;
    reading = cs_parse_kernel(ptx, kernel, false, &program);
    cs_free_ptx(ptx);
    return reading ? reading : (*analysis = cs_analyse(&program)) ? 0 : CS_HUGE_PTX;
}

int describe(const char *bytes, size_t size, const char *kernel, const cs_sizes *sizes,
             const uint64_t *arguments, char *json) {
    cs_analysis *analysis;
    int reading = analyse(bytes, size, kernel, &analysis);
    json += sprintf(json, "[");
    if (!reading) {
        cs_footprint *f = cs_walk(analysis, sizes, arguments);
        for (const cs_reach *x = f->each; x < f->each + f->count; x++)
            json += sprintf(json, "%s[%d, %ld, %ld]", x == f->each ? "" : ", ", x->word, cs_lowest(x)->offset,
                            cs_end_of(cs_highest(x)));
        reading = f->unknown.count ? CS_READ_IN_PART : CS_READ_WHOLLY;
        free(f), cs_free_analysis(analysis);
    }
    strcpy(json, "]");
    return reading;
}

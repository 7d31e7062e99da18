/* Reads and edits loaded ELF objects. It never calls dlopen or dlsym, so it is safe inside the
 * dynamic loader and on threads that a constructor is waiting for. */
#ifndef CS_IMAGE_H
#define CS_IMAGE_H

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *path, *names;
    uintptr_t base, low, high;
    const ElfW(Phdr) * segments;
    int segment_count;
    ElfW(Sym) * symbols;
    size_t symbol_count;
} cs_image;

/* `visit` may call neither of these two. */
void cs_each_image(void (*visit)(const cs_image *, void *), void *context);
bool cs_image_at(uintptr_t address, cs_image *image); /* without its symbols */
void cs_image_read_symbols(cs_image *image);

/* The address of a function that the image defines, or 0 for any other symbol. */
uintptr_t cs_image_function(const cs_image *image, size_t symbol);
void *cs_image_lookup(const cs_image *image, const char *name);
const char *cs_image_function_at(const cs_image *image, uintptr_t address);
bool cs_image_imports(const cs_image *image, const char *name);

/* Whether its constants hold a text with this start that `accept` takes. */
bool cs_image_has_text(const cs_image *image, const char *start, bool (*accept)(const char *));

/* Stores one word, even in a page that is read-only, and leaves its protection as it was. */
bool cs_image_store(const cs_image *image, uintptr_t *word, uintptr_t value);

/* Points the image's own imports of `name` at `function`, bound yet or not. False if it has none,
 * or if one could not be written. */
bool cs_image_redirect(const cs_image *image, const char *name, uintptr_t function);

/* Offers `replacement` every word of the image's data that lies in [low, high]; it returns the
 * new value, or 0 to leave the word alone. False if a word could not be written. */
bool cs_image_replace(const cs_image *image, uintptr_t low, uintptr_t high,
                      uintptr_t (*replacement)(const cs_image *, uintptr_t));

/* sections.c, for an open file. The content is followed by a zero byte; the caller frees it. */
bool cs_section_header(int file, unsigned index, ElfW(Shdr) * section);
void *cs_read_section(int file, const ElfW(Shdr) * section); /* or null */

#endif

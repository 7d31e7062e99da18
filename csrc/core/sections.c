/* Reads the parts of an ELF file that are not loaded. Nothing in the file is trusted. */
#include <stdlib.h>
#include <unistd.h>

#include "image.h"

enum { LARGEST_SECTION = 64 << 20 };

static bool read_at(int file, void *to, size_t size, uint64_t offset) {
    return offset <= INT64_MAX && pread(file, to, size, (off_t)offset) == (ssize_t)size;
}

bool cs_section_header(int file, unsigned index, ElfW(Shdr) * section) {
    ElfW(Ehdr) header;
    return read_at(file, &header, sizeof header, 0) && index < header.e_shnum &&
           read_at(file, section, sizeof *section, header.e_shoff + index * sizeof *section);
}

void *cs_read_section(int file, const ElfW(Shdr) * section) {
    void *content = section->sh_size <= LARGEST_SECTION ? calloc(section->sh_size + 1, 1) : NULL;
    if (content && read_at(file, content, section->sh_size, section->sh_offset)) return content;
    free(content);
    return NULL;
}

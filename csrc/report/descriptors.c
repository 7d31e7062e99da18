/* Descriptors that we keep for later, and use only while they still lead to the same file. */
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "report.h"

cs_descriptor cs_remember_descriptor(int number) {
    struct stat facts;
    if (number < 0 || fstat(number, &facts)) return (cs_descriptor)CS_NO_DESCRIPTOR;
    return (cs_descriptor){number, facts.st_dev, facts.st_ino};
}

bool cs_is_same_file(const cs_descriptor *remembered, int number) {
    cs_descriptor now = cs_remember_descriptor(number);
    return remembered->number >= 0 && now.number >= 0 && now.device == remembered->device &&
           now.inode == remembered->inode;
}

void cs_close_descriptor(cs_descriptor *descriptor) {
    if (cs_is_same_file(descriptor, descriptor->number)) close(descriptor->number);
    descriptor->number = -1;
}

/* A raw system call, since the C library that conda's Python is built for lacks memfd_create(). */
int cs_memory_file(const char *name) {
    enum { CLOSE_ON_EXEC = 1 };
    return (int)syscall(SYS_memfd_create, name, CLOSE_ON_EXEC);
}

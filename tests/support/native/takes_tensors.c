/* Takes a tensor's address in the ways of a torch extension, whose C++ these names stand for. */
void *data_of(void *tensor) __asm__("_ZNK2at10TensorBase8data_ptrIdEEPT_v");
_Bool load(void *caster, void *object, _Bool converts) __asm__(
    "_ZN8pybind116detail11type_casterIN2at6TensorEvE4loadENS_6handleEb");
int cudaMemcpy(void *, const void *, unsigned long, int);

/* A tensor is one pointer, to its implementation. */
int upload_by_data_ptr(void *to, void *implementation, unsigned long bytes) {
    volatile int status = cudaMemcpy(to, data_of(&implementation), bytes, 1);
    return status;
}

int upload_as_argument(void *to, void *object, void *address, void *undefined, unsigned long bytes) {
    volatile int status = load(&undefined, object, 0) ? cudaMemcpy(to, address, bytes, 1) : -1;
    return status;
}

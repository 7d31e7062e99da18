/* CUDA arrays. As on a GPU, a handle is readable host memory. Here the elements lie there too. */
#include "simulator.h"

static size_t channel_bytes(int format) {
    switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8: return 1;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF: return 2;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT: return 4;
    }
    return 0;
}

CUresult cuArray3DCreate_v2(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *d) {
    SIM_ENTER;
    SIM_TRY(sim_usable_context(sim_current_context()));
    SIM_TRY(sim_check_unsafe_call());
    SIM_ARGUMENT(array && d && d->Width && channel_bytes(d->Format));
    SIM_ARGUMENT(d->NumChannels == 1 || d->NumChannels == 2 || d->NumChannels == 4);
    size_t item = channel_bytes(d->Format) * d->NumChannels;
    size_t height = d->Height ? d->Height : 1, depth = d->Depth ? d->Depth : 1;
    SIM_REQUIRE((double)item * d->Width * height * depth <= SIM_DEVICE_BYTES, CUDA_ERROR_OUT_OF_MEMORY);
    CUarray made = sim_handle_new(SIM_ARRAY, sizeof *made + item * d->Width * height * depth);
    SIM_REQUIRE(made, CUDA_ERROR_OUT_OF_MEMORY);
    made->item_bytes = item;
    made->extent = (cudaExtent){item * d->Width, height, depth};
    *array = made;
    return CUDA_SUCCESS;
}

CUresult cuArrayCreate_v2(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *d) {
    SIM_ARGUMENT(d);
    return cuArray3DCreate_v2(
        array, &(CUDA_ARRAY3D_DESCRIPTOR){d->Width, d->Height, 0, d->Format, d->NumChannels, 0});
}

CUresult cuArrayDestroy(CUarray array) {
    SIM_ENTER;
    return sim_handle_delete(SIM_ARRAY, array) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult sim_element_bytes(CUarray dst, CUarray src, size_t *bytes) {
    SIM_LOCK;
    SIM_REQUIRE(!dst || sim_handle_live(SIM_ARRAY, dst), CUDA_ERROR_INVALID_HANDLE);
    SIM_REQUIRE(!src || sim_handle_live(SIM_ARRAY, src), CUDA_ERROR_INVALID_HANDLE);
    SIM_ARGUMENT(!dst || !src || dst->item_bytes == src->item_bytes);
    *bytes = dst ? dst->item_bytes : src ? src->item_bytes : 1;
    return CUDA_SUCCESS;
}

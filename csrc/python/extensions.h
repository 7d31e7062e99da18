/* Notes the arrays that reach the user's extension modules as objects. */
#ifndef CS_EXTENSIONS_H
#define CS_EXTENSIONS_H
#include "core/image.h"

void cs_watch_extension(const cs_image *image);
void cs_watch_exporter(const cs_image *image);

#endif

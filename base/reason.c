#include "base/reason.h"

bool reason_set(struct reason *why, const char *format, ...)
{
    FORMAT_ARGUMENTS(why->text, format);
    return false;
}

// Stands for the headers whose device functions NVRTC has built in, such as stdio.h, stdlib.h and string.h.
#pragma once

#include <stddef.h>

namespace std {
using ::abs;
using ::free;
using ::malloc;
using ::memcpy;
using ::memset;
using ::printf;
}  // namespace std

#pragma once
#if __has_include_next(<TH/THGeneral.h>)
#include_next <TH/THGeneral.h>
#else
#include <vendorbox/th.h>
#endif

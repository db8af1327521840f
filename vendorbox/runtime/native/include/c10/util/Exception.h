// AT_CHECK became TORCH_CHECK in torch 1.2. Each name is given wherever torch has only the other.
#pragma once
#include_next <c10/util/Exception.h>

#if defined(TORCH_CHECK) && !defined(AT_CHECK)
#define AT_CHECK TORCH_CHECK
#elif defined(AT_CHECK) && !defined(TORCH_CHECK)
#define TORCH_CHECK AT_CHECK
#endif

#ifndef AT_ASSERTM
#define AT_ASSERTM TORCH_CHECK
#endif
#ifndef AT_ERROR
#define AT_ERROR(...) TORCH_CHECK(false, __VA_ARGS__)
#endif
#ifndef AT_WARN
#define AT_WARN TORCH_WARN
#endif

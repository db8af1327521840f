// glog's comparisons, which torch 1.13 gave a prefix.
#pragma once
#include_next <c10/util/Logging.h>

#if defined(TORCH_CHECK_EQ) && !defined(CHECK_EQ)
#define CHECK_EQ TORCH_CHECK_EQ
#define CHECK_NE TORCH_CHECK_NE
#define CHECK_LE TORCH_CHECK_LE
#define CHECK_LT TORCH_CHECK_LT
#define CHECK_GE TORCH_CHECK_GE
#define CHECK_GT TORCH_CHECK_GT
#define DCHECK_EQ TORCH_DCHECK_EQ
#define DCHECK_NE TORCH_DCHECK_NE
#define DCHECK_LE TORCH_DCHECK_LE
#define DCHECK_LT TORCH_DCHECK_LT
#define DCHECK_GE TORCH_DCHECK_GE
#define DCHECK_GT TORCH_DCHECK_GT
#endif

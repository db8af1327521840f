// THC's integer helpers, for host and device code.
#pragma once
#include <ATen/ceil_div.h>

template <typename T>
C10_HOST_DEVICE inline T THCCeilDiv(T a, T b) {
  return at::ceil_div(a, b);
}

template <typename T>
C10_HOST_DEVICE inline T THCRoundUp(T a, T b) {
  return at::round_up(a, b);
}

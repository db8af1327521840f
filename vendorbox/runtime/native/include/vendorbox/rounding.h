// THC's integer helpers. They take two types, so that a repo's own copy, which takes one, wins and does not clash.
#pragma once
#include <c10/macros/Macros.h>

template <typename A, typename B>
C10_HOST_DEVICE inline A THCCeilDiv(A a, B b) {
  return (a + b - 1) / b;
}

template <typename A, typename B>
C10_HOST_DEVICE inline A THCRoundUp(A a, B b) {
  return THCCeilDiv(a, b) * b;
}
